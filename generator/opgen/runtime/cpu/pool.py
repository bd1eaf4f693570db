"""The memory of the process's one thread pool. `native.team` starts its workers and uses them."""

import ctypes
import functools
import mmap
import os
import threading

from opgen.runtime.cpu import threads
from opgen.runtime.cpu.native.layout import NEVER, Pool, Seat
from opgen.runtime.cpu.routines import immortal

_Words = ctypes.c_int64 * (Pool.SIZE + Seat.SIZE * threads.MAX_THREADS)


@functools.cache
def address() -> int:
    """Call it with `cache.lock` held."""
    threads.get_num_threads()  # a bad setting raises before any hook is left behind
    words = _Words.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Words), flags=mmap.MAP_PRIVATE))
    immortal(words)  # Workers outlive the interpreter.

    def resize() -> None:
        words[Pool.THREADS] = threads.get_num_threads()

    def reset() -> None:
        """A forked child has no workers, of ours or of another library's, and no launch."""
        ctypes.memset(words, 0, ctypes.sizeof(words))
        words[Pool.MAIN_THREAD], words[Pool.BORROWS_FROM] = threading.get_ident(), NEVER
        resize()

    threads.on_change(resize)
    os.register_at_fork(after_in_child=reset)
    words[Pool.MAIN_THREAD] = threading.main_thread().ident or 0
    resize()
    return ctypes.addressof(words)
