"""Copies of what a tile of the blocked form reads many times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgen.core.dtypes import DType, promote
from opgen.runtime.cuda import threads
from opgen.runtime.kernel.arguments import Arguments, pointer
from opgen.runtime.kernel.bundles import Bundle, first
from opgen.runtime.kernel.counting import least
from opgen.runtime.kernel.flow import Variable, parts_of
from opgen.runtime.kernel.offsets import Linear
from opgen.runtime.kernel.positions import Position, Row, Slotted
from opgen.runtime.kernel.sweeps import Loop, Sweep
from opgen.runtime.kernel.turning import turn
from opgen.runtime.kernel.views import View
from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.control import loop
from opgen.runtime.lanes.value import Lanes, broadcast, element_type, from_vectors
from opgen.runtime.lanes.vector import Vector, join, select, shaped
from opgen.runtime.tiling.cuda import PANEL_STEPS
from opgen.runtime.tiling.key import OUTER, Access, Panel

_PITCH = PANEL_STEPS + 1
"""One spare entry for each step keeps the threads that load a shared panel in different banks."""


@dataclass(frozen=True, eq=False)
class PackedPanel:
    """On the CPU: a vector for each step of the sweep, packed once for all the rows of a tile."""

    view: View
    inner: Loop
    packed: Variable

    @classmethod
    def of(cls, arguments: Arguments, name: str, access: Access) -> "PackedPanel":
        key, size = arguments.key, arguments.word(f"{name}.panel.size")
        start = arguments.scratch(name)
        dtype, lanes = promote(key.work, access.dtype), key.walk(OUTER).lanes
        vector = shaped(element_type(dtype), lanes)
        parts = tuple(pointer(start + (size >> 1) * at, vector) for at in range(parts_of(dtype)))
        inner = Loop.of(arguments, str(access.loop))
        return cls(View.of(arguments, name, access), inner, Variable(dtype, lanes, parts))

    def pack(self, row: Row) -> None:
        sweep = self.inner.own(row)
        if self.view.access.panel is Panel.TURNED_LANES:
            self._turn(row, sweep)
        else:
            _each_step(sweep, lambda at: self.packed.at(at.slot).set(self.view.load(row, at)))

    def load(self, rows: Bundle, position: Slotted) -> Lanes:
        return self.packed.at(position.slot).get()

    def _turn(self, row: Row, sweep: Sweep) -> None:
        """Transposes each stretch of adjacent elements."""

        def stretch(step: Vector) -> Sequence[Vector]:
            at, left = sweep.at(step), sweep.stop - step
            count = left if self.view.access.flat else least(at.end - at.first, left)
            place = self.view.place((row, at), storing=False)
            (start,) = self.packed.at(step - sweep.begin).pointers
            target = builder().bitcast(start, place.origin.type)
            lanes = least(row.end - row.first, row.walk.lanes)
            pitch = step.like(row.walk.lanes)
            # Masked lanes get copies: what was there before could be subnormal, and so slow.
            turn(place.pointer(), place.stride, lanes, count, target, pitch, fills=True)
            return [step + count]

        loop(lambda step: step < sweep.stop, stretch, sweep.begin)


@dataclass(frozen=True, eq=False)
class Table:
    """On the CPU: a view's offset at each step of the sweep, which would take divisions to find."""

    offsets: Linear
    inner: Loop

    @classmethod
    def of(cls, arguments: Arguments, name: str, access: Access) -> "Table":
        return cls(Linear.of(arguments, name, access), Loop.of(arguments, str(access.loop)))

    def fill(self, row: Row) -> None:
        _each_step(self.inner.own(row), self.offsets.tabulate)


def _each_step(sweep: Sweep, do: Callable[[Slotted], None]) -> None:
    def one(step: Vector) -> Sequence[Vector]:
        position = sweep.at(step)
        assert isinstance(position, Slotted)
        do(position)
        return [step + 1]

    loop(lambda step: step < sweep.stop, one, sweep.begin)


@dataclass(frozen=True, eq=False)
class SharedPanel:
    """On CUDA: the next few steps in shared memory, each loaded by one of its users."""

    name: str
    view: View

    def fetch(self, rows: Bundle, sweep: Sweep, step: Vector) -> Vector:
        """This thread's share of the steps that start here. Those past the end repeat this one."""
        row: Row = first(rows)
        ahead = step + self._seat()[1].to(step.element)
        later = sweep.at(select(ahead < sweep.stop, ahead, step))
        if self.view.access.panel is Panel.LANES:
            return broadcast(self.view.load(row, later), row.walk.lanes).vectors[0]
        # These threads load for others too, whose lanes may be live where theirs are not.
        whole = (_from_first_lane(each) for each in rows.members)
        return join([self.view.load(each, later).vectors[0] for each in whole])

    def put(self, values: Vector) -> None:
        mine, turn = self._seat()
        self._shelf(values.count).put(turn * _PITCH + mine, values)

    def load(self, rows: Bundle, position: Position) -> Any:
        by_lanes, (mine, _) = self.view.access.panel is Panel.LANES, self._seat()
        shelf = self._shelf(first(rows).walk.lanes if by_lanes else len(rows.members))
        values = shelf.get((position.step & (PANEL_STEPS - 1)).to(mine.element) * _PITCH + mine)
        if by_lanes:
            return from_vectors(self._dtype, [values])
        return Bundle(tuple(from_vectors(self._dtype, [each]) for each in values.split(1)))

    @property
    def _dtype(self) -> DType:
        return promote(setting().work, self.view.access.dtype)

    def _seat(self) -> tuple[Vector, Vector]:
        """Which entry of a step this thread uses, and of which step it loads that entry."""
        _, beside, across = threads.thread(PANEL_STEPS, PANEL_STEPS)
        return (beside, across) if self.view.access.panel is Panel.LANES else (across, beside)

    def _shelf(self, count: int) -> threads.Shelf:
        name = f"panel_{self.name.encode().hex()}"  # PTX takes few of the names that a spec can.
        return threads.Shelf(element_type(self._dtype), count, PANEL_STEPS * _PITCH, name)


@dataclass(frozen=True, eq=False)
class PanelLoop:
    """An inner loop with shared panels."""

    inner: Loop
    panels: tuple[SharedPanel, ...]

    def sweep(self, rows: Bundle, phase: Vector) -> "PanelSweep":
        return PanelSweep(self.inner.sweep(rows, phase), rows, self.panels)


@dataclass(frozen=True, eq=False)
class PanelSweep:
    """Refills all the panels together, so that their loads overlap and share two barriers."""

    sweep: Sweep
    rows: Bundle
    panels: tuple[SharedPanel, ...]

    def bounds(self) -> tuple[Vector, Vector, int | None]:
        return self.sweep.bounds()

    def at(self, step: Vector) -> Position:
        due = (step & (PANEL_STEPS - 1)).equals(0) & (step < self.sweep.stop)
        with builder().if_then(due.value, likely=False):
            fetched = [panel.fetch(self.rows, self.sweep, step) for panel in self.panels]
            threads.barrier()
            for panel, values in zip(self.panels, fetched, strict=True):
                panel.put(values)
            threads.barrier()
        return self.sweep.at(step)


def _from_first_lane(row: Row) -> Row:
    return replace(row, coordinates=(*row.coordinates[:-1], row.first.like(0)))
