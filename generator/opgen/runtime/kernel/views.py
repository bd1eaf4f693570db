"""Tensors as kernels index them: `x[row, n]`, with any computed positions after those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgen.core.dtypes import DType, promote
from opgen.runtime.cpu import memory as cpu_memory
from opgen.runtime.cpu.streaming import Ring
from opgen.runtime.cuda import memory as cuda_memory
from opgen.runtime.kernel.arguments import Arguments, pointer
from opgen.runtime.kernel.bundles import each, first
from opgen.runtime.kernel.edges import Bound, with_edges
from opgen.runtime.kernel.flow import both, either, parts_of
from opgen.runtime.kernel.offsets import Gathered, Linear, spread
from opgen.runtime.kernel.place import Place
from opgen.runtime.kernel.positions import Foreseeing, Position, Row, Slotted
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.convert import from_memory, memory_type, to_memory
from opgen.runtime.lanes.pointwise import apply
from opgen.runtime.lanes.value import Lanes, broadcast, constant, from_vectors, widen
from opgen.runtime.lanes.vector import I1, I64, Vector, filled
from opgen.runtime.tiling.distance import AHEAD_BYTES
from opgen.runtime.tiling.key import Access, Layout, Stream
from opgen.runtime.tiling.problem import bound_names

Subscript = Position | Lanes


def lanes_of(row: Row, inner: Position | None, guard: Vector | None) -> tuple[Position, bool]:
    """The position that the lanes lie along, masked by the other, and whether that masks any."""
    along: Position = row
    if inner is not None and row.walk.lanes == 1:
        along, guard = inner, both(guard, row.any_live())
    elif inner is not None and inner.walk.threads > 1:
        guard = both(guard, inner.any_live())
    return along.guarded(guard), guard is not None


@dataclass(frozen=True, eq=False)
class View:
    """Lanes that are masked, or outside the tensor, read as 0 and store nothing."""

    access: Access
    address: Vector
    offsets: Linear
    gathered: tuple[Gathered, ...]
    bounds: tuple[Bound, ...]
    number: Lanes | None
    ring: Ring | None

    @classmethod
    def of(cls, arguments: Arguments, name: str, access: Access) -> "View":
        address, number = arguments.wide_word(f"{name}.offset"), None
        if access.cell is not None and access.layout is Layout.NUMBER:
            number = arguments.number(access.cell, access.dtype)
        elif access.cell is not None:
            address += arguments.cell(access.cell)
        gathered = tuple(
            Gathered(
                arguments.wide_word(f"{name}.#{at}.end"),
                arguments.words(f"{name}.#{at}.size", rank),
                arguments.words(f"{name}.#{at}", rank),
                access.dense[at],
            )
            for at, rank in enumerate(access.gathered)
        )
        bounds = tuple(Bound.of(arguments, each) for each in bound_names(name, access.bounds))
        offsets = Linear.of(arguments, name, access)
        ring = Ring.of(name) if access.stream is Stream.RING else None
        return cls(access, address, offsets, gathered, bounds, number, ring)

    def load(self, rows: Any, *subscripts: Any, fill: Lanes | None = None) -> Any:
        rows = first(rows) if self.access.shared else rows
        return each(lambda *at: self._load(at, fill), rows, *subscripts)

    def store(self, value: Lanes, *subscripts: Subscript) -> None:
        place = self.place(subscripts, storing=True)
        parts = to_memory(broadcast(value, place.position.walk.lanes), self.access.dtype)
        vectors = [Vector(part) for part in parts]
        if self.access.stream is not None:
            cpu_memory.store_streamed(place, vectors, self.ring)
        else:
            (cuda_memory if setting().cuda else cpu_memory).store(place, vectors)

    def _load(self, subscripts: Sequence[Subscript], fill: Lanes | None) -> Lanes:
        if self.number is not None and not (self.gathered or self.bounds):
            return self.number
        place = self.place(subscripts, storing=False)
        if self.number is not None:
            return _filled(self.number, place, constant(False) if fill is None else fill)
        if self.access.cell is None:
            start = place.offset + self.address.to(place.offset.element)
            repeated = place.layout is Layout.REPEATED
            positions = start if repeated else spread(place.position, start, place.stride)
            ramp = place.layout is Layout.ADJACENT and not setting().cuda
            return Lanes(DType.i64, (positions.to(I64).value,), start=start.value if ramp else None)
        memory = cuda_memory if setting().cuda else cpu_memory
        value = from_memory([part.value for part in memory.load(place)], self.access.dtype)
        return (
            value
            if fill is None or not (self.gathered or self.bounds)
            else _filled(value, place, fill)
        )

    def place(self, subscripts: Sequence[Subscript], *, storing: bool) -> Place:
        positions = [at for at in subscripts if isinstance(at, Position)]
        row, inner = positions[0], positions[1] if len(positions) > 1 else None
        assert isinstance(row, Row)
        guard = row.stores if storing and inner is None else None

        offset, scattered, table = row.first.like(0), None, None
        computed = (at for at in subscripts if isinstance(at, Lanes))
        for dimension, position in zip(self.gathered, computed, strict=True):
            distance, inside = dimension.find(position)
            if position.count == 1:
                offset, guard = (
                    offset + distance,
                    guard if self.access.inside else both(guard, inside),
                )
                continue
            inside = filled(I1, inside.count, 1) if self.access.inside else inside
            table = dimension.end if dimension.dense and scattered is None else None
            scattered = (
                (distance, inside)
                if scattered is None
                else (scattered[0] + distance, scattered[1] & inside)
            )

        moving = []
        for bound in self.bounds:
            start, step = bound.position.at(positions, bound.start)
            if bound.position.layout is Layout.REPEATED:
                offset, inside = bound.find(start, offset)
                guard = both(guard, inside)
            else:
                moving.append((bound, start, step))

        along, guarded = lanes_of(row, inner, guard)
        offset, stride = self.offsets.at(positions, offset)
        origin = pointer(self.address, memory_type(self.access.dtype))
        parts, layout = parts_of(self.access.dtype), self.access.layout
        place = Place(origin, parts, layout, along, guarded, offset, stride, scattered)
        bundled = isinstance(inner, Slotted) and self.access.panel is None
        place = replace(place, spacing=self.access.spacing, table=table, bundled=bundled)
        if inner is not None and inner.walk.ahead and layout is Layout.ADJACENT:
            cpu_memory.prefetch(place, self.offsets.strides[-1] * inner.walk.ahead)
        if along.walk.brief and layout is Layout.ADJACENT and self.ring is None:
            cpu_memory.prefetch(place, offset.like(AHEAD_BYTES // self.access.dtype.itemsize))
        if isinstance(inner, Foreseeing) and layout is Layout.ADJACENT and not storing:
            cpu_memory.prefetch(place, self.offsets.strides[row.walk.rank - 1] * inner.rows_ahead)
        return with_edges(place, moving) if moving else place


def _filled(value: Lanes, place: Place, fill: Lanes) -> Lanes:
    """With `fill` in the lanes that the place masks."""
    count = place.position.walk.lanes

    def masked() -> Sequence[Vector]:
        live = from_vectors(DType.bool, [place.live()])
        return apply("where", live, value, fill).vectors

    dtype = promote(setting().work, value.dtype, fill.dtype)
    if setting().cuda or place.scattered is not None or count == 1:
        return from_vectors(dtype, masked())
    return from_vectors(
        dtype, either(place.whole(), lambda: broadcast(widen(value, dtype), count).vectors, masked)
    )
