"""Refuses a value that can be of too wide a kind, unless respelling its literals mends that."""

import math
from dataclasses import replace

from opgen.core.dtypes import DType, Kind, limits
from opgen.core.signature import Number
from opgen.core.terms import Term, bindings, kinds, resolve, spell
from opgen.ir.nodes import Apply, Const, Fold, Node, Read, Reduce
from opgen.ir.walk import postorder
from opgen.ir.widening import NOUNS, excess, members, widened
from opgen.syntax import Span
from opgen.syntax.diagnostics import fault

_SELECTIONS = ("where", "maximum", "minimum", "detach")

WIDEST = {Kind.BOOL: DType.bool, Kind.INT: DType.i64, Kind.REAL: DType.f32, Kind.COMPLEX: DType.c64}
"""The dtype that stands for each kind, and insists on no precision."""


def at_most(ceiling: Kind, node: Node, span: Span, user: str) -> Node:
    """Refuses a value that can be of a wider kind than `user` takes."""
    if found := excess(node.type, WIDEST[ceiling]):
        if ceiling is Kind.REAL:
            message = f"{user} does not take complex numbers, but this is {found}"
            raise fault(span, message, "take its real(), imag() or abs()")
        hint = "compare it, as in `x != 0`" if ceiling is Kind.BOOL else "convert it: cast(x, i64)"
        raise fault(span, f"{user} needs {NOUNS[ceiling]}, but this is {found}", hint)
    return node


def integer(node: Node, span: Span, user: str) -> Node:
    return widened(at_most(Kind.INT, node, span, user), DType.i64)


def fitted(node: Node, dtype: Term, span: Span, target: str) -> Node:
    """The value as one that widens to `dtype`, which may take respelling its literals."""
    if found := excess(node.type, dtype):
        node = _narrow_literals(node, min(kinds(dtype)))
        if excess(node.type, dtype):
            message = f"{target} is {_declared(dtype)}, but this is {found}"
            raise fault(span, message, f"narrowing is explicit: cast(..., {_declared(dtype)})")
    if isinstance(node, Const) and isinstance(node.value, int) and kinds(dtype) == {Kind.INT}:
        ranges = (limits(resolve(m, b, DType.f32)) for m in members(dtype) for b in bindings(m))
        if not any(low <= node.value <= high for low, high in ranges):
            raise fault(span, f"{target} is {_declared(dtype)}, which cannot hold {node.value}")
    return node


def _declared(dtype: Term) -> str:
    return " or ".join(map(spell, members(dtype)))


def _selected(node: Node) -> tuple[Node, ...]:
    """The operands of a node that only ever gives one of their elements."""
    match node:
        case Apply() if node.primitive.name in _SELECTIONS:
            return node.arguments[node.primitive.conditions :]
        case Read():
            return (node.value, node.fallback) if node.fallback else (node.value,)
        case Reduce(fold=Fold.MAX | Fold.MIN):
            return (node.value,)
    return ()


def _narrow_literals(root: Node, kind: Kind) -> Node:
    """Makes `where(c, x, 0)` as narrow as `x`, even where `x` is a bool."""
    done: dict[Node, Node] = {}
    for node in postorder([root], _selected):
        if isinstance(node, Const):
            done[node] = Const(narrowed(node.value, kind))
        elif isinstance(node, Read):
            fallback = done[node.fallback] if node.fallback else None
            done[node] = replace(node, value=done[node.value], fallback=fallback)
        else:
            selected = _selected(node)
            done[node] = node.with_children(
                [done[c] if c in selected else c for c in node.children]
            )
    return done[root]


def narrowed(value: Number, kind: Kind) -> Number:
    """The same number, as near to `kind` as it can be held exactly."""
    if isinstance(value, complex) and kind < Kind.COMPLEX and value.imag == 0:
        value = value.real
    if isinstance(value, float) and kind < Kind.REAL and value.is_integer() and abs(value) < 2**63:
        value = value if value == 0 and math.copysign(1, value) < 0 else int(value)
    if isinstance(value, int) and kind is Kind.BOOL and value in (0, 1):
        value = bool(value)
    return value
