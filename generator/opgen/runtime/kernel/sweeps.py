"""A row's inner loops."""

from dataclasses import dataclass, replace

from opgen.runtime.kernel.arguments import Arguments, Divisor
from opgen.runtime.kernel.bundles import Bundle, first
from opgen.runtime.kernel.counting import digits, least, misalignment, share
from opgen.runtime.kernel.positions import Foreseeing, Position, Row, Slotted
from opgen.runtime.lanes.vector import Vector, select
from opgen.runtime.tiling.key import OUTER, Walk


@dataclass(frozen=True, eq=False)
class Loop:
    """An inner loop. Its steps are numbered across all of its runs."""

    walk: Walk
    phase: int | None
    """In a split kernel, the only sweeps that this launch makes."""
    divisors: tuple[Divisor, ...]
    end: Vector
    per_part: Vector
    extra: Vector
    skews: tuple[Vector, ...]

    @classmethod
    def of(cls, arguments: Arguments, name: str) -> "Loop":
        key, word = arguments.key, arguments.word
        walk = key.walk(name)
        divisors = tuple(arguments.divisor(f"{name}.{run}") for run in range(walk.rank - 1, 0, -1))
        skews: tuple[Vector, ...] = ()
        if walk.shifted:
            skews += arguments.words(f"{name}.skew.{OUTER}", key.walk(OUTER).rank)
            skews += arguments.words(f"{name}.skew.{name}", walk.rank - 1)
        end, per_part, extra = (word(f"{name}.{each}") for each in ("end", "per_part", "extra"))
        return cls(walk, key.phase, divisors, end, per_part, extra, skews)

    def whole(self, row: Row) -> "Sweep":
        """For a loop that is not split."""
        zero = self.end.like(0)
        return Sweep(self, row, zero, zero.like(1) if self.walk.single else self.per_part)

    def own(self, row: Row) -> "Sweep":
        """The row's part, in a kernel that has only one phase of sweeps."""
        return self.sweep(row, self.end.like(0))

    def sweep(self, rows: Row | Bundle, phase: Vector) -> "Sweep":
        row: Row = first(rows)
        if self.phase is None:
            ahead = least(phase, 1) * row.walk.lanes if self.walk.overlaps else None
            return replace(self.whole(row), rows_ahead=ahead)
        begin, stop = share(row.part, self.per_part, self.extra)
        runs = phase.equals(self.phase)
        return Sweep(self, row, select(runs, begin, 0), select(runs, stop, 0))


@dataclass(frozen=True, eq=False)
class Sweep:
    loop: Loop
    row: Row
    begin: Vector
    stop: Vector
    rows_ahead: Vector | None = None

    def bounds(self) -> tuple[Vector, Vector, int | None]:
        return self.begin, self.stop, None if self.loop.walk.single else 1

    def at(self, step: Vector) -> Position:
        loop, walk = self.loop, self.loop.walk
        *coordinates, tile = reversed(digits(step, loop.divisors))
        shift = misalignment(walk, (*self.row.coordinates, *coordinates), loop.skews, step.like(0))
        start = tile * walk.span + self.row.member * walk.width - shift
        if walk.packs:
            return Slotted(walk, (*coordinates, start), loop.end, step, step - self.begin)
        if self.rows_ahead is None:
            return Position(walk, (*coordinates, start), loop.end, step)
        return Foreseeing(walk, (*coordinates, start), loop.end, step, self.rows_ahead)
