"""How loop positions and computed positions become a view's offsets."""

from collections.abc import Sequence
from dataclasses import dataclass

from opgen.core.dtypes import DType
from opgen.runtime.kernel.arguments import Arguments, pointer
from opgen.runtime.kernel.counting import dot
from opgen.runtime.kernel.flow import Variable
from opgen.runtime.kernel.positions import Position, Slotted
from opgen.runtime.lanes.context import builder
from opgen.runtime.lanes.value import Lanes, from_vectors, widen
from opgen.runtime.lanes.vector import I64, Vector
from opgen.runtime.tiling.key import OUTER, Access, Layout


@dataclass(frozen=True, eq=False)
class Gathered:
    """A dimension that takes a computed position."""

    end: Vector
    sizes: tuple[Vector, ...]
    strides: tuple[Vector, ...]
    dense: bool

    def find(self, position: Lanes) -> tuple[Vector, Vector]:
        """The offset, and whether the position is inside the dimension."""
        wide = widen(position, DType.i64).vectors[0]
        count = wide.count
        rest = wide.to(self.strides[0].element)
        offset = rest.like(0)
        for size, stride in zip(self.sizes[:0:-1], self.strides[:0:-1], strict=True):
            quotient = Vector(builder().udiv(rest.value, size.broadcast(count).value))
            offset += (rest - quotient * size.broadcast(count)) * stride.broadcast(count)
            rest = quotient
        offset += rest if self.dense else rest * self.strides[0].broadcast(count)
        return offset, wide.below(self.end.broadcast(count))


@dataclass(frozen=True, eq=False)
class Linear:
    """A number that grows by a stride along each run: an offset in memory, or a position."""

    layout: Layout
    strides: tuple[Vector, ...]
    """Along the outer loop's runs, and then the inner loop's."""
    flat: bool
    shared: bool
    """Whether it stays the same along the rows of a bundle."""
    table: Variable | None
    """What each step of the inner loop adds."""

    @classmethod
    def of(cls, arguments: Arguments, name: str, access: Access) -> "Linear":
        loops = filter(None, (OUTER, access.loop))
        strides = (
            arguments.words(f"{name}.{loop}", arguments.key.walk(loop).rank) for loop in loops
        )
        table = None
        if arguments.key.is_tabled(access):
            table = Variable(DType.i64, 1, (pointer(arguments.scratch(f"{name}.table"), I64),))
        return cls(access.layout, sum(strides, ()), access.flat, access.shared, table)

    def tabulate(self, inner: Slotted) -> None:
        assert self.table is not None
        added = dot(inner.coordinates, self.strides[-inner.walk.rank :], inner.step.like(0))
        self.table.at(inner.slot).set(from_vectors(DType.i64, [added]))

    def at(self, positions: Sequence[Position], start: Vector) -> tuple[Vector, Vector]:
        """Its value at the first lane, and its step from one element to the next."""
        strides = list(self.strides)
        run = positions[0].walk.rank - 1 if positions[0].walk.lanes > 1 else -1
        if (
            any(position.walk.lanes > 1 for position in positions)
            and self.layout is not Layout.STRIDED
        ):
            strides[run] = start.like(int(self.layout in (Layout.ADJACENT, Layout.ALIGNED)))
        coordinates = [each for position in positions for each in position.coordinates]
        if self.shared:
            strides[positions[0].walk.rank - 2] = start.like(0)
        if self.table is not None:
            row, inner = positions
            assert isinstance(inner, Slotted)
            (added,) = self.table.at(inner.slot).get().vectors
            return dot(row.coordinates, strides[: row.walk.rank], start) + added, strides[run]
        if self.flat:  # It spares the divisions that find the inner coordinates.
            row, inner = positions
            coordinates = [*row.coordinates, inner.step]
            strides[row.walk.rank : -1] = []
        return dot(coordinates, strides, start), strides[run]


def spread(along: Position, start: Vector, step: Vector) -> Vector:
    count = along.walk.lanes
    return start.broadcast(count) + along.spread() * step.broadcast(count)
