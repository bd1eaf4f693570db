"""Reductions and scans in progress, from a thread's lanes to its team and its row's other parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import gcd

from opgen.core.dtypes import DType
from opgen.runtime.cuda.threads import across_team
from opgen.runtime.kernel.arguments import Arguments
from opgen.runtime.kernel.bundles import Bundle, each, first
from opgen.runtime.kernel.flow import Variable, either
from opgen.runtime.kernel.folds import Fold, State, choose, two_sum
from opgen.runtime.kernel.positions import Position, Row
from opgen.runtime.kernel.sweeps import Loop
from opgen.runtime.kernel.views import View
from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.control import loop
from opgen.runtime.lanes.value import Lanes, broadcast, from_vectors, split
from opgen.runtime.lanes.vector import Vector
from opgen.runtime.tiling import key as keys
from opgen.runtime.tiling.cuda import ACCUMULATORS
from opgen.runtime.tiling.key import OUTER, PARTS, Access, Form, Key, Walk, flush_steps
from opgen.runtime.tiling.problem import carried_name


@dataclass(frozen=True, eq=False)
class Slot:
    """What the frame knows of one reduction or scan."""

    key: Key
    state: keys.State
    partials: tuple[View, ...]
    """In a split kernel, where each part leaves each member of its state."""
    parts: Loop | None
    carried: tuple[View, Vector] | None
    """Where the strips keep the result so far, and whether an earlier one has left one."""

    @classmethod
    def of(cls, arguments: Arguments, name: str, state: keys.State) -> "Slot":
        key = arguments.key
        found = ((n, key.named.get(n)) for n in (f"{name}.0", f"{name}.1"))
        partials = tuple(View.of(arguments, n, a) for n, a in found if isinstance(a, Access))
        carried = None
        if isinstance(access := key.named.get(carried_name(name)), Access):
            resumes = arguments.word("resumes").differs(0)
            carried = View.of(arguments, carried_name(name), access), resumes
        return cls(key, state, partials, Loop.of(arguments, PARTS) if partials else None, carried)


@dataclass(frozen=True, eq=False)
class Running:
    fold: Fold
    slot: Slot
    row: Row
    state: tuple[Variable, ...]
    flushed: Variable | None
    """Most of a long sum. `state` has the latest terms, and what rounding has left out of this."""

    @classmethod
    def start(cls, fold: Fold, slot: Slot, row: Row, walk: Walk | None = None) -> "Running":
        walk = walk or slot.key.walk(slot.state.loop)
        chains = gcd(walk.lanes, ACCUMULATORS) if setting().cuda else walk.lanes
        chains = 1 if slot.state.scans else chains
        count, identity = chains * row.walk.lanes, fold.identity(slot.state.dtype)
        state = tuple(Variable.holding(member, count) for member in identity)
        long = walk.long and fold.drifts(slot.state.dtype)
        return cls(fold, slot, row, state, Variable.holding(identity[0], count) if long else None)

    def take_in(self, position: Position, operands: State) -> None:
        """Folds in the live lanes. The others leave the state as it is."""
        count = self.state[0].count
        lanes = max(position.walk.lanes, count)
        pieces = list(zip(*(split(broadcast(x, lanes), count) for x in operands), strict=True))
        # The lanes of an even walk's group are live together, so one choice serves them all.
        alike = max(position.walk.width // count, 1) if position.walk.even else 1
        in_order = self.slot.key.walk(self.slot.state.loop).rank == 1
        combine = (self.fold.extend if in_order else None) or self.fold.combine

        def fold(mask: Vector | None) -> None:
            state = self.get()
            for at in range(0, len(pieces), alike):
                folded = reduce(combine, pieces[at : at + alike], state)
                if mask is not None:
                    live = mask.broadcast(lanes).split(count)[at]
                    folded = choose(from_vectors(DType.bool, [live]), folded, state)
                state = folded
            self.set(state)

        if position.walk.span == 1:
            fold(None)
        elif setting().cuda:
            fold(position.live())
        else:
            either(position.all_live(), lambda: fold(None), lambda: fold(position.live()))

    def is_due(self, position: Position) -> Vector:
        """Whether a long sum is flushed after this step."""
        pieces = max(position.walk.lanes // self.state[0].count, 1)
        period = max(flush_steps(self.slot.key.form) // pieces, 2)
        return (position.step & (period - 1)).equals(period - 1)

    def result(self) -> Lanes:
        """In a split kernel, it means nothing until the phase after the reduction's own."""
        slot = self.slot
        phase = slot.key.phase
        if phase is not None and phase < slot.state.phase:
            state = self._per_row(self.get())
        elif phase is not None and phase > slot.state.phase:
            state = self._of_parts()
        else:
            state = self._of_team()
            self._leave(state)
        return (
            self._carry(state[-1], *slot.carried) if slot.carried and slot.key.last else state[-1]
        )

    def get(self) -> State:
        return tuple(variable.get() for variable in self.state)

    def set(self, state: State) -> None:
        for variable, value in zip(self.state, state, strict=True):
            variable.set(value)

    def flush(self, flushed: Variable) -> None:
        total, error = two_sum(flushed.get(), self.state[0].get())
        flushed.set(total)
        self.set((error,))

    def _per_row(self, state: State) -> State:
        """Folds the lanes together if they all belong to one row."""
        return self.fold.across(state) if self.slot.key.form is Form.ROWS else state

    def _of_team(self) -> State:
        state = self.get()
        if self.flushed is not None:
            state = (self.flushed.get() + state[0],)
        state, key = self._per_row(state), self.slot.key
        if key.sharing == 1:
            return state
        identity = self.fold.identity(self.slot.state.dtype)
        shape = key.walk(OUTER).threads, key.sharing, key.threads
        return across_team(state, self.fold.combine, identity, *shape)

    def _carry(self, own: Lanes, view: View, resumes: Vector) -> Lanes:
        """With what the earlier strips found. Only the thread that stores the row gets that."""
        row = self.row
        total = Variable.holding(own, row.walk.lanes)
        with builder().if_then((resumes if row.stores is None else resumes & row.stores).value):
            total.set(self.fold.combine((view.load(row),), (own,))[0])
        view.store(total.get(), row)
        return total.get()

    def _leave(self, state: State) -> None:
        """Stores this part's result, if there are other parts."""
        row, parts = self.row, self.slot.parts
        if parts is not None:
            position = Position(parts.walk, (row.part,), parts.end, row.part)
            leads = row.member.equals(0) if setting().cuda else None
            for view, value in zip(self.slot.partials, state, strict=True):
                view.store(value, row, position.guarded(leads))

    def _of_parts(self) -> State:
        slot, row, parts = self.slot, self.row, self.slot.parts
        assert parts is not None
        running = Running.start(self.fold, slot, row, parts.walk)
        sweep = parts.whole(row)

        def fold_in(step: Vector) -> Sequence[Vector]:
            position = sweep.at(step)
            accumulate(running, position, *(view.load(row, position) for view in slot.partials))
            return [step + 1]

        loop(lambda step: step < sweep.stop, fold_in, sweep.begin)
        return running._of_team()


def accumulate(running: Running | Bundle, position: Position, *operands: Lanes) -> None:
    """Folds in a value. A sum also takes two factors, and `argmax` a value and its position."""
    each(lambda one, *values: one.take_in(position, values), running, *operands)
    # One branch for all the rows of a bundle: with one each, their sums would leave the registers.
    if first(running).flushed is not None:
        with builder().if_then(first(running).is_due(position).value, likely=False):
            each(lambda one: one.flush(one.flushed), running)
