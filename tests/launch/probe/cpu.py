"""In each kernel, the first cell is an int64 array."""

from opgen.runtime.cpu.native.machine import (
    INT,
    atomic_read,
    c_function,
    take_next,
)

thread_id = c_function("PyThread_get_thread_ident")
holds_gil = c_function("PyGILState_Check", INT)
sleep = c_function("usleep", INT)


def echo(cells, words, block):
    for index in range(words[0]):
        cells[0][index] = cells[index]


def append_digit(cells, words, block):
    out = cells[0]
    out[block] = 10 * out[block] + words[words[0]]


def count(cells, words, block):
    take_next(cells[0], block)


def report_gil(cells, words, block):
    cells[0][block] = holds_gil()


def meet(cells, words, block):
    """Waits, for up to a minute, until `words[0]` blocks run at once; then names its thread."""
    out = cells[0]
    take_next(out, 0)
    for _ in range(60_000):
        if atomic_read(out, 0) >= words[0]:
            out[1 + block] = thread_id()
            break
        sleep(1000)


def count_units(cells, words, block, begin, stop):
    """Sleeps for `words[0]` microseconds in each."""
    for unit in range(begin, stop):
        sleep(words[0])
        take_next(cells[0], unit)


def name_thread(cells, words, block):
    sleep(1000)
    cells[0][block] = thread_id()
