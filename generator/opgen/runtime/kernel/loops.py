"""The loops of a kernel: over a block's tiles, a tile's rows, and a row's inner dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass

from opgen.runtime.cuda.threads import thread
from opgen.runtime.kernel.arguments import Arguments, Divisor
from opgen.runtime.kernel.flow import both
from opgen.runtime.kernel.positions import Position, Row
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.vector import I1, Vector, filled, select
from opgen.runtime.tiling.key import OUTER, Key, Walk


def _share(hand: Vector, each: Vector, extra: Vector) -> tuple[Vector, Vector]:
    """The range that one hand is dealt; see `tiling.runs.deal`."""
    early = hand < extra
    begin = hand * each + select(early, hand, extra)
    return begin, begin + each + early.to(begin.element)


def _digits(number: Vector, divisors: Sequence[Divisor]) -> list[Vector]:
    """Fastest first. The last digit needs no divisor."""
    digits = []
    for divisor in divisors:
        number, digit = divisor.divide(number)
        digits.append(digit)
    return [*digits, number]


def dot(coordinates: Sequence[Vector], strides: Sequence[Vector], start: Vector) -> Vector:
    return sum((c * stride for c, stride in zip(coordinates, strides, strict=True)), start)


def _shift(
    walk: Walk, coordinates: Sequence[Vector], skews: Sequence[Vector], zero: Vector
) -> Vector:
    """How far past an aligned address the run at these coordinates starts."""
    return dot(coordinates, skews, zero) & (walk.width - 1) if walk.shifted else zero


def sharing(key: Key) -> int:
    """How many threads share the inner loops of one row."""
    inner = (e.threads for name, e in key.entries if isinstance(e, Walk) and name != OUTER)
    return max(inner, default=1)


@dataclass(frozen=True, eq=False)
class Tile:
    first: Row
    size: Vector

    def bounds(self) -> tuple[Vector, Vector, int]:
        return (
            self.size.like(0),
            self.size.like(1) if setting().cuda else self.size,
            self.first.walk.span,
        )

    def at(self, step: Vector) -> Row:
        row = self.first
        coordinates = (*row.coordinates[:-1], row.first + step)
        return Row(row.walk, coordinates, row.end, step, row.part, row.member, row.stores)


@dataclass(frozen=True, eq=False)
class Tiles:
    """The units of work that this block was dealt. On CUDA, each of its teams takes one."""

    key: Key
    begin: Vector
    stop: Vector
    divisors: tuple[Divisor, ...]
    end: Vector
    tile: Vector
    skews: tuple[Vector, ...]

    @classmethod
    def of(cls, arguments: Arguments) -> "Tiles":
        key, word = arguments.key, arguments.word
        walk = key.walk(OUTER)
        begin, stop = _share(arguments.block(), word("per_block"), word("extra"))
        divisors = tuple(map(arguments.divisor, key.digits[:-1]))
        skews = arguments.words(f"{OUTER}.skew.{OUTER}", (walk.rank - 1) * walk.shifted)
        tile = arguments.index(walk.span) if setting().cuda else word(f"{OUTER}.tile")
        return cls(key, begin, stop, divisors, word(f"{OUTER}.end"), tile, skews)

    def bounds(self) -> tuple[Vector, Vector, int]:
        if setting().cuda:
            return self.begin.like(0), self.begin.like(1), 1
        return self.begin, self.stop, 1

    def at(self, step: Vector) -> Tile:
        key, walk, zero = self.key, self.key.walk(OUTER), step.like(0)
        unit, end, beside, member = step, self.end, zero, zero
        if setting().cuda:
            team, beside, member = (x.to(zero.element) for x in thread(walk.threads, sharing(key)))
            # A team with no unit still meets its block's barriers, with every lane masked.
            busy = self.begin + team < self.stop
            unit, end = select(busy, self.begin + team, self.begin), select(busy, end, 0)

        digits = dict(zip(key.digits, _digits(unit, self.divisors), strict=True))
        *coordinates, tile = (digits[f"{OUTER}.{run}"] for run in range(walk.rank))
        part = digits.get("part", zero)
        first = tile * self.tile + beside * walk.width - _shift(walk, coordinates, self.skews, zero)

        stores = member.equals(0) if sharing(key) > 1 else None
        if key.phase is not None:
            stores = both(stores, part.equals(0) if key.last else filled(I1, 1, 0))
        size = select(end - first < self.tile, end - first, self.tile)
        return Tile(Row(walk, (*coordinates, first), end, zero, part, member, stores), size)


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

    def sweep(self, row: Row, phase: Vector) -> "Sweep":
        zero = self.end.like(0)
        if self.phase is None:
            return Sweep(self, row, zero, zero.like(1) if self.walk.single else self.per_part)
        begin, stop = _share(row.part, self.per_part, self.extra)
        runs = phase.equals(self.phase)
        return Sweep(self, row, select(runs, begin, 0), select(runs, stop, 0))


@dataclass(frozen=True, eq=False)
class Sweep:
    loop: Loop
    row: Row
    begin: Vector
    stop: Vector

    def bounds(self) -> tuple[Vector, Vector, int]:
        return self.begin, self.stop, 1

    def at(self, step: Vector) -> Position:
        loop, walk = self.loop, self.loop.walk
        *coordinates, tile = reversed(_digits(step, loop.divisors))
        shift = _shift(walk, (*self.row.coordinates, *coordinates), loop.skews, step.like(0))
        first = tile * walk.span + self.row.member * walk.width - shift
        return Position(walk, (*coordinates, first), loop.end, step)
