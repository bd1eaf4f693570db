"""Finds the OpenMP runtime of another library, so that calls on its arrays can use its threads."""

import ctypes
import functools
import os
from pathlib import Path

from opgen.runtime.cpu.native.layout import OpenMp
from opgen.runtime.cpu.routines import Packed, pack

_FUNCTIONS = ("GOMP_parallel", "omp_get_max_threads", "omp_get_num_threads", "omp_get_thread_num")
_FORKED_WITHOUT_EXEC = 0x40
_SOFT_PAUSE = 1


@functools.cache
def runtime_of(path: str) -> Packed | None:
    """The one that a loaded shared library links to, if it is safe to use in this process."""
    library = ctypes.CDLL(path)
    try:
        functions = [library[name] for name in _FUNCTIONS]
        end_threads = library.omp_pause_resource_all
        flags = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[6])
    except (AttributeError, OSError):
        return None
    # In a forked child, libgomp waits for ever for the threads that the parent had. So none are
    # used in one, and none that a call has started are there when this process forks.
    if flags & _FORKED_WITHOUT_EXEC:
        return None
    process = os.getpid()
    os.register_at_fork(before=lambda: os.getpid() == process and end_threads(_SOFT_PAUSE))
    return pack(OpenMp(*[ctypes.cast(each, ctypes.c_void_p).value or 0 for each in functions]))
