"""On the CPU: a tile's transposed copy of a view whose lanes would otherwise be far apart."""

from collections.abc import Sequence
from dataclasses import dataclass

from llvmlite import ir

from opgen.runtime.cpu.masked import masked_load, masked_store
from opgen.runtime.kernel.arguments import Arguments, pointer
from opgen.runtime.kernel.counting import least
from opgen.runtime.kernel.flow import either
from opgen.runtime.kernel.positions import Position, Row
from opgen.runtime.kernel.views import View
from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.control import loop
from opgen.runtime.lanes.convert import from_memory, memory_type, to_memory
from opgen.runtime.lanes.permutes import transposed
from opgen.runtime.lanes.ramps import lanes_below
from opgen.runtime.lanes.value import Lanes, broadcast
from opgen.runtime.lanes.vector import Vector, filled, select, shaped
from opgen.runtime.tiling.key import Access, Form
from opgen.runtime.tiling.turning import SQUARE


@dataclass(frozen=True, eq=False)
class Turned:
    """The copy's rows lie along the vectors, `pitch` elements apart. Masked lanes hold anything."""

    form: Form
    view: View
    copy: ir.Value
    pitch: Vector
    swept: Vector | None
    """The size of the view's inner loop."""

    @classmethod
    def of(cls, arguments: Arguments, name: str, access: Access) -> "Turned":
        copy = pointer(arguments.scratch(name), memory_type(access.dtype))
        swept = arguments.word(f"{access.loop}.end") if access.loop else None
        view, pitch = View.of(arguments, name, access), arguments.word(f"{name}.pitch")
        return cls(arguments.key.form, view, copy, pitch, swept)

    def exchange(self, first: Row, width: Vector, depth: Vector) -> None:
        """Fills the copy, or empties it into a view that is written.

        The tile has `width` elements along the last run, and `depth` along the one before it.
        """
        offsets, zero = self.view.offsets, width.like(0)
        outer = offsets.strides[: first.walk.rank]
        if self.swept is None:
            stride, along, across = outer[-1], width, depth
        elif self.form is Form.ROWS:
            stride, along, across = offsets.strides[-1], self.swept, width
        else:
            stride, along, across = outer[-1], width, self.swept
        origin = pointer(self.view.address, self.copy.type.pointee)
        start = sum((at * step for at, step in zip(first.coordinates, outer, strict=True)), zero)
        if self.view.access.written:
            turn(self.copy, self.pitch, across, along, _at(origin, start), stride, exact=True)
        else:
            turn(_at(origin, start), stride, along, across, self.copy, self.pitch)

    def store(self, value: Lanes, row: Row) -> None:
        lanes = row.walk.lanes
        (numbers,) = to_memory(broadcast(value, lanes), self.view.access.dtype)
        builder().store(numbers, _vector_at(self.copy, row.step * self.pitch, lanes), align=1)

    def load(self, row: Row, inner: Position | None = None) -> Lanes:
        if inner is None:
            lanes, offset = row.walk.lanes, row.step * self.pitch
        elif self.form is Form.ROWS:
            lanes, offset = inner.walk.lanes, row.step * self.pitch + inner.first
        else:
            lanes, offset = row.walk.lanes, inner.first * self.pitch + row.step
        numbers = builder().load(_vector_at(self.copy, offset, lanes), align=1)
        return from_memory([numbers], self.view.access.dtype)


def turn(
    source: ir.Value,
    stride: Vector,
    rows: Vector,
    columns: Vector,
    target: ir.Value,
    pitch: Vector,
    *,
    fills: bool = False,
    exact: bool = False,
) -> None:
    """`target[c * pitch + r] = source[r * stride + c]`, and anything in the rest of a square.

    If it `fills`, the last row is repeated up to the pitch. If `exact`, no more is written.
    """
    bits = filled(source.type.pointee, 1, 0).width
    side = min(SQUARE, setting().register_bits // bits)

    def square(top: Vector, left: Vector) -> None:
        def whole() -> list[Vector]:
            starts = [(top + each) * stride + left for each in range(side)]
            return [Vector(builder().load(_vector_at(source, at, side), align=1)) for at in starts]

        def cut() -> list[Vector]:
            live = lanes_below(left, columns, side)
            starts = [least(top + each, rows - 1) * stride + left for each in range(side)]
            return [masked_load(_vector_at(source, at, side), live) for at in starts]

        inside = (top + side <= rows) & (left + side <= columns)
        turned = transposed(either(inside, whole, cut))
        places = [_vector_at(target, (left + each) * pitch + top, side) for each in range(side)]

        def put() -> None:
            for place, column in zip(places, turned, strict=True):
                builder().store(column.value, place, align=1)

        def put_cut() -> None:
            live = lanes_below(top, rows, side)
            for each, (place, column) in enumerate(zip(places, turned, strict=True)):
                masked_store(place, column, select(left + each < columns, live, 0))

        if exact:
            either(inside, put, put_cut)
        else:
            put()

    def band(top: Vector) -> Sequence[Vector]:
        def step(left: Vector) -> Sequence[Vector]:
            square(top, left)
            return [left + side]

        loop(lambda left: left < columns, step, top.like(0))
        return [top + side]

    loop(lambda top: top < (pitch if fills else rows), band, rows.like(0))


def _at(origin: ir.Value, offset: Vector) -> ir.Value:
    return builder().gep(origin, [offset.value])


def _vector_at(origin: ir.Value, offset: Vector, lanes: int) -> ir.Value:
    return builder().bitcast(_at(origin, offset), shaped(origin.type.pointee, lanes).as_pointer())
