"""The process's one store of freed results and workspaces. `native.store` fills and empties it."""

import ctypes
import functools
import os

from opgen.runtime import cache
from opgen.runtime.cpu.native.layout import MOST_BLOCKS, Store
from opgen.runtime.cpu.routines import immortal, routine

_words = (ctypes.c_int64 * (Store.SIZE + 2 * MOST_BLOCKS))()
immortal(_words)  # Results outlive this module.


def release_memory() -> int:
    """Frees the memory that is kept for later results, and gives its size in bytes."""
    if not _words[Store.COUNT]:
        return 0
    release = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(routine("release"))
    while (nbytes := release(_words)) < 0:
        os.sched_yield()
    return int(nbytes)


@functools.cache
def address() -> int:
    with cache.lock:
        _words[Store.LIMIT] = _limit()
    return ctypes.addressof(_words)


def _limit() -> int:
    setting = os.environ.get("OPGEN_KEPT_MIB", "").strip()
    if not setting:
        return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 16, 1 << 30)
    if not setting.isdecimal():
        raise ValueError(f"OPGEN_KEPT_MIB must be a whole number, not {setting!r}")
    return min(int(setting) << 20, 1 << 62)


def _empty_in_child() -> None:
    """A child would copy each page as it wrote to it, and until then pin its parent's old ones."""
    if _words[Store.LOCKED]:  # by a thread that the child lacks, in the middle of a change
        _words[Store.LOCKED] = _words[Store.COUNT] = _words[Store.BYTES] = 0
    release_memory()


os.register_at_fork(after_in_child=_empty_in_child)
