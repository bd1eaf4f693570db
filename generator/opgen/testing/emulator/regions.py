"""The pieces of memory that a kernel may touch: guarded buffers and PTX variables."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opgen.runtime.cuda.interface import Buffer
from opgen.testing.emulator.faults import FaultKind
from opgen.testing.emulator.layout import Layout
from opgen.testing.emulator.linker import WINDOWS
from opgen.testing.emulator.shadow import Shadow
from opgen.testing.emulator.syntax import Variable
from opgen.testing.emulator.values import Array

WIDEST_ACCESS = 16


@dataclass(frozen=True)
class Region:
    name: str
    space: str
    layout: Layout
    """In generic addresses."""
    data: Array
    """Bytes, from the layout's start rounded down to the widest access."""
    shadow: Shadow | None
    """None if the region is read-only."""
    sharers: int = 0
    """How many consecutive lanes see one copy; 0 if there is only one copy."""
    pitch: int = 0
    """Bytes from one copy to the next."""


def buffer_regions(buffers: Sequence[Buffer]) -> list[Region]:
    """Writable regions come first: they answer for an input that is also an output."""
    layouts = [(buffer, Layout.of(buffer)) for buffer in buffers if all(buffer.shape)]
    inputs = {layout for buffer, layout in layouts if buffer.role == "input"}
    regions = []
    for buffer, layout in sorted(layouts, key=lambda pair: pair[0].role == "input"):
        shadow = None
        if buffer.role != "input":
            is_defined = buffer.role == "fault" or layout in inputs
            once = buffer.role == "output"
            shadow = Shadow(layout.size, FaultKind.GLOBAL_RACE, is_defined=is_defined, once=once)
        origin = layout.start - layout.start % WIDEST_ACCESS
        memory = (ctypes.c_uint8 * _padded_size(layout)).from_address(origin)
        data = np.frombuffer(memoryview(memory), np.uint8)
        regions.append(Region(buffer.name, "global", layout, data, shadow))
    return regions


def constant_region(variable: Variable, address: int, initial: bytes) -> Region:
    """A variable with one copy: a kernel's parameter, or a module's table."""
    layout = _layout(variable, address)
    data = np.zeros(_padded_size(layout), np.uint8)
    data[layout.start % WIDEST_ACCESS :][: len(initial)] = np.frombuffer(initial, np.uint8)
    return Region(variable.name, variable.space, layout, data, None)


def scratch_region(variable: Variable, address: int, blocks: int, threads: int) -> Region:
    """A variable that starts unwritten, with a copy per block if it is shared, else per thread."""
    layout = _layout(variable, address)
    is_shared = variable.space == "shared"
    sharers = threads if is_shared else 1
    pitch = _padded_size(layout)
    size = blocks * threads // sharers * pitch
    shadow = Shadow(size, FaultKind.SHARED_RACE if is_shared else None)
    data = np.empty(size, np.uint8)
    return Region(variable.name, variable.space, layout, data, shadow, sharers, pitch)


def _layout(variable: Variable, address: int) -> Layout:
    return Layout(WINDOWS.get(variable.space, 0) + address, variable.size)


def _padded_size(layout: Layout) -> int:
    size = layout.start % WIDEST_ACCESS + layout.span
    return size + -size % WIDEST_ACCESS
