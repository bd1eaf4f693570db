"""The elements that one access of one thread touches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvmlite import ir

from opgen.runtime.kernel.flow import either
from opgen.runtime.kernel.positions import Position
from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.vector import I1, I64, Vector, filled, join
from opgen.runtime.tiling.key import Layout


@dataclass(frozen=True)
class Edges:
    """Where a shifted read can leave its tensor."""

    interior: Vector
    """Whether all the lanes are inside."""
    exterior: Vector
    """Whether it is plain that none is."""
    inside: Callable[[], Vector]
    """Which are. It emits its arithmetic when called, so the interior pays for none."""


@dataclass(frozen=True)
class Place:
    origin: ir.Value
    """Points to the view's first element."""
    parts: int
    """How many numbers make one element: two if it is complex."""
    layout: Layout
    position: Position
    """Of the loop that the lanes lie along."""
    guarded: bool
    """Whether anything but the end of that loop can mask a lane."""
    offset: Vector
    """To the first lane, in elements."""
    stride: Vector
    scattered: tuple[Vector, Vector] | None = None
    """For computed positions that differ by lane: further offsets, and which of them are valid."""
    edges: Edges | None = None
    spacing: int | None = None
    """The stride, where it is small and the kernel is specialised on it."""
    table: Vector | None = None
    """If the scattered offsets are positions in one row of adjacent elements, its length."""
    bundled: bool = False
    """Whether it is one of several rows' loads in a sweep. They share masks, but not branches."""

    @property
    def always_masks(self) -> bool:
        near = self.layout is Layout.ADJACENT or self.spacing is not None
        edged = self.guarded or self.edges is not None
        return self.bundled and near and edged and setting().avx512

    def whole(self) -> Vector:
        """Whether it goes without its mask, on the CPU and but for `scattered`."""
        if self.always_masks:
            return filled(I1, 1, 0)
        whole = self.position.all_live()
        return whole if self.edges is None else whole & self.edges.interior

    def idle(self) -> Vector | None:
        """Whether it is plain that every lane is masked. None if only the loop's end masks any."""
        if self.always_masks:
            return None
        barred = self.position.first >= self.position.end if self.guarded else None
        if self.edges is None:
            return barred
        return self.edges.exterior if barred is None else barred | self.edges.exterior

    def live(self) -> Vector:
        live = self.position.live()
        if self.edges is not None:
            live &= self.edges.inside()
        return live if self.scattered is None else live & self.scattered[1]

    @property
    def element(self) -> ir.Type:
        return self.origin.type.pointee

    def pointer(self, lane: int = 0) -> ir.Value:
        offset, distance = self.offset, self.position.distances[lane]
        if self.scattered is not None:
            offset += self.scattered[0].pick([lane])
        if self.layout is Layout.STRIDED:
            offset += self.stride * distance
        start = builder().gep(self.origin, [(offset.to(I64) * self.parts).value])
        if self.layout in (Layout.STRIDED, Layout.REPEATED):
            return start
        return builder().gep(start, [I64(distance * self.parts)])

    def as_vector(self, type_: ir.Type, lane: int = 0) -> ir.Value:
        return builder().bitcast(self.pointer(lane), type_.as_pointer(self.origin.type.addrspace))

    def load_lane(self, lane: int, live: Vector | None, align: int) -> list[Vector]:
        """Zero if it is not live."""

        def load() -> list[Vector]:
            return [Vector(builder().load(p, align=align)) for p in self._part_pointers(lane)]

        if live is None:
            return load()
        return either(live, load, lambda: [filled(self.element, 1, 0)] * self.parts)

    def store_lane(
        self, lane: int, live: Vector | None, parts: Sequence[Vector], align: int
    ) -> None:
        def store() -> None:
            for pointer, part in zip(self._part_pointers(lane), parts, strict=True):
                builder().store(part.pick([lane]).value, pointer, align=align)

        if live is None:
            store()
        else:
            either(live, store, lambda: None)

    def _part_pointers(self, lane: int) -> list[ir.Value]:
        pointer = self.pointer(lane)
        return [builder().gep(pointer, [I64(part)]) for part in range(self.parts)]


def interleave(parts: Sequence[Vector]) -> Vector:
    """As complex numbers lie in memory."""
    count = parts[0].count
    return join(parts).pick(
        [part * count + lane for lane in range(count) for part in range(len(parts))]
    )


def separate(numbers: Vector, parts: int) -> list[Vector]:
    return [numbers.pick(range(part, numbers.count, parts)) for part in range(parts)]


def from_lanes(lanes: Sequence[Sequence[Vector]]) -> list[Vector]:
    """Each part's vector, from each lane's parts."""
    return [join(part) for part in zip(*lanes, strict=True)]
