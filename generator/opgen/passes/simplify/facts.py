"""What is known of a value in every call: its range, its order, and whether it can raise."""

from collections import Counter
from collections.abc import Callable, Iterable, MutableMapping
from functools import cache
from typing import TypeVar
from weakref import WeakKeyDictionary

from opgen.core.dtypes import DType, Kind, limits
from opgen.core.terms import Promoted, Term, bindings, kinds, resolve
from opgen.ir.nodes import Apply, Cast, Const, Fold, Index, Node, Read, Reduce, Scatter, Size, apply
from opgen.ir.op import Define, Require, Step
from opgen.ir.walk import postorder
from opgen.passes.simplify.intervals import BOOL, I64, Interval, hull, unwrapped
from opgen.passes.simplify.rules import either_order, integer, is_bool, is_whole, parts

LONGEST = 2**48
"""No dimension of a tensor is longer: memory has no more addresses."""

ORDERS = {"less": (0, 1), "less_equal": (0, 0), "greater": (1, 1), "greater_equal": (1, 0)}
"""For each comparison, which operand it says is the lesser, and by at least how much."""

_EXPANSIONS, _DEPTH = 48, 3
"""The effort that one question about order gets."""

_ONE = Const(1)
_Value = TypeVar("_Value")


class Facts:
    def __init__(self, steps: Iterable[Step] = (), tensor_dims: Iterable[str] = ()) -> None:
        self._given: dict[Node, Interval] = {Size(d): Interval(0, LONGEST) for d in tensor_dims}
        self._equal: dict[Node, Node] = {}
        self._factors: list[tuple[Node, Node, Node]] = []
        """Each is a number, and two whose product it is."""
        self._ranges: WeakKeyDictionary[Node, Interval] = WeakKeyDictionary()
        self._raises: WeakKeyDictionary[Node, bool] = WeakKeyDictionary()
        for step in steps:
            if isinstance(step, Define):
                self._equal[Size(step.dim)] = step.size
                self._narrow(Size(step.dim), self.range(step.size))
                self._note_factors(Size(step.dim), step.size)
            elif isinstance(step, Require):
                self._assume(step.condition)

    def may_raise(self, node: Node) -> bool:
        """Whether an IndexError can come with the value."""

        def raises(each: Node) -> bool:
            checks = isinstance(each, Scatter) or (isinstance(each, Read) and not each.fallback)
            own = checks and each.fields["checked"]
            return own or any(self._raises[child] for child in each.children)

        return _memoized(node, self._raises, raises, lambda each: each.children)

    def range(self, node: Node) -> Interval:
        """Of a bool or an integer."""

        def known(each: Node) -> Interval:
            return self._derived(each).narrowed(self._given.get(each, I64))

        return _memoized(node, self._ranges, known, lambda each: filter(is_whole, each.children))

    def never_wraps(self, node: Node) -> bool:
        """Whether a primitive on integers gives what it would in unbounded ones."""
        return self._unwrapped(node) is not None

    def ordered(self, lesser: Node, greater: Node, gap: int = 0) -> bool:
        """Whether `lesser + gap <= greater` in unbounded integers. False if that is not known."""
        if self.range(lesser).high + gap <= self.range(greater).low:
            return True
        return self._never_negative([(greater, 1), (lesser, -1), (_ONE, -gap)], _DEPTH)

    def below(self, node: Node, limit: Node) -> bool:
        """Whether `0 <= node < limit`."""
        return self.ordered(Const(0), node) and self.ordered(node, limit, 1)

    def divides(self, size: Node, dim: str) -> bool:
        """Whether the dimension is a whole number of blocks of this size."""
        return any(
            total is Size(dim)
            and factor in (size, self._equal.get(size))
            and self.range(size).low >= 0
            and self.range(other).low >= 0
            for total, factor, other in self._factors
        )

    def _note_factors(self, a: Node, b: Node) -> None:
        """Given that the two are equal."""
        self._factors += [(a, *pair) for pair in either_order(b, "multiply")]
        match parts(a):
            case "remainder", total, divisor if b is Const(0) and self.range(divisor).low > 0:
                quotient = apply("floor_divide", total, divisor)
                self._factors += [(total, divisor, quotient), (total, quotient, divisor)]

    def _assume(self, condition: Node) -> None:
        def conjuncts(node: Node) -> tuple[Node, ...]:
            return node.children if either_order(node, "bitwise_and") else ()

        for node in postorder([condition], conjuncts):
            self._narrow(node, Interval(1, 1))
            if not all(map(is_whole, node.children)):
                continue
            for a, b in either_order(node, "equal"):
                self._narrow(a, self.range(b))
                self._note_factors(a, b)
            if isinstance(node, Apply) and node.primitive.name in ORDERS:
                at, gap = ORDERS[node.primitive.name]
                lesser, greater = node.arguments[at], node.arguments[1 - at]
                self._narrow(lesser, Interval(I64.low, self.range(greater).high - gap))
                self._narrow(greater, Interval(self.range(lesser).low + gap, I64.high))

    def _narrow(self, node: Node, interval: Interval) -> None:
        self._given[node] = self.range(node).narrowed(interval)
        self._ranges.clear()

    def _derived(self, node: Node) -> Interval:
        held = BOOL if is_bool(node) else _widest(node.storage)
        match node:
            case Const(value=int(value)):
                return Interval(int(value), int(value))
            case Size():
                return Interval(0, I64.high)
            case Index(dim=dim) | Reduce(fold=Fold.ARGMAX | Fold.ARGMIN, over=(dim,)):
                return Interval(0, max(self.range(Size(dim)).high - 1, 0))
            case Apply():
                return self._unwrapped(node) or held
            case Cast() if is_whole(node.value) and self.range(node.value).within(
                narrowest(node.dtype)
            ):
                return self.range(node.value)
        return held

    def _unwrapped(self, node: Node) -> Interval | None:
        if not isinstance(node, Apply) or not all(map(is_whole, node.children)):
            return None
        found = unwrapped(node.primitive.name, [self.range(child) for child in node.children])
        return found if found and found.within(I64) else None

    def _never_negative(self, terms: list[tuple[Node, int]], depth: int) -> bool:
        """Of a weighted sum. Where ranges are too coarse, a term gives way to a bound on it."""
        weights = self._linear(terms)
        if sum(min(w * end for end in self.range(node)) for node, w in weights.items()) >= 0:
            return True
        for node, weight in weights.items() if depth else ():
            if bounds := self._ceilings(node) if weight < 0 else _floors(node):
                others = [term for term in weights.items() if term[0] is not node]
                return any(self._never_negative([*others, (b, weight)], depth - 1) for b in bounds)
        return False

    def _linear(self, terms: list[tuple[Node, int]]) -> dict[Node, int]:
        """The same sum, over values that are not themselves sums."""
        weights: Counter[Node] = Counter()
        pending, budget = list(terms), _EXPANSIONS
        while pending:
            node, weight = pending.pop()
            if budget and (inner := self._summands(node)):
                pending += [(each, weight * factor) for each, factor in inner]
                budget -= 1
            else:
                weights[node] += weight
        return {node: weight for node, weight in weights.items() if weight}

    def _summands(self, node: Node) -> list[tuple[Node, int]]:
        if node in self._equal:
            return [(self._equal[node], 1)]
        match parts(node) if self.never_wraps(node) else ():
            case "add", a, b:
                return [(a, 1), (b, 1)]
            case "subtract", a, b:
                return [(a, 1), (b, -1)]
            case "negative", a:
                return [(a, -1)]
            case "multiply", _, _:
                scaled = [(a, integer(b)) for a, b in either_order(node, "multiply")]
                return [(a, factor) for a, factor in scaled if factor is not None][:1]
        return []

    def _ceilings(self, node: Node) -> tuple[Node, ...]:
        match node:
            case Index(dim=dim) | Reduce(fold=Fold.ARGMAX | Fold.ARGMIN, over=(dim,)):
                return (apply("subtract", Size(dim), 1),)
        match parts(node):
            case "remainder", _, divisor if self.range(divisor).low > 0:
                return (apply("subtract", divisor, 1),)
            case "floor_divide", a, b if min(self.range(a).low, self.range(b).low) >= 0:
                return (a,)
            case "minimum", a, b:
                return a, b
        return ()


def _floors(node: Node) -> tuple[Node, ...]:
    return node.children if either_order(node, "maximum") else ()


def _memoized(
    root: Node,
    known: MutableMapping[Node, _Value],
    compute: Callable[[Node], _Value],
    needs: Callable[[Node], Iterable[Node]],
) -> _Value:
    """Computes from the leaves up, so that `compute` finds what it needs and never recurses far."""
    if root not in known:
        for node in postorder([root], lambda each: (n for n in needs(each) if n not in known)):
            known[node] = compute(node)
    return known[root]


@cache
def _limits(term: Term) -> list[Interval]:
    """Of each dtype that the term can be. A value type is taken to be its widest."""
    if isinstance(term, Promoted):
        return [I64]
    dtypes = (resolve(term, each, DType.f32) for each in bindings(term))
    return [Interval(*map(int, limits(d))) if d.kind <= Kind.INT else I64 for d in dtypes]


def _widest(term: Term) -> Interval:
    return hull(*(end for each in _limits(term) for end in each))


def narrowest(term: Term) -> Interval:
    """The integers that a cast to this dtype, which is no real, leaves alone in every call."""
    if Kind.BOOL in kinds(term):
        return BOOL
    return Interval(
        max(each.low for each in _limits(term)), min(each.high for each in _limits(term))
    )
