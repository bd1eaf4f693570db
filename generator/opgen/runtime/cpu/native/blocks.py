"""Runs one block of a launch. A long one goes in slices, so that a signal can end the call."""

import time
from enum import IntEnum

from opgen.runtime.cpu.native.layout import Step, Word
from opgen.runtime.cpu.native.machine import (
    INT,
    atomic_read,
    atomic_write,
    c_function,
    call,
    least,
    stack_words,
)

PATIENCE_NS = 50_000_000
"""Between two looks for signals. Each takes the GIL, which a busy thread can withhold for 5 ms."""
SLICE_NS = 2_000_000
CLOCK = time.CLOCK_MONOTONIC

release_gil = c_function("PyEval_SaveThread")
take_gil = c_function("PyEval_RestoreThread")
this_thread = c_function("PyThread_get_thread_ident")
run_handlers = c_function("PyErr_CheckSignals", INT)
read_clock = c_function("clock_gettime", INT)


class Watch(IntEnum):
    """Shared by the threads of one call."""

    WATCHER = 0
    """The caller, if that is the main thread, in which Python runs signal handlers."""
    THREAD_STATE = 1
    DEADLINE = 2
    RAISED = 3
    SIZE = 4


def run_block(step: Step, cells: Word, block: int, watch: Word) -> None:
    """The block's units are those that `tiling.runs.deal` gives it."""
    begin = block * step.per_block + least(block, step.extra)
    stop = begin + step.per_block + (block < step.extra)
    if not step.first_slice:
        call(step.kernel, cells, step.words, block, begin, stop)
        return
    units = step.first_slice
    while begin < stop and not is_interrupted(watch):
        started, end = now(), least(begin + units, stop)
        call(step.kernel, cells, step.words, block, begin, end)
        begin = end
        if now() - started < SLICE_NS:
            units *= 2


def is_interrupted(watch: Word) -> Word:
    """Whether a signal's handler has raised."""
    if not atomic_read(watch, Watch.RAISED) and this_thread() == watch[Watch.WATCHER]:
        if not watch[Watch.DEADLINE]:
            watch[Watch.DEADLINE] = now() + PATIENCE_NS
        elif now() > watch[Watch.DEADLINE]:
            take_gil(watch[Watch.THREAD_STATE])
            atomic_write(watch, Watch.RAISED, run_handlers() != 0)
            watch[Watch.THREAD_STATE] = release_gil()
            watch[Watch.DEADLINE] = now() + PATIENCE_NS
    return atomic_read(watch, Watch.RAISED)


def now() -> Word:
    parts = stack_words(2)
    read_clock(CLOCK, parts)
    return parts[0] * 1_000_000_000 + parts[1]
