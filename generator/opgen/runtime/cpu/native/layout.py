"""The records that Python shares with the native code. Each member is the index of a word."""

from enum import IntEnum


class Program(IntEnum):
    """The head of a tiling's launches. A `Step` follows for each."""

    POOL = 0
    """The pool's address, or 0 if every launch has one block."""
    RELEASES_GIL = 1
    STEPS = 2
    NONE = 3
    """This and the next four are addresses of Python objects."""
    ARRAY_TYPE = 4
    INT_TYPE = 5
    FLOAT_TYPE = 6
    COMPLEX_TYPE = 7
    SIZE = 8


class Step(IntEnum):
    """One launch. The words for its kernel follow."""

    KERNEL = 0
    BLOCKS = 1
    WORDS = 2
    """How many."""
    SIZE = 3


LINE_WORDS = 16
"""Words that different threads write lie this far apart: cache lines are fetched in pairs."""


class Pool(IntEnum):
    """The head of the pool. A `Seat` follows for each thread."""

    THREADS = 0
    WORKER = 1
    """The address of the function that a worker runs."""
    STARTED = 2
    """How many workers there are."""
    BUSY = 3
    NEXT_BLOCK = LINE_WORDS
    """The first unclaimed block among those that no seat was offered."""
    SIZE = 2 * LINE_WORDS


class Seat(IntEnum):
    """One thread's mailbox. An offer fits in one cache line; seat 0 stands for the caller."""

    STATE = 0
    ASLEEP = 1
    KERNEL = 2
    CELLS = 3
    WORDS = 4
    BLOCKS = 5
    TEAM = 6
    """How many seats take part in the launch."""
    CALLER_CORE = 7
    POOL = 8
    NUMBER = 9
    BELL = 10
    """A lock that the worker blocks on, and that whoever wakes it releases."""
    SIZE = LINE_WORDS
