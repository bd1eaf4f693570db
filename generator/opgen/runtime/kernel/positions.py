"""Places in a loop. Each carries its bound, and memory is reached only through them."""

from dataclasses import dataclass, replace
from typing import Self

from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.ramps import lanes_below
from opgen.runtime.lanes.vector import Vector, filled, join, select, shaped
from opgen.runtime.tiling.key import Walk


@dataclass(frozen=True, eq=False)
class Position:
    """Where a thread's lanes are in one loop."""

    walk: Walk
    coordinates: tuple[Vector, ...]
    """Along each run. The last is that of the first lane, and is negative if a shift masks it."""
    end: Vector
    """The size of the last run. The lanes from 0 to just below this are *live*."""
    step: Vector
    """How many steps of the loop come before this one."""

    @property
    def first(self) -> Vector:
        return self.coordinates[-1]

    @property
    def distances(self) -> list[int]:
        """From the first lane to each, in elements."""
        width, threads = self.walk.width, self.walk.threads
        return [lane // width * width * threads + lane % width for lane in range(self.walk.lanes)]

    def spread(self) -> Vector:
        """The distances, as a vector."""
        if self.walk.lanes == 1:
            return self.first.like(0)
        return Vector(shaped(self.first.element, self.walk.lanes)(self.distances))

    def any_live(self) -> Vector | None:
        """None on the CPU, which takes no step past a loop's end."""
        if not setting().cuda:
            return None
        # A shift makes `first` negative, and so below the `end` of 0 that masks every lane.
        before_end = self.first < self.end
        return before_end & (self.end > 0) if self.walk.shifted else before_end

    def all_live(self, start: int = 0, count: int | None = None) -> Vector:
        """Whether these adjacent lanes are live; by default, the CPU's one group."""
        first = self.first + self.distances[start]
        if self.walk.even:
            return first < self.end
        inside = first + (count or self.walk.lanes) <= self.end
        return inside & (first >= 0) if self.walk.shifted else inside

    def is_live(self, lane: int) -> Vector:
        if self.walk.even:
            lane -= lane % self.walk.width
        return (self.first + self.distances[lane]).below(self.end)

    def live(self) -> Vector:
        """The mask."""
        if setting().cuda or self.walk.lanes == 1:
            return join([self.is_live(lane) for lane in range(self.walk.lanes)])
        return lanes_below(self.first, self.end, self.walk.lanes)

    def guarded(self, condition: Vector | None) -> Self:
        """With no live lane, unless the condition holds."""
        if condition is None:
            return self
        nowhere = filled(self.end.element, 1, 0)
        return replace(self, end=select(condition, self.end, nowhere))


@dataclass(frozen=True, eq=False)
class Row(Position):
    """A position in the outer loop."""

    part: Vector
    """Which part of the inner loops this unit of work covers."""
    member: Vector
    """This thread's number among those that share the inner loops."""
    stores: Vector | None
    """Whether this thread makes the stores outside the sweeps, of the several that could."""


@dataclass(frozen=True, eq=False)
class Foreseeing(Position):
    """A position in a sweep that asks for a later row's memory as it goes."""

    rows_ahead: Vector


@dataclass(frozen=True, eq=False)
class Slotted(Position):
    """A position in a sweep for each of whose steps the tile can keep something."""

    slot: Vector
    """How many steps of the tile's own part come before this one."""
