"""In each kernel, the first cell is an int64 array."""

from numba import types

from opgen.runtime.cpu.native.machine import (
    atomic_read,
    c_function,
    read,
    take_next,
    write,
)

thread_id = c_function("PyThread_get_thread_ident", types.int64, 0)
holds_gil = c_function("PyGILState_Check", types.int32, 0)
sleep = c_function("usleep", types.int32, 1)


def echo(cells, words, block):
    for index in range(read(words, 0)):
        write(read(cells, 0), index, read(cells, index))


def append_digit(cells, words, block):
    out = read(cells, 0)
    write(out, block, 10 * read(out, block) + read(words, read(words, 0)))


def count(cells, words, block):
    take_next(read(cells, 0), block)


def report_gil(cells, words, block):
    write(read(cells, 0), block, holds_gil())


def meet(cells, words, block):
    """Waits, for up to a minute, until `words[0]` blocks run at once; then names its thread."""
    out = read(cells, 0)
    take_next(out, 0)
    for _ in range(60_000):
        if atomic_read(out, 0) >= read(words, 0):
            write(out, 1 + block, thread_id())
            break
        sleep(1000)
