"""Plans: all that is left to do for a call whose like has been seen before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opgen.runtime.arrays.intake import Held
from opgen.runtime.arrays.numpy import NUMPY
from opgen.runtime.binding import Call
from opgen.runtime.binding.numbers import converter
from opgen.runtime.geometry import Geometry
from opgen.runtime.layout import Layout
from opgen.runtime.overlap import Footprint, danger_zone, overlap
from opgen.runtime.request import Request
from opgen.runtime.targets import Host, Kernels, Launch, Site

Plan = Callable[[tuple[Any, ...], Any], Any]
"""Takes the tensors and `out`. Gives the result, or None, having done nothing, for an overlap."""

Reader = tuple[int, Callable[[Any], object]]
"""A cell, and how it is filled from the argument in the same position."""


@dataclass(frozen=True)
class Recipe:
    """Makes the plans of calls that differ from one only in numbers that its geometry ignores."""

    call: Call
    build: Callable[[list[Any]], Plan]
    """Takes the cells, with 0 for each that is filled at the call."""

    def plan(self, call: Call) -> Plan:
        tensors = [call.constants.get(name, 0) for name in call.storage]
        return self.build([*tensors, 0, 0, *call.scalars()])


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
    # Only the CPU launcher reads an array's address itself, and checks for overlap need the number.
    native = isinstance(request.target, Host) and request.outs is None
    readers: list[Reader] = []
    for cell, value in enumerate((*request.inputs, *(request.outs or ()))):
        if isinstance(value, Held):
            readers.append((cell, value.library.cell if native else value.library.address))
        elif isinstance(value, np.generic):
            readers.append((cell, type(value).item))
        elif value is not None:
            readers.append((cell, converter(names[cell], call.storage[names[cell]])))
    if request.outs is not None:
        hazards = _hazards(geometry, site, in_place)
        marks = [out.library.mark_written for out in request.outs]
        return Recipe(call, partial(_writing, launch, readers, hazards, marks))
    home = request.places[0]
    allocators = [
        home.library.allocator(each.shape, each.dtype, home)
        for cell, (_, each) in footprints.items()
        if cell >= site.inputs
    ]
    read = home.library.cell if native else home.library.address
    if len(allocators) > 1:
        build = partial(_allocating_several, launch, readers, allocators, read, site.inputs)
    elif read is NUMPY.cell and [reader for _, reader in readers] == [read] * site.inputs:
        build = partial(_passing_on, launch, allocators[0], site.inputs)
    else:
        build = partial(_allocating, launch, readers, allocators[0], read, site.inputs)
    return Recipe(call, build)


def _passing_on(
    launch: Launch, allocate: Callable[[], Any], result_cell: int, template: list[object]
) -> Plan:
    """For NumPy arrays alone, each of which is its own cell."""
    rest = tuple(template[result_cell + 1 :])

    def run(tensors: tuple[Any, ...], out: None) -> Any:
        result = allocate()
        launch(*(tensors + (result,) + rest))  # noqa: RUF005 (quicker than unpacking)
        return result

    return run


def _allocating(
    launch: Launch,
    readers: Sequence[Reader],
    allocate: Callable[[], Any],
    read_result: Callable[[Any], object],
    result_cell: int,
    template: list[object],
) -> Plan:
    def run(tensors: tuple[Any, ...], out: None) -> Any:
        cells = template.copy()
        for cell, read in readers:
            cells[cell] = read(tensors[cell])
        result = allocate()
        cells[result_cell] = read_result(result)
        launch(*cells)
        return result

    return run


def _allocating_several(
    launch: Launch,
    readers: Sequence[Reader],
    allocators: Sequence[Callable[[], Any]],
    read_result: Callable[[Any], object],
    first_cell: int,
    template: list[object],
) -> Plan:
    result_cells = slice(first_cell, first_cell + len(allocators))

    def run(tensors: tuple[Any, ...], out: None) -> Any:
        cells = template.copy()
        for cell, read in readers:
            cells[cell] = read(tensors[cell])
        results = tuple([allocate() for allocate in allocators])
        cells[result_cells] = map(read_result, results)
        launch(*cells)
        return results

    return run


Hazard = tuple[int, int, int, int, bool, Footprint, Footprint]
"""Two cells; the distances between which they may overlap; whether 0 is safe; their footprints."""


def _writing(
    launch: Launch,
    readers: Sequence[Reader],
    hazards: Sequence[Hazard],
    markers: Sequence[Callable[[Sequence[Any]], object] | None],
    template: list[Any],
) -> Plan:
    single = len(markers) == 1
    marks = [(i, mark) for i, mark in enumerate(markers) if mark]

    def run(tensors: tuple[Any, ...], out: Any) -> Any:
        given = out if type(out) is tuple else (out,)
        arrays = tensors + given
        cells = template.copy()
        for cell, read in readers:
            cells[cell] = read(arrays[cell])
        for i, j, low, high, may_coincide, a, b in hazards:
            distance = cells[j] - cells[i]
            if (
                low <= distance < high
                and (distance or not may_coincide)
                and overlap(a, cells[i], b, cells[j], exact=False)
            ):
                return None
        for i, mark in marks:
            mark((given[i],))
        launch(*cells)
        return given[0] if single else given

    return run


def _hazards(geometry: Geometry, site: Site, in_place: bool) -> list[Hazard]:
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
                hazards.append((i, j, zone.start, zone.stop, may_coincide, a, b))
    return hazards


def _footprint(layout: Layout) -> Footprint:
    strides = [stride * layout.dtype.itemsize for stride in layout.strides or ()]
    return Footprint(layout.dtype, tuple(map(int, layout.shape)), tuple(strides))
