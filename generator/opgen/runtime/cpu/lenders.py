"""Finds the thread pools of other libraries, so that calls can run on them."""

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import Any

from opgen.runtime.cpu.native.layout import Lender
from opgen.runtime.cpu.routines import Packed, pack

_OPENMP = ("GOMP_parallel", "omp_get_max_threads", "omp_get_num_threads", "omp_get_thread_num")
_OPENBLAS_COUNTS = ("scipy_openblas_get_num_threads64_", "openblas_get_num_threads")
"""In NumPy's wheels, and in other builds."""
_FORKED_WITHOUT_EXEC = 0x40
_SOFT_PAUSE = 1


def of_torch() -> Packed | None:
    return _openmp(path) if (path := _path_of("torch._C")) else None


def loaded() -> Packed:
    """A list of all that the process has."""
    return _list(_path_of("torch._C"))


@functools.cache
def _list(torch: str | None) -> Packed:
    return pack([each for each in (torch and _openmp(torch), _openblas()) if each])


@functools.cache
def _openmp(path: str) -> Packed | None:
    """The runtime that a loaded shared library links to."""
    library = ctypes.CDLL(path)
    if not (_may_borrow() and all(hasattr(library, name) for name in _OPENMP)):
        return None
    if not (end_threads := getattr(library, "omp_pause_resource_all", None)):
        return None
    # In a forked child, libgomp waits for ever for the threads that the parent had. So none are
    # used in one, and none that a call has started are there when this process forks.
    process = os.getpid()
    os.register_at_fork(before=lambda: os.getpid() == process and end_threads(_SOFT_PAUSE))
    return pack(Lender(*[_address(library[name]) for name in _OPENMP]))


@functools.cache
def _openblas() -> Packed | None:
    """NumPy's, if it has threads of its own."""
    library = ctypes.CDLL(_path_of("numpy._core._multiarray_umath"))
    for count in _OPENBLAS_COUNTS:
        if hasattr(library, count) and hasattr(library, "gotoblas_pthread") and _may_borrow():
            return pack(Lender(_address(library.gotoblas_pthread), _address(library[count])))
    return None


def _may_borrow() -> bool:
    """On Linux, in any process but a forked child."""
    try:
        flags = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[6])
    except OSError:
        return False
    return not flags & _FORKED_WITHOUT_EXEC


def _path_of(module: str) -> str | None:
    return getattr(sys.modules.get(module), "__file__", None)


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
