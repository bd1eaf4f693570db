"""Computes a call's cells again for other number attributes, without binding it again."""

from collections.abc import Callable, Sequence
from operator import is_
from typing import Any, NamedTuple

from opgen.core.errors import DTypeError
from opgen.runtime.binding.call import Call
from opgen.runtime.picking import picker
from opgen.runtime.scalars import Scalar


class _Step(NamedTuple):
    slot: int
    function: Callable[..., Any]
    pick_operands: Callable[[Sequence[Any]], Any]


class Replay:
    """The arithmetic of one run of `derive`, which has no branch, as steps on a list of values."""

    def __init__(self, call: Call) -> None:
        self._attributes = tuple(call.attributes)
        self._values: list[Any] = list(call.attributes)
        self._slots: dict[int, int] = {}
        self._steps: list[tuple[_Step, set[int]]] = []
        """Each with the slots that it reads."""
        self._needed: dict[tuple[bool, ...], list[_Step]] = {}
        cells = call.cells()
        self._pick_cells = picker(list(map(self._slot, cells)))
        self._pick_decisions = picker(list(map(self._slot, call.decisions)))
        self._decisions = self._pick_decisions(self._values)

    def cells(self, attributes: Sequence[object]) -> tuple[Any, ...] | None:
        """None if the numbers fail a check or change what tiling sees.

        The attributes differ from the call's only in the values of numbers, and not in their types.
        """
        same = tuple(map(is_, attributes, self._attributes))
        values = self._values.copy()
        values[: len(same)] = attributes
        try:
            for slot, function, pick_operands in self._needed.get(same) or self._affected(same):
                values[slot] = function(*pick_operands(values))
        except DTypeError:
            return None
        return self._pick_cells(values) if self._pick_decisions(values) == self._decisions else None

    def _affected(self, same: tuple[bool, ...]) -> list[_Step]:
        changed, steps = {at for at, is_same in enumerate(same) if not is_same}, []
        for step, reads in self._steps:
            if reads & changed:
                changed.add(step.slot)
                steps.append(step)
        self._needed[same] = steps
        return steps

    def _slot(self, root: Scalar) -> int:
        """Gives a slot to the scalar, after all that it follows from."""
        slots, pending = self._slots, [root]
        while id(root) not in slots:
            scalar = pending[-1]
            function, operands = scalar.source or (None, ())
            if unseen := [x for x in operands if isinstance(x, Scalar) and id(x) not in slots]:
                pending.append(unseen[0])
                continue
            slot = slots[id(pending.pop())] = len(self._values)
            self._values.append(scalar.value)
            if function:
                reads = [x if isinstance(x, int) else slots[id(x)] for x in operands]
                self._steps.append((_Step(slot, function, picker(reads)), set(reads)))
        return slots[id(root)]
