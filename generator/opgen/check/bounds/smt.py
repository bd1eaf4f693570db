"""Spells formulas in SMT-LIB, over integers, with bools as 0 and 1 where they are counted.

What has no exact spelling becomes a variable of which less is known. So "no solution" can be
trusted, and a solution has to be confirmed.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from opgen.check.bounds.growth import Growth, grown
from opgen.check.bounds.points import Leaf
from opgen.core.dtypes import DType, Kind, limits
from opgen.core.signature import Switch
from opgen.core.terms import Promoted, Term, bindings, kinds, resolve
from opgen.ir.nodes import Apply, Attribute, Cast, Chosen, Const, Node, Size
from opgen.ir.walk import postorder

_I64 = (-(2**63), 2**63 - 1)
_MAX_EXPONENT = 4

_COMPARISONS = {
    "equal": "=",
    "not_equal": "distinct",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_LOGIC = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "invert": "not"}
_RING = {"add": "+", "subtract": "-", "multiply": "*", "negative": "-"}
_IDENTITIES = ("detach", "specialize", "floor", "ceil", "round", "trunc", "real", "conj")
_BOUNDED = {
    "minimum": "(ite (< {0} {1}) {0} {1})",
    "maximum": "(ite (< {0} {1}) {1} {0})",
    "sign": "(ite (< {0} 0) (- 1) (ite (> {0} 0) 1 0))",
    **dict.fromkeys(_IDENTITIES, "{0}"),
}
"""Integer functions that cannot overflow."""


def number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def between(term: str, low: int, high: int) -> str:
    return f"(<= {number(low)} {term} {number(high)})"


class Script:
    """Asserts that the formulas hold: in wrapping i64 or, without `wraps`, in all integers."""

    def __init__(
        self, formulas: Sequence[Node], switches: Mapping[str, Switch], wraps: bool
    ) -> None:
        self._switches, self._wraps = switches, wraps
        self._lines: list[str] = []
        self._terms: dict[Node, str] = {}
        self._literals: dict[Node, int] = {}
        self._growth: dict[Node, Growth] = {}
        self._unwrapped: set[Node] = set()
        """The nodes whose terms are right only modulo 2 ** 64, which is enough for + - *."""
        self._shared: dict[object, str] = {}
        self.variables: dict[Leaf, str] = {}
        """The integer that stands for each leaf; for a switch, the number of its choice."""
        for node in postorder(formulas):
            term = self._term(node)
            sort = "Bool" if _is_bool(node) else "Int"
            self._terms[node] = self._named(term, sort) if term.startswith("(") else term
        for formula in formulas:
            self._assume(self._terms[formula])
        self.text = "\n".join(self._lines)

    def _assume(self, condition: str) -> None:
        self._lines.append(f"(assert {condition})")

    def _named(self, term: str, sort: str = "Int") -> str:
        name = f"t{len(self._lines)}"
        self._lines.append(f"(define-fun {name} () {sort} {term})")
        return name

    def _fresh(self, span: tuple[int, int] | None = _I64) -> str:
        name = f"v{len(self._lines)}"
        self._lines.append(f"(declare-const {name} Int)")
        if span and (self._wraps or span != _I64):
            self._assume(between(name, *span))
        return name

    def _congruent(self, node: Node) -> str:
        return f"(ite {self._terms[node]} 1 0)" if _is_bool(node) else self._terms[node]

    def _integer(self, node: Node) -> str:
        term = self._congruent(node)
        if not self._wraps or node not in self._unwrapped:
            return term
        if node not in self._shared:
            self._shared[node] = wrapped = self._fresh()
            self._assume(f"(=> {between(term, *_I64)} (= {wrapped} {term}))")
        return self._shared[node]

    def _term(self, node: Node) -> str:
        if (literal := self._literal(node)) is not None:
            self._literals[node], self._growth[node] = literal, Growth(1, abs(literal))
            return str(bool(literal)).lower() if _is_bool(node) else number(literal)
        name = node.primitive.name if isinstance(node, Apply) else None
        last = self._literals.get(node.children[-1]) if node.children else None
        growth = grown(name, [self._growth[each] for each in node.children], last)
        self._growth[node] = growth or Growth()
        if growth is None:
            return self._fresh()
        match node:
            case Chosen():
                choices: Sequence[object] = self._switches[node.name].choices
                if node.name not in self._shared:
                    self._shared[node.name] = self._fresh((0, len(choices) - 1))
                self.variables[node] = self._shared[node.name]
                return f"(= {self.variables[node]} {choices.index(node.choice)})"
            case Apply() if node.primitive.name in _COMPARISONS:
                a, b = map(self._integer, node.arguments)
                return f"({_COMPARISONS[node.primitive.name]} {a} {b})"
            case Apply() if node.primitive.name in _LOGIC and _is_bool(node):
                operands = " ".join(self._terms[each] for each in node.arguments)
                return f"({_LOGIC[node.primitive.name]} {operands})"
        term = self._count(node)
        return f"(distinct {term} 0)" if _is_bool(node) else term

    def _literal(self, node: Node) -> int | None:
        if isinstance(node, Const):
            return int(node.value.real)
        if not isinstance(node, Apply) or not all(a in self._literals for a in node.arguments):
            return None
        values = [np.asarray(self._literals[each]) for each in node.arguments]
        types = [resolve(each.type, {}, DType.f64) for each in node.arguments]
        return int(node.primitive.evaluate(values, types, DType.f64))

    def _count(self, node: Node) -> str:
        """The node as an integer."""
        match node:
            case Size():
                self.variables[node] = size = self._fresh()
                self._assume(f"(>= {size} 0)")
                return size
            case Attribute():
                self.variables[node] = self._fresh(_hull(_spans(node.dtype)))
                return self.variables[node]
            case Cast():
                return self._cast(node)
        assert isinstance(node, Apply)
        name = node.primitive.name
        if name == "where":
            condition, a, b = node.arguments
            return f"(ite {self._terms[condition]} {self._integer(a)} {self._integer(b)})"
        if name in _BOUNDED:
            return _BOUNDED[name].format(*map(self._integer, node.arguments))
        if name == "remainder":
            return self._divide(*node.arguments)[1]
        if name == "right_shift":
            return self._shift_right(*node.arguments)
        if name in _LOGIC:
            return self._bitwise(node)
        self._unwrapped.add(node)
        return self._overflowing(node)

    def _overflowing(self, node: Apply) -> str:
        name, first = node.primitive.name, node.arguments[0]
        literal = self._literals.get(node.arguments[-1], -1)
        if name in _RING:
            return f"({_RING[name]} {' '.join(map(self._congruent, node.arguments))})"
        if name == "floor_divide":
            return self._divide(*node.arguments)[0]
        if name == "abs":
            return f"(abs {self._integer(first)})"
        if name == "left_shift" and 0 <= literal < 64:
            return f"(* {self._congruent(first)} {2**literal})"
        if name == "power" and 0 <= literal <= _MAX_EXPONENT:
            return f"(* 1 1 {' '.join([self._congruent(first)] * literal)})"
        return self._fresh()

    def _cast(self, cast: Cast) -> str:
        value, spans = self._integer(cast.value), _spans(cast.dtype)
        if not cast.rounds:
            spans = [_I64 if span == (0, 1) else span for span in spans]
        if set(spans) == {_I64} or spans == [(0, 1)]:
            return value
        if len(spans) == 1:
            low, high = spans[0]
            return f"(+ (mod (+ {value} {-low}) {high - low + 1}) {number(low)})"
        fits = between(value, max(low for low, _ in spans), min(high for _, high in spans))
        return f"(ite {fits} {value} {self._fresh(_hull(spans))})"

    def _divide(self, dividend: Node, divisor: Node) -> tuple[str, str]:
        """Python's quotient and remainder, and zeros for a divisor of 0."""
        a, b = self._integer(dividend), self._integer(divisor)
        if self._literals.get(divisor, 0) > 0:
            return f"(div {a} {b})", f"(mod {a} {b})"
        if ("//", a, b) not in self._shared:
            q, r = self._fresh(None), self._fresh(None)
            self._shared["//", a, b], self._shared["%", a, b] = q, r
            self._assume(f"(ite (= {b} 0) (= {q} {r} 0) (= {a} (+ (* {q} {b}) {r})))")
            self._assume(f"(=> (> {b} 0) (and (<= 0 {r}) (< {r} {b})))")
            self._assume(f"(=> (< {b} 0) (and (< {b} {r}) (<= {r} 0)))")
            # These follow, but spare the solver from multiplying.
            self._assume(f"(=> (and (>= {a} 0) (> {b} 0)) (and (<= 0 {q} {a}) (<= {r} {a})))")
            self._assume(f"(=> (and (< {a} 0) (> {b} 0)) (<= {a} {q} (- 1)))")
        return self._shared["//", a, b], self._shared["%", a, b]

    def _shift_right(self, value: Node, distance: Node) -> str:
        a = self._integer(value)
        if (bits := self._literals.get(distance)) is not None:
            return f"(div {a} {2**bits})" if 0 <= bits < 64 else f"(ite (< {a} 0) (- 1) 0)"
        shifted = self._fresh()
        self._assume(f"(ite (< {a} 0) (<= {a} {shifted} (- 1)) (<= 0 {shifted} {a}))")
        return shifted

    def _bitwise(self, node: Apply) -> str:
        if node.primitive.name == "invert":
            flipped = f"(- (- 1) {self._integer(node.arguments[0])})"
            return self._fresh() if Kind.BOOL in kinds(node.type) else flipped
        first, second = sorted(node.arguments, key=lambda each: each in self._literals)
        a, b = self._integer(first), self._integer(second)
        if second in self._literals:
            both = _masked(a, self._literals[second])
        else:
            both = self._fresh()
            self._assume(f"(=> (>= {a} 0) (<= 0 {both} {a}))")
            self._assume(f"(=> (>= {b} 0) (<= 0 {both} {b}))")
            self._assume(f"(=> (and (< {a} 0) (< {b} 0)) (< (+ {a} {b}) {both} 0))")
        times = {"bitwise_or": 1, "bitwise_xor": 2}.get(node.primitive.name)
        return f"(- (+ {a} {b}) (* {times} {both}))" if times else both


def _masked(term: str, mask: int) -> str:
    """`term & mask`, as a sum over the mask's runs of ones."""
    if mask < 0:
        return f"(- {term} {_masked(term, ~mask)})"
    runs = (run.span() for run in re.finditer("1+", f"{mask:b}"[::-1]))
    parts = (f"(* {2**low} (mod (div {term} {2**low}) {2 ** (high - low)}))" for low, high in runs)
    return f"(+ 0 0 {' '.join(parts)})"


def _is_bool(node: Node) -> bool:
    return kinds(node.type) == {Kind.BOOL}


def _spans(dtype: Term) -> list[tuple[int, int]]:
    """The least and the greatest value of each dtype that the term can be."""
    if isinstance(dtype, Promoted):
        return [(0, 1) if kind is Kind.BOOL else _I64 for kind in sorted(kinds(dtype))]
    possible = {resolve(dtype, binding, DType.f32) for binding in bindings(dtype)}
    return sorted((int(low), int(high)) for low, high in map(limits, possible))


def _hull(spans: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return min(low for low, _ in spans), max(high for _, high in spans)
