"""Tensors as kernels index them: `x[row, n]`, with any computed positions after those."""

from collections.abc import Sequence
from dataclasses import dataclass

from opgen.core.dtypes import DType, promote
from opgen.runtime.cpu import memory as cpu_memory
from opgen.runtime.cuda import memory as cuda_memory
from opgen.runtime.kernel.arguments import Arguments, pointer
from opgen.runtime.kernel.flow import Variable, both, parts_of
from opgen.runtime.kernel.loops import dot
from opgen.runtime.kernel.place import Place
from opgen.runtime.kernel.positions import Position, Row
from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.convert import from_memory, memory_type, to_memory
from opgen.runtime.lanes.value import Lanes, broadcast, constant, from_vectors, widen
from opgen.runtime.lanes.vector import I64, Vector
from opgen.runtime.tiling.key import OUTER, Access, Layout

Subscript = Position | Lanes


@dataclass(frozen=True, eq=False)
class Gathered:
    """A dimension that takes a computed position."""

    end: Vector
    sizes: tuple[Vector, ...]
    strides: tuple[Vector, ...]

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
        offset += rest * self.strides[0].broadcast(count)
        return offset, wide.below(self.end.broadcast(count))


def lanes_of(row: Row, inner: Position | None, guard: Vector | None) -> tuple[Position, bool]:
    """The position that the lanes lie along, masked by the other, and whether that masks any."""
    if inner is None:
        return row.guarded(guard), guard is not None
    along, other = (row, inner) if row.walk.lanes > 1 else (inner, row)
    guard = both(guard, other.any_live())
    return along.guarded(guard), guard is not None


@dataclass(frozen=True, eq=False)
class View:
    access: Access
    address: Vector
    strides: tuple[Vector, ...]
    """Along the outer loop's runs, and then the inner loop's."""
    gathered: tuple[Gathered, ...]

    @classmethod
    def of(cls, arguments: Arguments, name: str, access: Access) -> "View":
        key = arguments.key
        address = arguments.wide_word(f"{name}.offset")
        if access.cell is not None:
            address += arguments.cell(access.cell)
        loops = filter(None, (OUTER, access.loop))
        strides = (arguments.words(f"{name}.{loop}", key.walk(loop).rank) for loop in loops)
        gathered = tuple(
            Gathered(
                arguments.wide_word(f"{name}.#{at}.end"),
                arguments.words(f"{name}.#{at}.size", rank),
                arguments.words(f"{name}.#{at}", rank),
            )
            for at, rank in enumerate(access.gathered)
        )
        return cls(access, address, sum(strides, ()), gathered)

    def load(self, *subscripts: Subscript) -> Lanes:
        """Lanes that are masked, or at a computed position outside its dimension, read as 0."""
        place = self._place(subscripts, storing=False)
        if self.access.cell is None:
            return _positions(place)
        memory = cuda_memory if setting().cuda else cpu_memory
        return from_memory([part.value for part in memory.load(place)], self.access.dtype)

    def store(self, value: Lanes, *subscripts: Subscript) -> None:
        """Skips those same lanes."""
        place = self._place(subscripts, storing=True)
        parts = to_memory(broadcast(value, place.position.walk.lanes), self.access.dtype)
        memory = cuda_memory if setting().cuda else cpu_memory
        memory.store(place, [Vector(part) for part in parts])

    def _place(self, subscripts: Sequence[Subscript], *, storing: bool) -> Place:
        row, *others = (each for each in subscripts if isinstance(each, Position))
        assert isinstance(row, Row)
        inner = others[0] if others else None
        guard = row.stores if storing and inner is None else None

        offset, scattered = row.first.like(0), None
        computed = (each for each in subscripts if isinstance(each, Lanes))
        for dimension, position in zip(self.gathered, computed, strict=True):
            distance, inside = dimension.find(position)
            if position.count == 1:
                offset, guard = offset + distance, both(guard, inside)
            elif scattered is None:
                scattered = distance, inside
            else:
                scattered = scattered[0] + distance, scattered[1] & inside

        along, guarded = lanes_of(row, inner, guard)
        strides, layout = list(self.strides), self.access.layout
        lanes_run = len(row.coordinates) - 1 if row.walk.lanes > 1 else -1
        if along.walk.lanes > 1 and layout is not Layout.STRIDED:
            strides[lanes_run] = offset.like(int(layout is not Layout.REPEATED))
        offset = dot([c for each in (row, *others) for c in each.coordinates], strides, offset)
        origin = pointer(self.address, memory_type(self.access.dtype))
        parts = parts_of(self.access.dtype)
        return Place(origin, parts, layout, along, guarded, offset, strides[lanes_run], scattered)


def _positions(place: Place) -> Lanes:
    """A view of positions has its offsets for elements."""
    offset = place.offset
    if place.layout is not Layout.REPEATED:
        spread = place.position.spread()
        offset = offset.broadcast(spread.count) + spread * place.stride.broadcast(spread.count)
    return from_vectors(DType.i64, [offset.to(I64)])


@dataclass(frozen=True, eq=False)
class Constant:
    """An input that is one number, wherever it is read."""

    value: Lanes

    def load(self, *subscripts: Subscript) -> Lanes:
        return self.value


@dataclass(frozen=True, eq=False)
class Absent:
    """Stands for a value that tiling chose not to store. Kernels ask `has` before reading it."""

    dtype: DType

    def load(self, *subscripts: Subscript) -> Lanes:
        return widen(constant(False), promote(setting().work, self.dtype))

    def store(self, value: Lanes, *subscripts: Subscript) -> None:
        pass


@dataclass(frozen=True, eq=False)
class Kept:
    """A row of values that one sweep leaves for the next: on the stack, or in registers."""

    row: Variable

    def load(self, row: Row, position: Position) -> Lanes:
        return self._at(position).get()

    def store(self, value: Lanes, row: Row, position: Position) -> None:
        self._at(position).set(value)

    def _at(self, position: Position) -> Variable:
        return self.row if position.walk.single else self.row.at(position.step)
