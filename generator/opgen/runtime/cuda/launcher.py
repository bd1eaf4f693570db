"""Turns a tiling into one function that hands its launches to a CUDA driver."""

import ctypes
import struct
from array import array
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from opgen.runtime import cache
from opgen.runtime.cuda.interface import Driver
from opgen.runtime.kernels import KernelModule, Package, kernel_module
from opgen.runtime.tiling.key import Key
from opgen.runtime.tiling.record import Launch, Tiling

Cell = int | float | complex

_pack_integer = struct.Struct("<q16x").pack
_pack_inexact = struct.Struct("<ddff").pack

_loaded: WeakKeyDictionary[Driver, dict[tuple[KernelModule, str, str], object]]
_loaded = WeakKeyDictionary()


def load(
    package: Package | str, tiling: Tiling, driver: Driver
) -> Callable[[Sequence[Cell], int], None]:
    """A function of the cells and a stream that enqueues the tiling's launches.

    The kernels come from `<package>.cuda`. All loading is done here, so a graph can capture the
    function; and it has no state, so any number of threads can call it.
    """
    steps = [
        (
            _kernel(package, launch, driver),
            launch.blocks,
            launch.threads,
            array("q", launch.words).tobytes(),
        )
        for launch in tiling.launches
    ]
    enqueue = driver.launch

    def run(cells: Sequence[Cell], stream: int) -> None:
        packed = b"".join(
            [_pack_integer(cell) if type(cell) is int else _pack_number(cell) for cell in cells]
        )
        for kernel, blocks, threads, words in steps:
            enqueue(kernel, blocks, threads, packed + words, stream)

    return run


def ptx_of(package: Package | str, launch: Launch) -> str:
    """The PTX that a launch runs. It needs no driver."""
    return kernel_module(package, "cuda").code(launch, "ptx", _compile).decode()


def _kernel(package: Package | str, launch: Launch, driver: Driver) -> object:
    identity = (kernel_module(package, "cuda"), launch.kernel, repr(launch.key))
    with cache.lock:
        kernels = _loaded.setdefault(driver, {})
        if identity not in kernels:
            kernels[identity] = driver.load(ptx_of(package, launch), launch.kernel)
        return kernels[identity]


def _compile(function: Callable[..., Any], key: Key) -> bytes:
    from opgen.runtime.cuda.compiler import compile_kernel

    return compile_kernel(function, key).encode()


def _pack_number(number: Cell) -> bytes:
    if not isinstance(number, (float, complex)):
        return _pack_integer(number)
    real, imaginary = number.real, number.imag
    try:
        return _pack_inexact(real, imaginary, real, imaginary)
    except OverflowError:
        # C's conversion gives infinity where `struct` refuses.
        singles = ctypes.c_float(real).value, ctypes.c_float(imaginary).value
        return _pack_inexact(real, imaginary, *singles)
