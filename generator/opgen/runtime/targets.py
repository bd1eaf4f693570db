"""Where kernels run, and how each target gives them a workspace, a fault word and a stream."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from opgen.core.dtypes import DType
from opgen.core.errors import ShapeError
from opgen.runtime.arguments import FAULT_BIAS, FAULT_VALUE_BITS
from opgen.runtime.arrays.library import Place
from opgen.runtime.arrays.numpy import address
from opgen.runtime.cpu import launcher as cpu_launcher
from opgen.runtime.cpu import lenders
from opgen.runtime.cpu.native.layout import Program
from opgen.runtime.cpu.processor import vector_bytes
from opgen.runtime.cpu.threads import get_num_threads
from opgen.runtime.cuda import driver as cuda_driver
from opgen.runtime.cuda import launcher as cuda_launcher
from opgen.runtime.cuda.interface import Buffer, CheckingDriver
from opgen.runtime.kernels import Package
from opgen.runtime.overlap import Footprint
from opgen.runtime.tiling.device import Cpu, Cuda
from opgen.runtime.tiling.record import Tiling

Launch = Callable[..., None]
"""Takes a call's cells, with 0 for the workspace and the fault word, and runs its kernels."""

_CACHE_LINE = 64
_FAULT_BYTES = 8


@dataclass(frozen=True)
class Kernels:
    """A tiling's launches, loaded for one target."""

    run: Any
    """What the target's `load` gave."""
    workspace_bytes: int
    workspace_cell: int
    """The fault word has the next."""
    checked: tuple[tuple[str, int], ...]
    """The name and the size of each dimension that a fault can name."""
    op: str
    conditions: Mapping[str, str]
    """For a dimension that stands for a `require`, its message."""

    def raise_fault(self, word: int) -> None:
        if word:
            number, biased = divmod(word, 1 << FAULT_VALUE_BITS)
            dim, size = self.checked[number - 1]
            if dim in self.conditions:
                raise ShapeError(f"{self.op}: {self.conditions[dim]}")
            clamped = " or beyond" if biased in (0, (1 << FAULT_VALUE_BITS) - 1) else ""
            raise IndexError(
                f"{self.op}: position {biased - FAULT_BIAS}{clamped} is outside {dim}, "
                f"whose size is {size}"
            )


@dataclass(frozen=True)
class Site:
    """The arrays of one call."""

    places: Sequence[Place]
    """Each once. The first is where results and scratch memory are allocated."""
    footprints: dict[int, tuple[str, Footprint]]
    """Each array's name and footprint, by its cell."""
    inputs: int
    """How many cells come before those of the outputs."""


@dataclass(frozen=True)
class Host:
    device: Cpu

    def load(self, package: Package, tiling: Tiling) -> Program:
        return cpu_launcher.load(package, tiling)

    def launcher(self, kernels: Kernels, site: Site) -> Launch:
        threads = (site.places[0].library.lender(), lenders.loaded()) if kernels.run.pool else ()
        cell = kernels.workspace_cell
        return cpu_launcher.launcher(kernels.run, cell, kernels.raise_fault, *threads)


@dataclass(frozen=True)
class Gpu:
    ordinal: int
    device: Cuda = Cuda()  # noqa: RUF009

    def load(self, package: Package, tiling: Tiling) -> Callable[..., None]:
        return cuda_launcher.load(package, tiling, cuda_driver.open_device(self.ordinal))

    def launcher(self, kernels: Kernels, site: Site) -> Launch:
        driver = cuda_driver.open_device(self.ordinal)
        home = site.places[0]
        own_stream, *other_streams = (place.library.stream(place) for place in site.places)
        run, cell = kernels.run, kernels.workspace_cell
        if not (other_streams or kernels.workspace_bytes or kernels.checked):
            return lambda *cells: run(cells, own_stream())
        # The library hands out memory in the order of its stream, so the scratch memory can go
        # back to it as soon as the kernels are queued.
        offset = kernels.workspace_bytes + -kernels.workspace_bytes % _FAULT_BYTES
        nbytes = offset + _FAULT_BYTES * bool(kernels.checked)
        allocate = home.library.allocator((nbytes,), DType.u8, home)

        def launch(*cells: object) -> None:
            stream, others = own_stream(), [get() for get in other_streams]
            scratch = allocate() if nbytes else None
            workspace = home.library.address(scratch) if nbytes else 0
            fault = workspace + offset if kernels.checked else 0
            if fault:
                driver.zero(fault, _FAULT_BYTES, stream)
            for other in others:
                driver.wait(stream, other)
            run((*cells[:cell], workspace, fault, *cells[cell + 2 :]), stream)
            for other in others:
                driver.wait(other, stream)
            if fault:
                word = driver.read(fault, _FAULT_BYTES, stream)
                kernels.raise_fault(int.from_bytes(word, "little"))

        return launch


@dataclass(frozen=True)
class Emulation:
    driver: CheckingDriver
    device: Cuda

    def load(self, package: Package, tiling: Tiling) -> Callable[..., None]:
        return cuda_launcher.load(package, tiling, self.driver)

    def launcher(self, kernels: Kernels, site: Site) -> Launch:
        cell, nbytes = kernels.workspace_cell, kernels.workspace_bytes

        def buffer(cells: Sequence[int], i: int) -> Buffer:
            name, (dtype, shape, strides) = site.footprints[i]
            role: Literal["input", "output"] = "input" if i < site.inputs else "output"
            return Buffer(name, role, cells[i], dtype.itemsize, shape, strides)

        def launch(*cells: Any) -> None:
            scratch, workspace = _host_scratch(nbytes)
            fault = address(scratch) if kernels.checked else 0
            buffers = [buffer(cells, i) for i in site.footprints]
            if nbytes:
                buffers.append(Buffer("workspace", "workspace", workspace, 1, (nbytes,), (1,)))
            if fault:
                buffers.append(Buffer("fault", "fault", fault, _FAULT_BYTES, (), ()))
            with self.driver.guard(buffers):
                kernels.run((*cells[:cell], workspace, fault, *cells[cell + 2 :]), 0)
            kernels.raise_fault(scratch.item(0))

        return launch


Target = Host | Gpu | Emulation

EMULATION: ContextVar[Emulation | None] = ContextVar("opgen.emulation", default=None)


def this_cpu() -> Cpu:
    return Cpu(get_num_threads(), vector_bytes())


def target_for(place: Place) -> Target:
    if place.device is not None:
        return Gpu(place.device)
    return EMULATION.get() or Host(this_cpu())


def _host_scratch(nbytes: int) -> tuple[NDArray[np.int64], int]:
    """Memory that starts with a cleared fault word, and the address of a workspace within it."""
    scratch = np.empty((nbytes + _CACHE_LINE) // _FAULT_BYTES + 1, np.int64)
    scratch[0] = 0
    return scratch, (address(scratch) + _CACHE_LINE) & -_CACHE_LINE
