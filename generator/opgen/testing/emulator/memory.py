"""Checks the accesses of one instruction, and finds the bytes that they mean."""

from dataclasses import dataclass

import numpy as np

from opgen.testing.emulator.faults import FaultKind, Violation
from opgen.testing.emulator.machine import Machine
from opgen.testing.emulator.regions import WIDEST_ACCESS, Region
from opgen.testing.emulator.shadow import Access
from opgen.testing.emulator.traffic import COUNTED
from opgen.testing.emulator.values import Array


@dataclass(frozen=True)
class Request:
    access: Access
    space: str | None
    """None for a generic address."""
    size: int


@dataclass(frozen=True)
class Hit:
    """The accesses that fall in one region."""

    data: Array
    slots: Array
    """Where each is in `data`, in units of the access's size."""
    positions: Array | slice
    """Which of the running lanes make them."""


def resolve(machine: Machine, request: Request, addresses: Array) -> list[Hit]:
    """Takes generic addresses, as signed integers."""
    hits: list[Hit] = []
    lanes = machine.lanes
    positions: Array | None = None
    while True:
        region, offsets, numbers, inside = _find(machine, request, addresses, lanes)
        if inside.all():
            slots = _admit(machine, request, region, offsets, numbers, lanes)
            return [*hits, Hit(region.data, slots, slice(None) if positions is None else positions)]
        if positions is None:
            positions = np.arange(len(lanes))
        slots = _admit(machine, request, region, offsets[inside], numbers[inside], lanes[inside])
        hits.append(Hit(region.data, slots, positions[inside]))
        addresses, lanes, positions = addresses[~inside], lanes[~inside], positions[~inside]


def _find(
    machine: Machine, request: Request, addresses: Array, lanes: Array
) -> tuple[Region, Array, Array, Array]:
    """The region of the first access; and for all: offset, byte number, whether it is inside."""
    first = int(addresses[0])
    regions = [region for region in machine.regions if request.space in (None, region.space)]
    for region in regions:
        if 0 <= first - region.layout.start < region.layout.span:
            offsets = addresses - region.layout.start
            numbers, inside = region.layout.locate(offsets, request.size)
            if inside[0]:
                return region, offsets, numbers, inside
    if not regions:
        detail = f"{request.access} at {first:#x}, with no memory in that state space"
        raise machine.violation(FaultKind.OUT_OF_BOUNDS, detail, lanes[0])

    def distance(region: Region) -> int:
        offset = first - region.layout.start
        return max(-offset, offset - region.layout.span, 0)

    nearest = min(regions, key=distance)
    offset, span = first - nearest.layout.start, nearest.layout.span
    is_gap = 0 <= offset <= span - request.size
    remark = "in a gap between its elements" if is_gap else f"which spans {span} bytes"
    raise _violation(machine, FaultKind.OUT_OF_BOUNDS, request, nearest, offset, lanes[0], remark)


def _admit(
    machine: Machine, request: Request, region: Region, offsets: Array, numbers: Array, lanes: Array
) -> Array:
    """Checks accesses that are inside the region, and gives their slots."""

    def fail(kind: FaultKind, position: int, remark: str) -> Violation:
        offset = int(np.broadcast_to(offsets, lanes.shape)[position])
        return _violation(machine, kind, request, region, offset, lanes[position], remark)

    size = request.size
    places = offsets + region.layout.start % WIDEST_ACCESS
    if np.bitwise_or.reduce(places) & (size - 1):
        position = int((places % size).argmax())
        raise fail(FaultKind.MISALIGNED, position, f"at an address that is no multiple of {size}")
    if region.shadow is None:
        if request.access in (Access.WRITE, Access.ATOMIC):
            raise fail(FaultKind.READ_ONLY, 0, "which kernels may only read")
    else:
        if region.sharers:
            numbers = places = places + lanes // region.sharers * region.pitch
        elif len(numbers) < len(lanes):
            numbers, places = numbers.repeat(len(lanes)), places.repeat(len(lanes))
        if found := region.shadow.visit(machine, request.access, numbers, size, lanes):
            raise fail(found.kind, found.position, found.remark)
    if region.space == "global" and (traffic := COUNTED.get()):
        traffic.record(machine, request.access, region, offsets, lanes)
    slots: Array = places // size
    return slots


def _violation(
    machine: Machine,
    kind: FaultKind,
    request: Request,
    region: Region,
    offset: int,
    lane: int,
    remark: str,
) -> Violation:
    detail = f"{request.size}-byte {request.access} at byte {offset} of {region.name}, {remark}"
    return machine.violation(kind, detail, lane, region.name)
