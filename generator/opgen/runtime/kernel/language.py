"""The names that generated kernels import. Each pointwise primitive is one too, under its name."""

import operator
from collections.abc import Callable
from functools import cache, partial, reduce, wraps
from typing import Any

from llvmlite import ir
from numba.core import types

from opgen.core.dtypes import DType
from opgen.core.primitives import PRIMITIVES
from opgen.runtime.arguments import FAULT_BIAS, FAULT_VALUE_BITS
from opgen.runtime.kernel import folds, reductions, scans, scatters
from opgen.runtime.kernel.arguments import pointer
from opgen.runtime.kernel.bridge import Staged, overload, primitive
from opgen.runtime.kernel.bundles import each
from opgen.runtime.kernel.frame import Frame
from opgen.runtime.kernel.optional import Absent
from opgen.runtime.kernel.positions import Position, Row
from opgen.runtime.kernel.reductions import Running, Slot
from opgen.runtime.kernel.sweeps import Loop, Sweep
from opgen.runtime.kernel.tiles import Tiles
from opgen.runtime.kernel.views import View, lanes_of
from opgen.runtime.lanes import convert
from opgen.runtime.lanes.context import builder
from opgen.runtime.lanes.control import any_lane, patched
from opgen.runtime.lanes.pointwise import apply
from opgen.runtime.lanes.value import Lanes, broadcast, from_vectors, widen
from opgen.runtime.lanes.vector import I1, I64, Vector, select


def _for_each_row(function: Callable[..., Any]) -> Callable[..., Any]:
    """A primitive that the blocked form applies to each of the rows that it takes together."""
    return primitive(wraps(function)(lambda *arguments: each(function, *arguments)))


@primitive
def tiles(frame: Frame) -> Tiles:
    """The tiles of the outer loop that are this block's. A tile is a loop over its rows."""
    return Tiles.of(frame)


@primitive
def sweep(loop: Loop, row: Row, phase: Lanes) -> Sweep:
    """One pass along an inner loop, which needs the reductions of the phases before its own."""
    return loop.sweep(row, phase.vectors[0])


@primitive
def has(stored: object) -> ir.Value:
    """Whether tiling chose to store a value that can also be computed again. A constant."""
    return I1(int(not isinstance(stored, Absent)))


def _starter(fold: folds.Fold) -> Callable[[Slot, Row], Running]:
    return _for_each_row(lambda slot, row: Running.start(fold, slot, row))


running_sum = _starter(folds.SUM)
running_prod = _starter(folds.PROD)
running_max = _starter(folds.MAX)
running_min = _starter(folds.MIN)
running_argmax = _starter(folds.ARGMAX)
running_argmin = _starter(folds.ARGMIN)


@_for_each_row
def result(running: Running) -> Lanes:
    return running.result()


accumulate = primitive(reductions.accumulate)
advance = primitive(scans.advance)
scatter = primitive(scatters.scatter)


def _of_nothing(fold: folds.Fold) -> Callable[[DType], Lanes]:
    return primitive(lambda dtype: fold.identity(dtype)[0])


sum_of_nothing = _of_nothing(folds.SUM)
max_of_nothing = _of_nothing(folds.MAX)
min_of_nothing = _of_nothing(folds.MIN)


@primitive
def padded(view: View, fill: Lanes, *at: Any) -> Any:
    """`view[at]`, with `fill` for what is outside the tensor."""
    return view.load(*at, fill=fill)


@_for_each_row
def outside(position: Lanes, size: Lanes, number: Lanes) -> Lanes:
    """0 for a position inside the dimension, and otherwise a fault that names both."""

    def fault() -> Vector:
        clamped = apply("minimum", apply("maximum", position, -FAULT_BIAS), FAULT_BIAS - 1)
        return ((number << FAULT_VALUE_BITS) + FAULT_BIAS + clamped).vectors[0]

    (wide,) = widen(position, DType.i64).vectors
    inside = wide.below(size.vectors[0].broadcast(wide.count))
    return from_vectors(DType.i64, [patched(wide.like(0), ~inside, fault)])


@_for_each_row
def report(frame: Frame, fault: Lanes, row: Row, inner: Position | None = None) -> None:
    """Raises the fault word to the greatest fault in a live lane."""
    along, _ = lanes_of(row, inner, row.stores if inner is None else None)
    faults = broadcast(fault, along.walk.lanes).vectors[0]
    faulted = along.live() & (faults > 0)
    with builder().if_then(any_lane(faulted).value, likely=False):
        worst = reduce(lambda a, b: select(a > b, a, b), select(faulted, faults, 0).split(1))
        word = pointer(frame.cell(frame.key.workspace + 1), I64)
        builder().atomic_rmw("max", word, worst.value, "monotonic")


@_for_each_row
def cast(value: Lanes, dtype: DType) -> Lanes:
    return convert.cast(value, dtype)


@_for_each_row
def conform(value: Lanes, dtype: DType) -> Lanes:
    """Widens to the dtype's kind and wraps an integer, but does not round."""
    return convert.cast(value, dtype, rounds=False)


def _subscripts(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


overload(operator.getitem, lambda view, at: view.load(*_subscripts(at)), (Staged, types.Any))
overload(
    operator.setitem,
    lambda view, at, value: each(view.store, value, *_subscripts(at)),
    (Staged, types.Any, types.Any),
)

_UNARY: dict[str, Callable[..., Any]] = {"-": operator.neg, "~": operator.invert}
_BINARY = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod, "**": operator.pow,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": operator.lshift, ">>": operator.rshift,
    "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_LITERALS = (types.Number, types.Boolean)
_PAIRS = [(Staged, Staged), *((Staged, t) for t in _LITERALS), *((t, Staged) for t in _LITERALS)]

for _name, _primitive in PRIMITIVES.items():
    if _primitive.symbol and _primitive.arity == 1:
        overload(_UNARY[_primitive.symbol], partial(each, apply, _name), (Staged,))
    elif _primitive.symbol:
        overload(_BINARY[_primitive.symbol], partial(each, apply, _name), *_PAIRS)


@cache
def __getattr__(name: str) -> Callable[..., Lanes]:
    if name not in PRIMITIVES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _for_each_row(lambda *arguments: apply(name, *arguments))
