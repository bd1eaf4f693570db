"""Turns a tiling into one builtin function that runs its launches on the CPU."""

import ctypes
import functools
import math
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from opgen.runtime import cache
from opgen.runtime.cpu import pool, processor
from opgen.runtime.cpu.loader import load_object
from opgen.runtime.cpu.native.layout import Program, Step
from opgen.runtime.cpu.routines import load_routine
from opgen.runtime.kernels import KernelModule, Package, kernel_module
from opgen.runtime.tiling.key import Key
from opgen.runtime.tiling.record import Launch, Tiling

TINY_WORK = 1 << 14
"""Up to this many steps keep the GIL: winning it back from another thread can take milliseconds."""

_METH_FASTCALL = 0x80

_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_addresses: dict[tuple[KernelModule, str, str], int] = {}


def load(package: Package | str, tiling: Tiling) -> Callable[..., None]:
    """A function that runs the tiling's launches, from the kernels of `<package>.cpu`.

    It takes one object for each cell: an array, which stands for the address of its first element,
    or an int, a bool, a float or a complex.
    """
    module = kernel_module(package, "cpu")
    with cache.lock:
        program = _head(tiling)
        for launch in tiling.launches:
            step = {
                Step.KERNEL: _kernel_address(module, launch),
                Step.BLOCKS: launch.blocks,
                Step.WORDS: len(launch.words),
            }
            program += [*(step[field] for field in sorted(step)), *launch.words]
        run: Callable[..., None] = _new_builtin(_method(), array("q", program).tobytes(), None)
    return run


def _head(tiling: Tiling) -> list[int]:
    threaded = any(launch.blocks > 1 for launch in tiling.launches)
    head = {
        Program.POOL: pool.address() if threaded else 0,
        Program.RELEASES_GIL: threaded or sum(map(_work, tiling.launches)) > TINY_WORK,
        Program.STEPS: len(tiling.launches),
        Program.NONE: id(None),
        Program.ARRAY_TYPE: id(np.ndarray),
        Program.INT_TYPE: id(int),
        Program.FLOAT_TYPE: id(float),
        Program.COMPLEX_TYPE: id(complex),
    }
    return [head[field] for field in sorted(head)]


def _work(launch: Launch) -> int:
    """Errs on the high side: inner loops over different dimensions count as nested."""
    inner = {cut.dims: max(1, math.prod(cut.shape)) for cut in launch.inner}
    return math.prod(launch.outer.shape) * math.prod(inner.values())


def _kernel_address(module: KernelModule, launch: Launch) -> int:
    identity = (module, launch.kernel, repr(launch.key))
    if identity not in _addresses:
        code = module.code(launch, processor.description(), _compile)
        _addresses[identity] = load_object(code, "kernel")
    return _addresses[identity]


def _compile(function: Callable[..., Any], key: Key) -> bytes:
    from opgen.runtime.cpu.compiler import compile_kernel

    return compile_kernel(function, key)


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@functools.cache
def _method() -> int:
    method = _MethodDef(b"launch", load_routine("entry", "call"), _METH_FASTCALL, None)
    # A builtin reads its definition even as it is freed, which can be after this module is.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(method))
    return ctypes.addressof(method)
