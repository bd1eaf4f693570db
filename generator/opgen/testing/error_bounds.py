"""A running error bound: how far a correct kernel may be from each value computed in f64.

A bound of 0 asks for the very value. An infinite bound means that rounding decides the result, as
it does where a comparison could go either way or the working precision could overflow.
"""

from functools import reduce

import numpy as np

from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, Kind, promote
from opgen.core.primitives import Result
from opgen.core.signature import Number
from opgen.core.terms import resolve
from opgen.ir.interpreter import Interpreter
from opgen.ir.named import Named, ordered, recur
from opgen.ir.nodes import Apply, Cast, Fold, Index, Input, Node, Read, Reduce, Scan, Scatter
from opgen.ir.walk import postorder
from opgen.testing import tolerance

Folding = Reduce | Scan | Scatter

_EXTREMES = ("minimum", "maximum")
_CORRECTLY_ROUNDED = ("add", "subtract", "multiply", "divide")
_CLOSED_ON_WHOLES = ("add", "subtract", "multiply", "floor_divide", "remainder")


def distance(a: Array, b: Array) -> Array:
    """`abs(a - b)`, where NaN is at no distance from NaN and infinitely far from all else."""
    if "c" in (a.dtype.kind, b.dtype.kind):
        return np.asarray(np.hypot(distance(a.real, b.real), distance(a.imag, b.imag)))
    with np.errstate(invalid="ignore", over="ignore"):
        gap = np.abs(np.subtract(a, b, dtype=np.float64))
    same = (a == b) | ((a != a) & (b != b))
    return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))


class ErrorBounds:
    """`exact` evaluates in f64 what the kernel evaluates in the precision `work`."""

    def __init__(self, exact: Interpreter, work: DType) -> None:
        self.exact, self.work = exact, work
        self._bounds: dict[Node, Named] = {}
        self._unsigned: set[Node] = set()

    def of(self, root: Node) -> Named:
        self.exact.value(root)
        with np.errstate(all="ignore"):
            for node in postorder([root]):
                if node not in self._bounds:
                    self._visit(node)
        return self._bounds[root]

    def fixes_zero_sign(self, node: Node) -> bool:
        """False where the sign of a zero depends on an order that the language leaves open."""
        return node not in self._unsigned

    def as_term(self, value: Array, count: int, dtype: DType) -> Array:
        """Each element's share of the rounding in a sum of `count` of them."""
        return _rounding(promote(self.work, dtype), tolerance.of_tree(count), _size(value))

    def _visit(self, node: Node) -> None:
        value, held = self.exact.values[node], self._type(node)
        bound = np.broadcast_to(self._bound(node), value.array.shape)
        if held.kind >= Kind.REAL:
            if self._stays_whole(node):
                bound = np.where(bound < tolerance.WHOLE, 0.0, bound)
            finite = np.isfinite(value.array)
            overflows = finite & (_size(value.array) + bound > np.finfo(held.numpy).max)
            bound = np.where(overflows | np.isnan(bound), np.inf, bound)
        self._bounds[node] = Named(value.dims, bound)
        open_order = isinstance(node, Folding) or (
            isinstance(node, Apply) and (node.primitive.name in _EXTREMES or self._on_complex(node))
        )
        if open_order or not self._unsigned.isdisjoint(node.children):
            self._unsigned.add(node)

    def _stays_whole(self, node: Node) -> bool:
        """Whether it only adds, multiplies or floor-divides whole numbers that have no error."""

        def is_whole(child: Node) -> bool:
            value = self.exact.values[child].array
            fraction = value.dtype.kind in "fc" and (np.abs(value - np.round(value)) > 0).any()
            return not (fraction or self._bounds[child].array.any())

        closed = isinstance(node, Apply) and node.primitive.name in _CLOSED_ON_WHOLES
        return (closed or isinstance(node, Folding)) and all(map(is_whole, node.children))

    def _bound(self, node: Node) -> Array:
        if node.uniform or isinstance(node, Input | Index):
            return _lost(self.exact.values[node].array, self._type(node))
        match node:
            case Apply():
                return self._apply(node)
            case Cast():
                (error,) = self._errors(node, self._type(node))
                return self._swing(node, [error])
            case Read():
                outside = reduce(np.logical_or, self.exact.outside(node).values())
                fallback = self._error(node, node.fallback) if node.fallback else 0.0
                bound = np.where(
                    outside, fallback, self.exact.gather(node, self._bounds[node.value])
                )
                astray = sum(self._error(node, position) for position in node.positions) > 0
                converted = _lost(self.exact.values[node].array, self._type(node))
                return np.where(astray, np.inf, np.maximum(bound, converted))
            case Scan() if node.decay:
                return self._recurrence(node, node.decay)
            case Reduce() if node.fold in (Fold.ARGMAX, Fold.ARGMIN):
                return self._position(node)
            case Reduce() | Scan() | Scatter():
                return self._folded(node)
        raise TypeError(f"{node!r} has no error bound")

    def _type(self, node: Node) -> DType:
        return resolve(node.type, self.exact.dtypes, self.work)

    def _on_complex(self, node: Node) -> bool:
        return any(self._type(child).kind is Kind.COMPLEX for child in node.children)

    def _rounding(self, node: Node, allowance: float | Array, size: Array) -> Array:
        return _rounding(self._type(node), allowance, size)

    def _error(self, node: Node, child: Node) -> Array:
        return self.exact.space.spread(self._bounds[child], ordered(node.dims))

    def _errors(self, node: Node, met: DType) -> list[Array]:
        """Of the operands, once the integers among them have been converted to `met`."""
        return [
            self._error(node, child) + _lost(self.exact.operand(node, child), met)
            if self._type(child).kind is Kind.INT and met.kind >= Kind.REAL
            else self._error(node, child)
            for child in node.children
        ]

    def _apply(self, node: Apply) -> Array:
        primitive, result = node.primitive, self.exact.values[node].array
        values = [self.exact.operand(node, child) for child in node.children]
        met = primitive.operand_type([self._type(child) for child in node.children], self.work)
        errors = self._errors(node, met)
        if primitive.conditions:
            settled = np.where(values[0], errors[1], errors[2])
            either = np.maximum(errors[1], errors[2]) + distance(values[1], values[2])
            return np.where(errors[0] > 0, either, settled)
        if primitive.name in _EXTREMES:
            return np.asarray(np.maximum(*errors))
        if primitive.result is Result.BOOL and primitive.arity == 2:
            doubt = errors[0] + errors[1]
            close = (doubt > 0) & (distance(*values) <= doubt)
            return np.asarray(close & self._has_rival(node, close), np.float64)
        if met.kind <= Kind.INT:
            return np.where(sum(errors) > 0, np.inf, 0.0)
        allowance: float | Array = tolerance.of_primitive(primitive, met.kind is Kind.COMPLEX)
        bound = self._swing(node, errors)
        if primitive.name in _CORRECTLY_ROUNDED and met.kind is Kind.REAL:
            # With nothing to round, a position such as `(i + 0.5) * 3 - 0.5` is not in doubt.
            lost = sum(errors) + sum(_lost(each, DType.f32) for each in (*values, result))
            allowance = np.where(lost == 0, 0.0, allowance)
        if primitive.name == "remainder":  # Its extremes are at its jump, and not at the ends.
            divisor = _size(values[1])
            wraps = np.maximum(bound, errors[0]) > divisor / 2
            bound = np.where(wraps, np.maximum(bound, divisor + errors[1]), bound)
        if primitive.name == "multiply":
            bound = bound + errors[0] * errors[1]  # All that there is, where both factors are 0.
        if met.kind is Kind.COMPLEX and allowance and primitive.result is not Result.BOOL:
            # The language does not say what complex arithmetic makes of an infinite or NaN part.
            finite = reduce(np.logical_and, map(np.isfinite, [*values, result]))
            bound = np.where(finite, bound, np.inf)
            if primitive.name == "power":
                allowance = allowance * (1 + _size(values[1] * np.log(values[0] + 0j)))
        return np.asarray(bound + self._rounding(node, allowance, _size(result) + _size(bound)))

    def _has_rival(self, node: Apply, close: Array) -> Array:
        """A value has the same bits as its own `max`, so only a second close one leaves a doubt."""
        match node.children:
            case x, Reduce(fold=Fold.MAX | Fold.MIN) as extreme if extreme.value is x:
                rivals = self.exact.lines(extreme, Named(ordered(node.dims), close)).sum(-1) > 1
                return self.exact.space.spread(
                    Named(ordered(extreme.dims), rivals), ordered(node.dims)
                )
        return np.ones((), np.bool_)

    def _swing(self, node: Apply | Cast, errors: list[Array]) -> Array:
        """How far the result moves when each operand moves by its error."""
        values = [self.exact.operand(node, child) for child in node.children]
        result = self.exact.values[node].array
        total = np.zeros(())
        for i, (child, error) in enumerate(zip(node.children, errors, strict=True)):
            worst = np.where(np.isinf(error), np.inf, 0.0)
            for probe in _probes(values[i], error, child in self._unsigned):
                moved = self.exact.pointwise(node, [*values[:i], probe, *values[i + 1 :]])
                worst = np.maximum(worst, distance(moved, result))
            total = total + worst
        return total

    def _fold(self, node: Folding, fold: np.ufunc, start: Number, terms: Array) -> Array:
        """Folds an array that is shaped as the node's value, in the way that the node does."""
        source = Named(ordered(node.value.dims), terms)
        if isinstance(node, Scatter):
            return self.exact.scatter(node, fold, start, source)
        lines = self.exact.lines(node, source)
        if isinstance(node, Scan):
            return self.exact.from_lines(node, fold.accumulate(lines, -1))
        return np.asarray(fold.reduce(lines, -1, initial=start))

    def _folded(self, node: Folding) -> Array:
        size, error = _size(self.exact.values[node.value].array), self._bounds[node.value].array
        if node.fold is Fold.SUM:
            bound = self._fold(node, np.add, 0, error) + self._sum_rounding(node, size)
        elif node.fold is Fold.PROD:
            bound = self._product(node, size, error)
        else:
            bound = self._fold(node, np.maximum, 0, error)
        if isinstance(node, Scatter):
            astray = self.exact.lines(node, self._bounds[node.position]).any(-1, keepdims=True)
            bound = np.where(self.exact.from_lines(node, np.asarray(astray)), np.inf, bound)
        return np.asarray(bound)

    def _links(self, node: Folding) -> Array:
        """The allowance for folding each result's terms one after another."""
        ones = np.ones(self.exact.values[node.value].array.shape)
        return np.asarray(tolerance.LINK * (self._fold(node, np.add, 0, ones) - 1).clip(0))

    def _sum_rounding(self, node: Folding, size: Array) -> Array:
        total = self._fold(node, np.add, 0, size)
        if isinstance(node, Scatter):
            return self._rounding(node, self._links(node), total)
        count = self.exact.space.count((node.along,) if isinstance(node, Scan) else node.over)
        rounding = self._rounding(node, tolerance.of_tree(count), total)
        if isinstance(node, Reduce):
            return rounding
        passed = np.cumsum(
            _size(self.exact.values[node].array), ordered(node.dims).index(node.along)
        )
        return np.asarray(rounding + self._rounding(node, tolerance.LINK, passed))

    def _product(self, node: Folding, size: Array, error: Array) -> Array:
        held = self._type(node)
        if held.kind < Kind.REAL:
            return np.where(self._fold(node, np.maximum, 0, error) > 0, np.inf, 0.0)
        drift = self._fold(node, np.add, 0, np.where(error > 0, error / size, 0.0))
        result = _size(self.exact.values[node].array)
        factor = tolerance.COMPLEX_FACTOR if held.kind is Kind.COMPLEX else 1
        rounding = self._rounding(node, factor * self._links(node), result)
        # Some order of the factors overflows, or underflows, if the large or the small ones do.
        logs = np.log(np.where(size > 0, size, 1.0))
        reach = np.maximum(*(self._fold(node, np.add, 0, each.clip(0)) for each in (logs, -logs)))
        unsafe = reach > -np.log(np.finfo(held.numpy).smallest_normal)
        if held.kind is Kind.COMPLEX:
            unsafe = unsafe | ~np.isfinite(self.exact.values[node].array)
        return np.where(unsafe, np.inf, result * np.expm1(drift) + rounding)

    def _recurrence(self, node: Scan, decay: Node) -> Array:
        values, errors = self.exact.values, self._bounds
        a, x, a_error, x_error = (
            np.abs(self.exact.lines(node, each)).astype(np.float64)
            for each in (values[decay], values[node.value], errors[decay], errors[node.value])
        )
        if self._type(node).kind < Kind.REAL:
            doubt = np.maximum.accumulate(a_error + x_error, -1)
            return self.exact.from_lines(node, np.where(doubt > 0, np.inf, 0.0))
        size = recur(a, x)
        before = np.concatenate([np.zeros_like(size[..., :1]), size[..., :-1]], -1)
        factor = tolerance.COMPLEX_FACTOR if self._on_complex(node) else 1
        rounding = self._rounding(node, 2 * factor * tolerance.ARITHMETIC, size)
        regrouped = self._regrouping(node, a, before)
        return self.exact.from_lines(
            node, recur(a + a_error, x_error + a_error * before + rounding + regrouped)
        )

    def _regrouping(self, node: Scan, decays: Array, before: Array) -> Array:
        """What is lost where a product of consecutive decays underflows."""
        tiny = float(np.finfo(self._type(node).numpy).smallest_normal)
        logs = np.cumsum(np.log(np.where(decays > 0, decays, 1.0)), -1)
        least = logs - np.maximum.accumulate(logs, -1).clip(min=0)
        return np.where(least < np.log(tiny), tiny * np.maximum.accumulate(before, -1), 0.0)

    def _position(self, node: Reduce) -> Array:
        """The winner is in doubt if another element is within their two errors of it."""
        values = self.exact.lines(node, self.exact.values[node.value])
        errors = self.exact.lines(node, self._bounds[node.value])
        winner = self.exact.values[node].array[..., None]
        doubt = errors + np.take_along_axis(errors, winner, -1)
        close = (doubt > 0) & (distance(values, np.take_along_axis(values, winner, -1)) <= doubt)
        rivals = close & (np.arange(values.shape[-1]) != winner)
        return np.where(rivals.any(-1), np.inf, 0.0)


def _rounding(held: DType, allowance: float | Array, size: Array) -> Array:
    """The f64 value is rounded too, which counts when the kernel also works in f64."""
    if held.kind < Kind.REAL:
        return np.zeros(())
    info = np.finfo(held.numpy)
    unit = float(info.eps) + np.finfo(np.float64).eps
    rounding = allowance * (unit * size + float(info.smallest_subnormal) * (size > 0))
    # A running total that overflows stays infinite, even if the true one comes back in range.
    return np.where(size > info.max, np.inf, rounding)


def _size(value: Array) -> Array:
    """An infinity or a NaN is either right or wrong, so it adds nothing to a bound."""
    if value.dtype.kind == "c":
        return np.asarray(np.hypot(_size(value.real), _size(value.imag)))
    size = np.abs(value.astype(np.float64))
    return np.where(np.isfinite(size), size, 0.0)


def _lost(value: Array, held: DType) -> Array:
    return distance(value, value.astype(held.numpy))


def _probes(value: Array, error: Array, unsigned: bool) -> list[Array]:
    """The ends of each interval, and 0, where poles and steps tend to be, if it lies within."""
    flipped = [np.where(value == 0, -value, value)] if unsigned and value.dtype.kind == "f" else []
    if not error.any():
        return flipped
    if value.dtype.kind == "b":
        return [value ^ (error > 0)]
    step = np.where(np.isinf(error), 0, error)
    if value.dtype.kind == "i":
        whole = np.ceil(step).astype(np.int64)
        return [value - whole, value + whole]
    steps = [step, -step, *((1j * step, -1j * step) if value.dtype.kind == "c" else ())]
    ends = [np.where(step > 0, value + each, value) for each in steps]
    spans_zero = (step > 0) & (np.abs(value) <= step)
    return [*flipped, *ends, *([np.where(spans_zero, 0, value)] if spans_zero.any() else [])]
