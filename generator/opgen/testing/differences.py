"""Compares a gradient's graph with differences of its op's, both interpreted in f64."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgen.core import arithmetic
from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, Kind, promote
from opgen.ir.interpreter import Interpreter
from opgen.ir.marks import Inlined
from opgen.ir.named import Named
from opgen.ir.nodes import Apply, Cast, Input, Node
from opgen.ir.op import Op
from opgen.ir.walk import postorder
from opgen.testing import tolerance
from opgen.testing.convention import bind

_STEPS = (3e-7, 1e-6)
_JITTER = 1e-3
"""Moves the data off the ties that a narrow dtype makes common."""
_PROBES = 4
"""Elements of each input."""


@dataclass(frozen=True)
class Slope:
    """Of the loss, in a direction that moves one element of an input, or all."""

    input: str
    place: str
    derived: float
    measured: float
    doubt: float

    @property
    def wrong(self) -> bool:
        return abs(self.derived - self.measured) > self.doubt

    def __str__(self) -> str:
        return (
            f"the gradient of {self.input}{self.place} is {self.derived!r}, "
            f"but differences give {self.measured!r} +- {self.doubt:.2g}"
        )


class _Unrounded(Interpreter):
    """A gradient takes a cast to a real for the identity, and not for a staircase."""

    def pointwise(self, node: Apply | Cast, arguments: list[Array]) -> Array:
        if isinstance(node, Cast) and node.rounds and self.dtype(node.dtype).kind >= Kind.REAL:
            return arithmetic.cast(
                arguments[0], promote(DType.f64, self.dtype(node.dtype)), self.work
            )
        return super().pointwise(node, arguments)


def stated_inputs(op: Op) -> set[str]:
    """Those whose gradient is stated, or passes through an inlined op that states one."""
    calls = (node for node in postorder(op.marked.values()) if isinstance(node, Inlined))
    behind = postorder(argument for call in calls for argument in call.arguments)
    return {*op.gradients, *(node.name for node in behind if isinstance(node, Input))}


class Differences:
    """`arguments` are the gradient's. Making one raises IndexError if the op does."""

    def __init__(self, op: Op, gradient: Op, arguments: Mapping[str, Any]) -> None:
        self._op, self._gradient, self._call = op, gradient, bind(gradient, arguments)
        self._rng = np.random.default_rng(0)
        self._inputs = {name: self._jittered(each) for name, each in self._call.inputs.items()}
        self._base = self._interpreter(self._inputs)
        for g in gradient.signature.cotangents:  # An infinite result does not move.
            finite = np.isfinite(self._base.output(op.outputs[str(g.like)], g))
            self._inputs[g.name] = np.where(finite, self._inputs[g.name], 0)
        self._terms = self._loss_terms(self._base)
        self._detached: dict[Node, Named] = {
            node: value
            for node, value in self._base.values.items()
            if isinstance(node, Apply) and node.primitive.name == "detach"
        }

    def slopes(self, skipped: Collection[str]) -> Iterator[Slope]:
        """Along each input but those named, where the op is finite and smooth."""
        for y in self._gradient.signature.outputs:
            name = str(y.like)
            if name in skipped or y.name not in self._call.origins:
                continue
            derived = self._base.output(self._gradient.outputs[y.name], y)
            for place, direction in self._directions(name, derived):
                slope = (np.where(direction != 0, derived, 0) * direction.conj()).real.sum()
                near, far = (self._measured(name, direction, step) for step in _STEPS)
                # Jumps on both sides can pass for a slope, but not for the same one at both steps.
                if near and far and abs(near[0] - far[0]) <= near[1] + far[1]:
                    yield Slope(name, place, float(slope), *far)

    def _jittered(self, values: Array) -> Array:
        if DType(values.dtype.name).kind < Kind.REAL:
            return values
        wide = values.astype(promote(DType.f64, DType(values.dtype.name)).numpy)
        return np.asarray(wide * (1 - _JITTER * self._rng.random(values.shape)))

    def _interpreter(self, inputs: Mapping[str, Array]) -> Interpreter:
        call = self._call
        return _Unrounded(call.sizes, inputs, call.attributes, call.dtypes, DType.f64)

    def _loss_terms(self, interpreter: Interpreter) -> Array:
        """Each element of each result, times its cotangent."""
        with np.errstate(all="ignore"):
            terms = [
                interpreter.output(self._op.outputs[str(g.like)], g) * self._inputs[g.name].conj()
                for g in self._gradient.signature.cotangents
                if self._call.dtype(g.dtype).kind >= Kind.REAL
            ]
        return np.concatenate([[], *(np.real(each).ravel() for each in terms)])

    def _directions(self, name: str, derived: Array) -> Iterator[tuple[str, Array]]:
        """All the elements at once, and then a few alone, in case the others are near a kink."""
        finite, shape = np.isfinite(derived), derived.shape
        spread = self._rng.uniform(-1, 1, shape)
        if np.iscomplexobj(self._inputs[name]):
            spread = spread + 1j * self._rng.uniform(-1, 1, shape)
        if finite.any():
            yield "[...]", np.where(finite, spread, 0)
        for pool in (np.argwhere(finite), np.argwhere(finite & (derived != 0))):
            for place in self._rng.permutation(pool)[: _PROBES // 2].tolist():
                alone = np.zeros(shape, spread.dtype)
                alone[*place] = np.sign(spread[*place])
                yield str(place), alone

    def _measured(self, name: str, direction: Array, step: float) -> tuple[float, float] | None:
        """The slope and its doubt. None at a kink or a jump, where the two sides disagree."""
        try:
            above, below = (self._moved(name, side * step * direction) for side in (1, -1))
        except IndexError:
            return None
        finite = np.isfinite(self._terms)
        above, middle, below = (each[finite] for each in (above, self._terms, below))
        with np.errstate(all="ignore"):
            size = np.abs(above - below).sum() / (2 * step)
            bend = np.abs(above - 2 * middle + below).sum() / step
        noise = tolerance.DIFFERENCE_NOISE * np.abs(middle).max(initial=1) / step
        if not (np.isfinite(size) and bend <= tolerance.KINK * size + noise):
            return None
        doubt = bend + tolerance.DIFFERENCE_SLACK * size + noise
        return float((above - below).sum() / (2 * step)), float(doubt)

    def _moved(self, name: str, change: Array) -> Array:
        interpreter = self._interpreter({**self._inputs, name: self._inputs[name] + change})
        interpreter.values |= self._detached
        return self._loss_terms(interpreter)
