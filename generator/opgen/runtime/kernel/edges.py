"""Shifted positions that can leave their dimensions, and the lanes that they mask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, or_

from llvmlite import ir

from opgen.runtime.kernel.arguments import Arguments, Divisor
from opgen.runtime.kernel.counting import least
from opgen.runtime.kernel.offsets import Linear, spread
from opgen.runtime.kernel.place import Edges, Place
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.ramps import lanes_below
from opgen.runtime.lanes.vector import I1, Vector, filled, select
from opgen.runtime.tiling.key import Layout


@dataclass(frozen=True, eq=False)
class Division:
    divisor: Divisor
    stride: Vector
    multiples: Vector
    """A word with a bit for each multiple of the divisor."""


@dataclass(frozen=True, eq=False)
class Bound:
    """See `tiling.encode`."""

    position: Linear
    start: Vector
    limit: Vector
    low: Vector
    room: Vector
    division: Division | None

    @classmethod
    def of(cls, arguments: Arguments, name: str) -> "Bound":
        access, division = arguments.key.access(name), None
        start, limit, low, room = (
            arguments.word(f"{name}.{word}") for word in ("offset", "limit", "low", "room")
        )
        if access.divided:
            stride, multiples = (arguments.word(f"{name}.{w}") for w in ("stride", "multiples"))
            division = Division(arguments.divisor(f"{name}.divisor"), stride, multiples)
        return cls(Linear.of(arguments, name, access), start, limit, low, room, division)

    def find(self, at: Vector, offset: Vector) -> tuple[Vector, Vector]:
        """The offset with what a divided position adds, and whether the position is inside."""
        inside = at.below(self.limit.broadcast(at.count))
        if self.division is None:
            return offset, inside
        quotient, rest = self.division.divisor.broadcast(at.count).divide(at)
        return offset + quotient * self.division.stride.broadcast(at.count), inside & rest.equals(0)


def with_edges(place: Place, bounds: Sequence[tuple[Bound, Vector, Vector]]) -> Place:
    """Each bound comes with its position at the first lane, and its step from lane to lane."""
    if place.layout is Layout.DILATED:
        return _dilated(place, *bounds[0][:2])
    along = place.position
    offsets, valid = place.scattered or (place.offset.like(0).broadcast(along.walk.lanes), None)

    def by_lane() -> tuple[Vector, Vector]:
        moved, masks = offsets, [] if valid is None else [valid]
        for bound, start, step in bounds:
            moved, inside = bound.find(spread(along, start, step), moved)
            masks.append(inside)
        return moved, reduce(and_, masks)

    # CUDA masks lane by lane anyway, and so must a view whose address does not follow its lanes.
    divided = any(bound.division for bound, _, _ in bounds)
    if setting().cuda or place.scattered is not None or divided or place.layout is Layout.REPEATED:
        return replace(place, scattered=by_lane(), table=None if divided else place.table)
    interior = reduce(and_, ((start + bound.low).below(bound.room) for bound, start, _ in bounds))
    if any(bound.position.layout is not Layout.ADJACENT for bound, _, _ in bounds):
        return replace(place, edges=Edges(interior, filled(I1, 1, 0), lambda: by_lane()[1]))
    lanes = along.walk.lanes

    def within() -> Vector:
        ends = (lanes_below(start, bound.limit, lanes) for bound, start, _ in bounds)
        early = (lanes_below(start, start.like(0), lanes) for _, start, _ in bounds)
        return reduce(and_, ends) & ~reduce(or_, early)

    touch = ((start + (lanes - 1)).below(bound.limit + (lanes - 1)) for bound, start, _ in bounds)
    return replace(place, edges=Edges(interior, ~reduce(and_, touch), within))


def _dilated(place: Place, bound: Bound, start: Vector) -> Place:
    """The place starts at the first element that a lane takes."""
    assert bound.division is not None
    divisor, lanes = bound.division.divisor, place.position.walk.lanes
    first, _ = divisor.divide(select(start < 0, 0, least(start, bound.limit)) + divisor.value - 1)
    skipped = first * divisor.value - start
    bits = select(skipped.below(lanes), bound.division.multiples << (skipped & 63), 0)
    inside = bits.to(ir.IntType(lanes)).viewed(I1, lanes) & lanes_below(start, bound.limit, lanes)
    edges = Edges(filled(I1, 1, 0), filled(I1, 1, 0), lambda: inside)
    return replace(place, offset=place.offset + first, edges=edges)
