"""Copies of what a tile of the blocked form reads many times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgen.core.dtypes import promote
from opgen.runtime.cuda import threads
from opgen.runtime.kernel.arguments import Arguments, pointer
from opgen.runtime.kernel.bundles import Bundle, first
from opgen.runtime.kernel.flow import Variable, parts_of
from opgen.runtime.kernel.positions import Position, Row
from opgen.runtime.kernel.sweeps import Loop
from opgen.runtime.kernel.views import View
from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.control import loop
from opgen.runtime.lanes.value import Lanes, broadcast, element_type, from_vectors
from opgen.runtime.lanes.vector import Vector, join, select, shaped
from opgen.runtime.tiling.cuda import PANEL_STEPS
from opgen.runtime.tiling.key import OUTER, Access, Panel
from opgen.runtime.tiling.workspace import CACHE_LINE


@dataclass(frozen=True, eq=False)
class PackedPanel:
    """On the CPU: a vector for each step of the sweep, packed once for all the rows of a tile."""

    view: View
    inner: Loop
    packed: Variable

    @classmethod
    def of(cls, arguments: Arguments, name: str, access: Access) -> "PackedPanel":
        key, size = arguments.key, arguments.word(f"{name}.panel.size")
        start = arguments.cell(key.workspace) + arguments.word(f"{name}.panel") + (CACHE_LINE - 1)
        start = (start & -CACHE_LINE) + arguments.block() * size
        dtype, lanes = promote(key.work, access.dtype), key.walk(OUTER).lanes
        vector = shaped(element_type(dtype), lanes)
        parts = tuple(pointer(start + (size >> 1) * at, vector) for at in range(parts_of(dtype)))
        inner = Loop.of(arguments, str(access.loop))
        return cls(View.of(arguments, name, access), inner, Variable(dtype, lanes, parts))

    def pack(self, row: Row) -> None:
        sweep = self.inner.whole(row)

        def copy(step: Vector) -> Sequence[Vector]:
            self.packed.at(step).set(self.view.load(row, sweep.at(step)))
            return [step + 1]

        loop(lambda step: step < sweep.stop, copy, sweep.begin)

    def load(self, rows: Bundle, position: Position) -> Lanes:
        return self.packed.at(position.step).get()


@dataclass(frozen=True, eq=False)
class SharedPanel:
    """On CUDA: the next few steps in shared memory, each loaded by one of its users."""

    view: View
    inner: Loop

    def load(self, rows: Bundle, position: Position) -> Any:
        row: Row = first(rows)
        by_lanes = self.view.access.panel is Panel.LANES
        _, beside, across = threads.thread(PANEL_STEPS, PANEL_STEPS)
        mine, turn = (beside, across) if by_lanes else (across, beside)
        dtype, step = promote(setting().work, self.view.access.dtype), position.step
        count = row.walk.lanes if by_lanes else len(rows.members)
        # One spare entry in each line keeps a line's writers in different banks.
        shelf = threads.Shelf(element_type(dtype), count, PANEL_STEPS * (PANEL_STEPS + 1))
        within = (step & (PANEL_STEPS - 1)).to(mine.element)

        with builder().if_then(within.equals(0).value, likely=False):
            sweep, ahead = self.inner.whole(row), step + turn.to(step.element)
            later = sweep.at(select(ahead < sweep.stop, ahead, step))
            if by_lanes:
                values = broadcast(self.view.load(row, later), count).vectors[0]
            else:
                # These threads load for others too, whose lanes may be live where theirs are not.
                whole = (_from_first_lane(each) for each in rows.members)
                values = join([self.view.load(each, later).vectors[0] for each in whole])
            threads.barrier()
            shelf.put(turn * (PANEL_STEPS + 1) + mine, values)
            threads.barrier()

        values = shelf.get(within * (PANEL_STEPS + 1) + mine)
        if by_lanes:
            return from_vectors(dtype, [values])
        return Bundle(tuple(from_vectors(dtype, [each]) for each in values.split(1)))


def _from_first_lane(row: Row) -> Row:
    return replace(row, coordinates=(*row.coordinates[:-1], row.first.like(0)))
