"""Lets Python's signal handlers run during a long call on the main thread."""

import time
from enum import IntEnum

from opgen.runtime.cpu.native.layout import Word
from opgen.runtime.cpu.native.machine import INT, c_function, stack_words

PATIENCE_NS = 50_000_000
"""Between two looks. Each takes the GIL, which a busy thread can withhold for 5 ms."""
CLOCK = time.CLOCK_MONOTONIC

release_gil = c_function("PyEval_SaveThread")
take_gil = c_function("PyEval_RestoreThread")
run_handlers = c_function("PyErr_CheckSignals", INT)
read_clock = c_function("clock_gettime", INT)


class Watch(IntEnum):
    THREAD_STATE = 0
    DEADLINE = 1
    RAISED = 2
    SIZE = 3


def is_interrupted(watch: Word) -> Word:
    """Whether a handler has raised. On any other thread than the main one, `watch` is 0."""
    if not watch or watch[Watch.RAISED]:
        return watch != 0
    if not watch[Watch.DEADLINE]:
        watch[Watch.DEADLINE] = now() + PATIENCE_NS
    elif now() > watch[Watch.DEADLINE]:
        take_gil(watch[Watch.THREAD_STATE])
        watch[Watch.RAISED] = run_handlers() != 0
        watch[Watch.THREAD_STATE] = release_gil()
        watch[Watch.DEADLINE] = now() + PATIENCE_NS
    return watch[Watch.RAISED]


def now() -> Word:
    parts = stack_words(2)
    read_clock(CLOCK, parts)
    return parts[0] * 1_000_000_000 + parts[1]
