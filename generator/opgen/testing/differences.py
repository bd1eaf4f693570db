"""Compares a gradient's graph with differences of its op's, both interpreted in f64."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgen.core import arithmetic
from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, Kind, promote
from opgen.ir.interpreter import Interpreter
from opgen.ir.named import Named
from opgen.ir.nodes import Apply, Cast, Node
from opgen.ir.op import Op
from opgen.testing import tolerance
from opgen.testing.convention import bind

_STEP = 1e-6
_JITTER = 1e-3
"""Moves the data off the ties that a narrow dtype makes common."""
_PROBES = 6
"""Elements of each input."""


@dataclass(frozen=True)
class Slope:
    """Of the loss, along the real or the imaginary part of one element of an input."""

    input: str
    place: tuple[int, ...]
    derived: float
    measured: float
    doubt: float

    @property
    def wrong(self) -> bool:
        return abs(self.derived - self.measured) > self.doubt

    def __str__(self) -> str:
        return (
            f"the gradient of {self.input}{list(self.place)} is {self.derived!r}, "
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

    def slopes(self) -> Iterator[Slope]:
        """Where the op is finite and smooth. A stated gradient may be anything, and has none."""
        for y in self._gradient.signature.outputs:
            name = str(y.like)
            if name in self._op.gradients or y.name not in self._call.origins:
                continue
            derived = self._base.output(self._gradient.outputs[y.name], y)
            for place in self._places(derived):
                for unit in (1, 1j)[: 1 + np.iscomplexobj(self._inputs[name])]:
                    slope = float((derived[place] * np.conj(unit)).real)
                    if found := self._measured(name, place, unit * _STEP):
                        yield Slope(name, place, slope, *found)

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

    def _places(self, derived: Array) -> list[tuple[int, ...]]:
        """Some at random, and some among those that get a gradient, which may be few."""
        finite = np.isfinite(derived)
        pools = (np.argwhere(finite), np.argwhere(finite & (derived != 0)))
        chosen = (self._rng.permutation(pool)[: _PROBES // 2].tolist() for pool in pools)
        return list(dict.fromkeys(tuple(place) for each in chosen for place in each))

    def _measured(
        self, name: str, place: tuple[int, ...], step: complex
    ) -> tuple[float, float] | None:
        """The slope and its doubt. None at a kink or a jump, where the two sides disagree."""
        try:
            above, below = (self._moved(name, place, side * step) for side in (1, -1))
        except IndexError:
            return None
        with np.errstate(all="ignore"):
            same = np.isnan(above) & np.isnan(below) | (above == below) & (above == self._terms)
            above, middle, below = (each[~same] for each in (above, self._terms, below))
            size = np.abs(above - below).sum() / (2 * _STEP)
            bend = np.abs(above - 2 * middle + below).sum() / _STEP
        noise = tolerance.DIFFERENCE_NOISE * np.abs(middle).max(initial=1) / _STEP
        if not (np.isfinite(size) and bend <= tolerance.KINK * size + noise):
            return None
        doubt = bend + tolerance.DIFFERENCE_SLACK * size + noise
        return float((above - below).sum() / (2 * _STEP)), float(doubt)

    def _moved(self, name: str, place: tuple[int, ...], step: complex) -> Array:
        moved = self._inputs[name].copy()
        moved[place] += step
        interpreter = self._interpreter({**self._inputs, name: moved})
        interpreter.values |= self._detached
        return self._loss_terms(interpreter)
