"""The value of a node at one point, as a formula in sizes, attributes and variables.

A formula is a uniform node of integers and bools, so the solver can take it and so can the
interpreter. Its variables are `Attribute`s with names that no spec can spell.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from weakref import WeakKeyDictionary

from opgen.core.dtypes import DType, Kind
from opgen.core.terms import Term, kinds
from opgen.ir.nodes import (
    Apply,
    Attribute,
    Cast,
    Chosen,
    Const,
    Fold,
    Index,
    Node,
    Read,
    Reduce,
    Size,
    apply,
)
from opgen.ir.walk import postorder

Point = Mapping[str, Node]
"""A formula for the position along each dimension."""
Leaf = Size | Attribute | Chosen

TRUE, FALSE = Const(True), Const(False)
_MAX_READ_DEPTH = 3
"""Each level of reads of computed values can multiply the length of a formula."""
_UNKNOWN: WeakKeyDictionary[Node, bool] = WeakKeyDictionary()
"""Each formula of a chain holds the one before, so answering afresh would take quadratic time."""


def all_of(*conditions: Node) -> Node:
    kept = [each for each in dict.fromkeys(conditions) if each is not TRUE] or [TRUE]
    return FALSE if FALSE in kept else reduce(lambda a, b: apply("bitwise_and", a, b), kept)


def either(a: Node, b: Node) -> Node:
    return b if a is FALSE else a if b in (FALSE, a) else apply("bitwise_or", a, b)


def negated(condition: Node) -> Node:
    return apply("invert", condition)


def within(dim: str, position: Node) -> Node:
    return all_of(apply("greater_equal", position, 0), apply("less", position, Size(dim)))


def all_within(point: Point) -> Node:
    return all_of(*(within(dim, position) for dim, position in point.items()))


def leaves(*formulas: Node) -> list[Leaf]:
    return [node for node in postorder(formulas) if isinstance(node, Leaf)]


def free_point(dims: Iterable[str], number: int = 0) -> dict[str, Node]:
    """A variable for each dimension. Points with different numbers are independent."""
    return {dim: Attribute(f"#{number} {dim}", DType.i64) for dim in sorted(dims)}


def indexed_dim(leaf: Leaf) -> str | None:
    """The dimension along which a variable of `free_point` runs."""
    if isinstance(leaf, Attribute) and leaf.name.startswith("#"):
        return leaf.name.partition(" ")[2]
    return None


def has_unknowns(formula: Node) -> bool:
    """Whether it depends on tensor data or on real arithmetic."""
    for node in postorder([formula], lambda node: () if node in _UNKNOWN else node.children):
        if node not in _UNKNOWN:
            itself = isinstance(node, Attribute) and node.name.startswith("?")
            _UNKNOWN[node] = itself or any(_UNKNOWN[child] for child in node.children)
    return _UNKNOWN[formula]


def restricted(point: Point, node: Node) -> tuple[tuple[str, Node], ...]:
    """The part of a point that matters to a node."""
    return tuple((dim, point[dim]) for dim in sorted(node.dims))


class Formulas:
    """Makes formulas. What it cannot follow is an unknown, the same one at the same point."""

    def __init__(self, faults_count: bool) -> None:
        self._faults_count = faults_count
        """Whether a stray read raises, so that its value does not matter, or gives anything."""
        self._done: dict[object, Node] = {}
        self._unknowns = 0

    def at(self, root: Node, point: Point, depth: int = 0) -> Node:
        """The value of an integer or bool node."""

        def key(node: Node) -> object:
            return node, restricted(point, node)

        def pending(node: Node) -> tuple[Node, ...]:
            return () if key(node) in self._done else _operands(node)

        for node in postorder([root], pending):
            if key(node) not in self._done:
                operands = [self._done[key(each)] for each in _operands(node)]
                self._done[key(node)] = self._value(node, operands, point, depth)
        return self._done[key(root)]

    def aim(self, read: Read, point: Point) -> dict[str, Node]:
        """Where the read looks, along each of the dimensions that it names."""
        return {dim: self.at(p, point) for dim, p in zip(read.along, read.positions, strict=True)}

    def _value(self, node: Node, operands: list[Node], point: Point, depth: int) -> Node:
        match node:
            case Const() | Size() | Attribute() | Chosen():
                return node
            case Index():
                return point[node.dim]
            case Apply() | Cast() if operands:
                return node.with_children(operands)
            case Read() if depth < _MAX_READ_DEPTH:
                aim = dict(zip(node.along, operands, strict=False))
                value = self.at(node.value, {**point, **aim}, depth + 1)
                if not node.fallback and self._faults_count:
                    return value
                outside = operands[-1] if node.fallback else self._unknown(node.type)
                return apply("where", all_within(aim), value, outside)
            case Reduce(fold=Fold.ARGMAX | Fold.ARGMIN, over=(dim,)):
                last = apply("subtract", Size(dim), 1)
                return apply("maximum", apply("minimum", self._unknown(node.type), last), 0)
        return self._unknown(node.type if isinstance(node, Read | Reduce) else node.storage)

    def _unknown(self, dtype: Term) -> Node:
        self._unknowns += 1
        return Attribute(f"?{self._unknowns}", dtype)


def is_integral(node: Node) -> bool:
    return max(kinds(node.type)) <= Kind.INT


def _operands(node: Node) -> tuple[Node, ...]:
    """The children whose formulas, at the same point, make the node's."""
    if isinstance(node, Read):
        return node.children[1:]
    followed = isinstance(node, Apply | Cast) and all(map(is_integral, node.children))
    return node.children if followed else ()
