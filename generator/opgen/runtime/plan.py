"""Plans: all that is left to do for a call whose like has been seen before."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import count
from typing import Any

import numpy as np

from opgen.runtime.arrays.intake import Held
from opgen.runtime.arrays.library import Library
from opgen.runtime.arrays.numpy import address
from opgen.runtime.binding import Call
from opgen.runtime.binding.numbers import converter
from opgen.runtime.binding.replay import Replay
from opgen.runtime.cpu.native import layout as native
from opgen.runtime.cpu.routines import Packed, builtin, pack
from opgen.runtime.geometry import Geometry
from opgen.runtime.layout import Layout
from opgen.runtime.overlap import Footprint, danger_zone, overlap
from opgen.runtime.request import Request
from opgen.runtime.targets import Host, Kernels, Site

Plan = Callable[[tuple[Any, ...], Any], Any]
"""Takes the tensors and `out`. Gives the result, or None, having done nothing, for an overlap."""

_EMPTY = pack([])
_TURNS = 64
"""One loose call in so many is declined, so that numbers that stay get a plan of their own."""


class Recipe:
    """A call's plan, and the way to those of calls that differ only in the values of numbers."""

    def __init__(self, call: Call, launch: Callable[..., None], lists: list[Any]) -> None:
        """`lists` are the last fields of a native plan, packed."""
        self.call, self._launch, self._lists = call, launch, lists
        self._turns = count(1)
        self.plan = self._bind(tuple([cell.value for cell in call.cells()]))

    def renumbered(self, attributes: Sequence[object]) -> Plan | None:
        cells = self._replay.cells(attributes)
        return self._bind(cells) if cells else None

    def run(self, tensors: tuple[Any, ...], out: Any, attributes: Sequence[object]) -> Any:
        """As a plan. It also gives None for numbers that it does not fit."""
        cells = next(self._turns) % _TURNS and self._replay.cells(attributes)
        return self.plan(tensors, out, cells) if cells else None

    @cached_property
    def _replay(self) -> Replay:
        return Replay(self.call)

    def _bind(self, template: tuple[Any, ...]) -> Callable[..., Any]:
        return builtin("run_plan", native.Plan(self._launch, template, *self._lists))


def make_recipe(
    call: Call,
    geometry: Geometry,
    layouts: Sequence[Layout],
    request: Request,
    kernels: Kernels,
    in_place: bool,
) -> Recipe:
    """`layouts` are those of the outputs. Neither a recipe nor a plan keeps an array alive."""
    names = list(geometry.operands)
    footprints = {
        cell: (names[cell], _footprint(layout))
        for cell, layout in enumerate((*call.inputs, *layouts))
        if isinstance(layout, Layout) and layout.strides is not None
    }
    site = Site(request.places, footprints, len(call.inputs))
    launch = request.target.launcher(kernels, site)
    home, on_host = request.places[0], isinstance(request.target, Host)
    readers: list[native.Reader | Packed] = []
    allocators, hazards, marks = [], [], []
    for cell, value in enumerate((*request.inputs, *(request.outs or ()))):
        if isinstance(value, Held):
            readers.append(_reader(cell, value.library, on_host))
            if cell >= site.inputs and value.library.mark_written:
                marks.append(native.Mark(cell, value.library.mark_written))
        elif isinstance(value, np.generic):
            readers.append(native.Reader(cell, type(value).item))
        elif value is not None:
            convert = converter(names[cell], call.storage[names[cell]])
            is_ready = type(value) is float and type(convert(value)) is float
            readers.append(native.Reader(cell, None if is_ready else convert))
    if request.outs is None:
        for cell in range(site.inputs, site.inputs + len(layouts)):
            dtype, shape, _ = footprints[cell][1]
            allocators.append(home.library.allocator(shape, dtype, home))
            readers.append(_reader(cell, home.library, on_host))
    else:
        hazards = _hazards(geometry, site, in_place)
    lists = [pack(each) if each else _EMPTY for each in (readers, allocators, hazards, marks)]
    return Recipe(call, launch, lists)


@cache
def _reader(cell: int, library: Library, on_host: bool) -> Packed:
    return pack(native.Reader(cell, library.cell_reader() if on_host else library.address))


def _hazards(geometry: Geometry, site: Site, in_place: bool) -> list[native.Hazard]:
    """Each pair of an output and an earlier array."""
    hazards = []
    for j, (out_name, b) in site.footprints.items():
        for i, (name, a) in site.footprints.items():
            if i < j and j >= site.inputs and (zone := danger_zone(a, b)):
                may_coincide = (
                    in_place
                    and i < site.inputs
                    and a.dtype.itemsize == b.dtype.itemsize
                    and geometry.operands[name].strides == geometry.operands[out_name].strides
                )
                look = partial(_overlap, a, b)
                hazards.append(native.Hazard(i, j, zone.start, zone.stop, may_coincide, look))
    return hazards


def _overlap(a: Footprint, b: Footprint, *cells: Any) -> bool:
    first, second = (cell if isinstance(cell, int) else address(cell) for cell in cells)
    return overlap(a, first, b, second, exact=False)


def _footprint(layout: Layout) -> Footprint:
    strides = [stride * layout.dtype.itemsize for stride in layout.strides or ()]
    return Footprint(layout.dtype, tuple(map(int, layout.shape)), tuple(strides))
