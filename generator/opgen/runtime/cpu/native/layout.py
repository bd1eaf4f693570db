"""The records that Python shares with native code.

A field of a `NamedTuple` is one word, as `routines.builtin` packs it. A member of an `IntEnum` is
the index of a word in memory that native code writes.
"""

from enum import IntEnum
from typing import Any, NamedTuple

Word = Any
"""In native code, a number or an address."""

HEADER_WORDS = object.__basicsize__ // 8
"""What every Python object starts with."""


class Step(NamedTuple):
    """One launch."""

    kernel: int
    words: list[int]
    blocks: int
    per_block: int
    extra: int
    first_slice: int
    """In a long launch, how many units a block starts with. Otherwise 0."""
    tries_alone: int
    """How many more slow runs show that it repays waking a worker. Native code counts them."""


class Lender(NamedTuple):
    """The functions of another library's thread pool: an OpenMP runtime's, or OpenBLAS's."""

    parallel: int
    max_threads: int
    num_threads: int = 0
    """OpenMP's alone, as is the next."""
    thread_num: int = 0
    clock: int = 0
    """That of one of its threads, which native code notes when it has borrowed them."""


class Program(NamedTuple):
    """A tiling's launches."""

    steps: list[Step]
    pool: int
    """The pool's address, or 0 for work so small that it keeps the GIL."""
    array_type: Word
    workspace_bytes: int = 0
    store: int = 0
    """If there is a workspace, where it comes from."""
    workspace_cell: int = -1
    """The fault word has the next."""
    raise_fault: Word = None
    own_lender: Word = None
    """A `Lender` whose threads are to be used in place of the pool's."""
    lenders: list[Lender] = None  # type: ignore[assignment]
    """Those whose threads are used while they keep the pool's from running."""


class Reader(NamedTuple):
    """How a cell is filled from the argument or the result in the same position."""

    cell: int
    read: Word
    """A function, or None where the object is its own cell."""


class Hazard(NamedTuple):
    """The cells of an `out` and of an earlier array, and the distances at which they may meet."""

    first: int
    second: int
    low: int
    high: int
    may_coincide: bool
    overlap: Word
    """A function of the two cells, which takes a closer look."""


class Mark(NamedTuple):
    """An `out` whose library must be told of the write, by a function that takes a tuple."""

    cell: int
    mark: Word


class Plan(NamedTuple):
    launch: Word
    template: Word
    """A tuple of all the cells, with 0 for each that is filled at the call."""
    readers: list[Reader]
    allocators: list[Word]
    """Empty where the call has an `out`."""
    hazards: list[Hazard]
    marks: list[Mark]


class NewArray(NamedTuple):
    """Two functions of NumPy's C API, and what they are given."""

    new_from_descriptor: int
    set_handler: int
    array_type: Word
    descriptor: Word
    rank: int
    shape: list[int]
    handler: Word
    """The capsule through which NumPy takes memory from the store, or None."""


class TorchAbi(NamedTuple):
    """Where this build of torch keeps things: indices of words, then addresses of functions."""

    storage: int
    """In a `TensorImpl`, as is the next."""
    key_set: int
    data: int
    """In a `StorageImpl`. The deleter and its argument follow."""
    get_dim: int
    get_sizes: int
    get_strides: int
    get_dtype: int
    get_data_ptr: int
    requires_grad: int
    grad_enabled: int
    is_key_included: int
    dense_keys: list[int]
    """The key sets of tensors that are nothing but CPU memory."""
    watching_keys: list[int]
    """The dispatch keys of modes, transforms and tracers."""
    tensor_type: Word
    parameter_type: Word
    device_type: Word
    forward_ad: Word
    """That module's globals."""
    level_name: Word


class NewTensor(NamedTuple):
    allocate: Word
    nbytes: int
    store: int
    abi: Word


class Recall(NamedTuple):
    known: Word
    """A dict from the hash of a fingerprint to a tuple that starts with it and its plan."""
    array_type: Word
    fixes_integers: bool
    """Whether the value of an integer or a bool among the tensors matters."""
    ignored: int
    """A bit for each attribute in which only the types of numbers matter."""
    tracing: Word
    emulation: Word
    abi: Word
    """A `TorchAbi`, once there has been a tensor."""


class Store(IntEnum):
    """The freed memory that is kept. An address and a size follow for each block, oldest first."""

    LOCKED = 0
    LIMIT = 1
    BYTES = 2
    COUNT = 3
    SIZE = 4


MOST_BLOCKS = 256
KEPT_FROM = 64 << 10
"""Bytes. malloc does well with less."""

TRIES_ALONE = 3
NEVER = (1 << 63) - 1

LINE_WORDS = 16
"""Words that different threads write lie this far apart: cache lines are fetched in pairs."""


class Pool(IntEnum):
    """The head of the pool. A `Seat` follows for each thread."""

    THREADS = 0
    STARTED = 1
    """How many workers there are."""
    BUSY = 2
    MAIN_THREAD = 3
    BORROWS_FROM = 4
    """The time before which no other library's threads are used."""
    RAN_ALONE_AT = 5
    UNCLAIMED = 6
    """In how many launches in a row a worker that was awake has left its offer to the caller."""
    LEASED_AT = 7
    NEXT_BLOCK = LINE_WORDS
    """The first unclaimed block among those that no seat was offered."""
    SIZE = 2 * LINE_WORDS


class Seat(IntEnum):
    """One thread's mailbox. An offer fits in one cache line; seat 0 stands for the caller."""

    STATE = 0
    ASLEEP = 1
    STEP = 2
    CELLS = 3
    WATCH = 4
    TEAM = 5
    """How many seats take part in the launch."""
    CALLER_CORE = 6
    POOL = 8
    NUMBER = 9
    BELL = 10
    """A lock that the worker blocks on, and that whoever wakes it releases."""
    SIZE = LINE_WORDS
