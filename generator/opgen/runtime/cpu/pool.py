"""The memory of the process's one thread pool. `native.team` starts its workers and uses them."""

import ctypes
import functools
import mmap
import os

from opgen.runtime.cpu import threads
from opgen.runtime.cpu.native.layout import Pool, Seat
from opgen.runtime.cpu.routines import load_routine

_Words = ctypes.c_int64 * (Pool.SIZE + Seat.SIZE * threads.MAX_THREADS)


@functools.cache
def address() -> int:
    """Call it with `cache.lock` held."""
    threads.get_num_threads()  # a bad setting raises before any hook is left behind
    worker = load_routine("team", "work")
    words = _Words.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Words), flags=mmap.MAP_PRIVATE))
    # Workers outlive the interpreter, so this memory must never be freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(words))

    def resize() -> None:
        words[Pool.THREADS] = threads.get_num_threads()

    def reset() -> None:
        """Leaves a pool with no workers and no launch, which is what a forked child has."""
        ctypes.memset(words, 0, ctypes.sizeof(words))
        words[Pool.WORKER] = worker
        resize()

    threads.on_change(resize)
    os.register_at_fork(after_in_child=reset)
    reset()
    return ctypes.addressof(words)
