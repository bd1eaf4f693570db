"""The outer loop: over a block's tiles, and over a tile's rows."""

from dataclasses import dataclass, replace

from opgen.runtime.cpu import streaming
from opgen.runtime.cuda.threads import thread
from opgen.runtime.kernel.arguments import Arguments, Divisor
from opgen.runtime.kernel.bundles import Bundle
from opgen.runtime.kernel.counting import digits, least, misalignment, share
from opgen.runtime.kernel.flow import both
from opgen.runtime.kernel.panels import PackedPanel, Table
from opgen.runtime.kernel.positions import Row
from opgen.runtime.kernel.turning import Turned
from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.vector import I1, Vector, filled, select
from opgen.runtime.tiling.key import OUTER, Access, Key, Panel, Stream

_PACKED = (Panel.LANES, Panel.TURNED_LANES)


@dataclass(frozen=True, eq=False)
class Tile:
    """Lies along the last run. A CUDA team covers it in one step."""

    first: Row
    size: Vector
    turned: tuple[Turned, ...]

    def enter(self) -> None:
        self._exchange(written=False)

    def leave(self) -> None:
        self._exchange(written=True)

    def _exchange(self, *, written: bool) -> None:
        for each in self.turned:
            if each.view.access.written is written:
                each.exchange(self.first, *self._extent())

    def _extent(self) -> tuple[Vector, Vector]:
        return self.size, self.size.like(1)

    def bounds(self) -> tuple[Vector, Vector, int | None]:
        return _steps(self.size.like(0), self.size, self.first.walk.span)

    def at(self, step: Vector) -> Row:
        row = self.first
        return replace(row, coordinates=(*row.coordinates[:-1], row.first + step), step=step)


@dataclass(frozen=True, eq=False)
class Patch(Tile):
    """A tile that is one vector wide, and takes its `size` rows one at a time."""

    def _extent(self) -> tuple[Vector, Vector]:
        return least(self.first.end - self.first.first, self.first.walk.lanes), self.size

    def bounds(self) -> tuple[Vector, Vector, int | None]:
        return self.size.like(0), self.size, 1

    def at(self, step: Vector) -> Row:
        *slower, top, lane = self.first.coordinates
        return replace(self.first, coordinates=(*slower, top + step, lane), step=step)


@dataclass(frozen=True, eq=False)
class Stack:
    """A tile that is one vector wide, and many rows deep."""

    first: Row
    size: Vector
    rows: Vector
    tables: tuple[Table, ...]
    panels: tuple[PackedPanel, ...]
    stale: tuple[Vector, ...]
    """Whether the tile before it left other tables, and other panels, than it needs."""

    def enter(self) -> None:
        if self.tables:
            with builder().if_then(self.stale[0].value):
                for table in self.tables:
                    table.fill(self.first)
        if self.panels:
            with builder().if_then(self.stale[1].value):
                for panel in self.panels:
                    panel.pack(self.first)

    def bounds(self) -> tuple[Vector, Vector, int | None]:
        return _steps(self.size.like(0), self.size, self.first.walk.copies)

    def at(self, step: Vector) -> Bundle:
        """A row past the end reads as the last one does, and stores nothing."""
        *slower, top, lane = self.first.coordinates

        def row(at: Vector) -> Row:
            exists = at < self.rows
            coordinates = (*slower, select(exists, at, self.rows - 1), lane)
            return replace(
                self.first, coordinates=coordinates, stores=both(self.first.stores, exists)
            )

        return Bundle(tuple(row(top + step + copy) for copy in range(self.first.walk.copies)))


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
    stack: tuple[Vector, ...]
    """Where tiles are stacks or patches, the rows in all and in a tile."""
    tables: tuple[Table, ...]
    panels: tuple[PackedPanel, ...]
    turned: tuple[Turned, ...]
    rings: tuple[streaming.Ring, ...]

    @classmethod
    def of(cls, arguments: Arguments) -> "Tiles":
        key, word, cuda = arguments.key, arguments.word, setting().cuda
        walk = key.walk(OUTER)
        if cuda:
            begin, stop = share(arguments.block(), word("per_block"), word("extra"))
        else:
            begin, stop = arguments.units()
        views = [(n, e) for n, e in key.entries if isinstance(e, Access) and not cuda]
        return cls(
            key,
            begin,
            stop,
            divisors=tuple(map(arguments.divisor, key.digits[:-1])),
            end=word(f"{OUTER}.end"),
            tile=arguments.index(walk.span) if cuda else word(f"{OUTER}.tile"),
            skews=arguments.words(f"{OUTER}.skew.{OUTER}", (walk.rank - 1) * walk.shifted),
            stack=(word("rows"), word("depth")) if walk.copies > 1 or walk.patched else (),
            tables=tuple(Table.of(arguments, n, e) for n, e in views if key.is_tabled(e)),
            panels=tuple(PackedPanel.of(arguments, n, e) for n, e in views if e.panel in _PACKED),
            turned=tuple(Turned.of(arguments, n, e) for n, e in views if e.panel is Panel.TURNED),
            rings=tuple(streaming.Ring.of(n) for n, e in views if e.stream is Stream.RING),
        )

    def bounds(self) -> tuple[Vector, Vector, int | None]:
        return _steps(self.begin, self.stop, 1)

    def enter(self) -> None:
        for ring in self.rings:
            ring.clear()

    def leave(self) -> None:
        for ring in self.rings:
            ring.drain()
        if any(isinstance(entry, Access) and entry.stream for _, entry in self.key.entries):
            streaming.finish()

    def at(self, step: Vector) -> Tile | Stack:
        key, walk, zero = self.key, self.key.walk(OUTER), step.like(0)
        unit, end, beside, member = step, self.end, zero, zero
        if setting().cuda:
            place = thread(walk.threads, key.sharing * walk.stacked)
            team, beside, member = (each.to(zero.element) for each in place)
            # A team with no unit still meets its block's barriers, with every lane masked.
            busy = self.begin + team < self.stop
            unit, end = select(busy, self.begin + team, self.begin), select(busy, end, 0)

        found = dict(zip(key.digits, digits(unit, self.divisors), strict=True))
        *slower, tile = (found[f"{OUTER}.{run}"] for run in range(walk.rank))
        first = (
            tile * self.tile + beside * walk.width - misalignment(walk, slower, self.skews, zero)
        )
        part = found.get("part", zero)
        stores = None
        if key.phase is not None:
            stores = part.equals(0) if key.last else filled(I1, 1, 0)
        if self.stack:
            rows, depth = self.stack
            top = slower[-1] * depth + member * walk.copies
            row = Row(walk, (*slower[:-1], top, first), end, zero, part, zero, stores)
            if walk.patched and setting().cuda:
                return Tile(row.guarded(top < rows), self.tile, ())
            if walk.patched:
                return Patch(row, least(rows - top, depth), self.turned)
            opens = step.equals(self.begin)
            turns = opens | sum((found[each] for each in key.digits[: key.lasting]), zero).equals(0)
            stale = opens if key.phase is None else turns, turns
            return Stack(row, least(rows - top, depth), rows, self.tables, self.panels, stale)

        stores = both(stores, member.equals(0) if key.sharing > 1 else None)
        row = Row(walk, (*slower, first), end, zero, part, member, stores)
        return Tile(row, least(end - first, self.tile), self.turned)


def _steps(begin: Vector, stop: Vector, stride: int) -> tuple[Vector, Vector, int | None]:
    """A CUDA thread takes one step of each of the outer loops."""
    return (begin.like(0), begin.like(1), None) if setting().cuda else (begin, stop, stride)
