"""Runs the CUDA kernels on host arrays, by putting the emulator where the driver would be."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from opgen.runtime.cuda.interface import CheckingDriver
from opgen.runtime.targets import EMULATION, Emulation
from opgen.runtime.tiling.device import Cuda


@contextmanager
def emulate_cuda(*, wide_indices: bool = False) -> Iterator[None]:
    """Within the block, this thread's calls on host arrays run their CUDA kernels on the emulator.

    With `wide_indices`, they take the kernels with 64-bit indices that only huge tensors need.
    """
    token = EMULATION.set(Emulation(_emulator(), Cuda(wide_indices)))
    try:
        yield
    finally:
        EMULATION.reset(token)


@cache
def _emulator() -> CheckingDriver:
    """One serves every block, so that each kernel is decoded once."""
    from opgen.testing.emulator import Emulator

    return Emulator()
