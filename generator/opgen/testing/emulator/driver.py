"""The emulator as the launcher sees it: load, guard and launch."""

import ctypes
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import local

import numpy as np

from opgen.runtime.cuda.interface import Buffer
from opgen.runtime.cuda.requirements import MAX_PARAMETER_BYTES
from opgen.testing.emulator.faults import FaultKind, KernelFault
from opgen.testing.emulator.kernel import Kernel, load_kernel
from opgen.testing.emulator.machine import Machine
from opgen.testing.emulator.regions import Region, buffer_regions, constant_region, scratch_region
from opgen.testing.emulator.scheduler import Scheduler
from opgen.testing.emulator.traffic import COUNTED

_MAX_BLOCKS = 2**31 - 1
_MAX_THREADS = 1024
_MAX_SHARED_BYTES = 48 * 1024
_BATCH_LANES = 16384
"""Enough to hide the cost of a NumPy call, few enough that live registers stay in the cache."""


@dataclass
class _Call:
    regions: list[Region]
    kernels: list[str] = field(default_factory=list)


class _Current(local):
    call: _Call | None = None


class Emulator:
    """A `CheckingDriver` whose device memory is the host's. Threads may share one."""

    def __init__(self, step_limit: int = 20_000_000) -> None:
        self.step_limit = step_limit
        self._current = _Current()

    def load(self, ptx: str, name: str) -> Kernel:
        return load_kernel(ptx, name)

    @contextmanager
    def guard(self, buffers: Sequence[Buffer]) -> Iterator[None]:
        call = _Call(buffer_regions(buffers))
        outer, self._current.call = self._current.call, call
        try:
            yield
        finally:
            self._current.call = outer
        if not any(_has_faulted(buffer) for buffer in buffers):
            for region in call.regions:
                _check_complete(region, call)

    def launch(
        self, kernel: object, blocks: int, threads: int, arguments: bytes, stream: int = 0
    ) -> None:
        """Runs the grid to its end, which keeps the order of any stream."""
        if not isinstance(kernel, Kernel):
            raise TypeError(f"expected a kernel from Emulator.load, got {type(kernel).__name__}")
        call = self._current.call
        if call is None:
            raise RuntimeError("launch inside Emulator.guard, which names the memory to allow")
        _check_limits(kernel, blocks, threads)
        values = _split_arguments(kernel, bytes(arguments))
        call.kernels.append(kernel.name)
        size = _BATCH_LANES // threads
        with np.errstate(all="ignore"):
            for first in range(0, blocks, size):
                batch = range(first, min(first + size, blocks))
                regions = [*call.regions, *_variable_regions(kernel, values, len(batch), threads)]
                machine = Machine(kernel.program.registers, batch, blocks, threads, values, regions)
                Scheduler(kernel, machine, self.step_limit).run()
        for region in call.regions:
            if region.shadow:
                region.shadow.end_launch()
        if traffic := COUNTED.get():
            traffic.end_launch()


def _variable_regions(
    kernel: Kernel, arguments: Mapping[str, bytes], blocks: int, threads: int
) -> Iterator[Region]:
    for name, variable in kernel.program.variables.items():
        address = kernel.program.addresses[name]
        if name in arguments or variable.space in ("global", "const"):
            yield constant_region(variable, address, arguments.get(name, variable.initial))
        else:
            yield scratch_region(variable, address, blocks, threads)


def _check_limits(kernel: Kernel, blocks: int, threads: int) -> None:
    directives = kernel.program.entry.directives
    most = min(_MAX_THREADS, math.prod(directives.get("maxntid", (_MAX_THREADS,))))
    required = math.prod(directives.get("reqntid", (threads,)))
    shared = 0
    for variable in kernel.program.variables.values():
        if variable.space == "shared":
            shared += -shared % variable.alignment + variable.size
    if not 1 <= blocks <= _MAX_BLOCKS:
        problem = f"{blocks} blocks; a grid has 1 to {_MAX_BLOCKS}"
    elif not 1 <= threads <= most:
        problem = f"{threads} threads; a block of this kernel has 1 to {most}"
    elif threads != required:
        problem = f"{threads} threads; this kernel requires {required}"
    elif shared > _MAX_SHARED_BYTES:
        problem = f"{shared} bytes of static shared memory; the limit is {_MAX_SHARED_BYTES}"
    else:
        return
    raise KernelFault(FaultKind.LAUNCH_LIMIT, problem, kernel.name)


def _split_arguments(kernel: Kernel, arguments: bytes) -> dict[str, bytes]:
    values, end = {}, 0
    for parameter in kernel.program.entry.parameters:
        start = end + -end % parameter.alignment
        end = start + parameter.size
        values[parameter.name] = arguments[start:end]
    if end > MAX_PARAMETER_BYTES:
        problem = f"{end} bytes of parameters; the limit is {MAX_PARAMETER_BYTES}"
    elif end != len(arguments):
        problem = f"{len(arguments)} bytes of arguments for {end} bytes of parameters"
    else:
        return values
    raise KernelFault(FaultKind.LAUNCH_LIMIT, problem, kernel.name)


def _has_faulted(buffer: Buffer) -> bool:
    """A call that reports a bad index promises nothing about its outputs."""
    return buffer.role == "fault" and any(ctypes.string_at(buffer.address, buffer.itemsize))


def _check_complete(region: Region, call: _Call) -> None:
    shadow = region.shadow
    if shadow and shadow.once and not shadow.written.all():
        missing = np.flatnonzero(~shadow.written)
        first = region.layout.offset(int(missing[0]) * shadow.grain)
        detail = (
            f"{len(missing) * shadow.grain} of the {region.layout.size} bytes of {region.name} "
            f"are left unwritten, the first at byte {first}"
        )
        kernels = ", ".join(dict.fromkeys(call.kernels)) or "(none launched)"
        raise KernelFault(FaultKind.NEVER_WRITTEN, detail, kernels, buffer=region.name)
