"""Whether a value is of the right kind in every call, and how it is widened to one."""

import math
from collections.abc import Mapping
from dataclasses import replace

from opgen.core.dtypes import DType, Kind, is_double, limits
from opgen.core.signature import Number
from opgen.core.terms import Promoted, Term, bindings, kinds, promoted, resolve, spell, variables
from opgen.ir.nodes import Apply, Cast, Const, Fold, Node, Read, Reduce
from opgen.ir.walk import postorder
from opgen.syntax import Span
from opgen.syntax.diagnostics import fault

_NOUNS = ("a bool", "an integer", "real", "complex")
_SELECTIONS = ("where", "maximum", "minimum", "detach")

WIDEST = {Kind.BOOL: DType.bool, Kind.INT: DType.i64, Kind.REAL: DType.f32, Kind.COMPLEX: DType.c64}
"""The dtype that stands for each kind, and insists on no precision."""


def _members(term: Term) -> tuple[Term, ...]:
    return term.members if isinstance(term, Promoted) else (term,)


def excess(term: Term, target: Term) -> str | None:
    """Describes a call in which `term` is of a wider kind than `target`, if there is one.

    A member has at most one variable, so this need not try all of their combinations.
    """
    for member in sorted(_members(term), key=lambda each: -min(kinds(each))):
        deciding = member if variables(member) else _members(target)[0]
        for binding in bindings(deciding):
            kind = resolve(member, binding, DType.f32).kind
            if kind > max(_least_kind(each, binding) for each in _members(target)):
                shown = [f" when {name} is {dtype.name}" for name, dtype in binding.items()]
                return _NOUNS[kind] + "".join(shown if len(kinds(deciding)) > 1 else [])
    return None


def _least_kind(term: Term, binding: Mapping[str, DType]) -> Kind:
    if all(variable.name in binding for variable in variables(term)):
        return resolve(term, binding, DType.f32).kind
    return min(kinds(term))


def at_most(ceiling: Kind, node: Node, span: Span, user: str) -> Node:
    """Refuses a value that can be of a wider kind than `user` takes."""
    if found := excess(node.type, WIDEST[ceiling]):
        if ceiling is Kind.REAL:
            message = f"{user} does not take complex numbers, but this is {found}"
            raise fault(span, message, "take its real(), imag() or abs()")
        hint = "compare it, as in `x != 0`" if ceiling is Kind.BOOL else "convert it: cast(x, i64)"
        raise fault(span, f"{user} needs {_NOUNS[ceiling]}, but this is {found}", hint)
    return node


def integer(node: Node, span: Span, user: str) -> Node:
    return widened(at_most(Kind.INT, node, span, user), DType.i64)


def widened(node: Node, dtype: Term) -> Node:
    """The same value, of at least the kind of `dtype`."""
    if isinstance(dtype, DType) and is_double(dtype) and node.storage != dtype:
        return Cast(node, dtype, rounds=False)
    if not excess(dtype, node.type):
        return node
    if isinstance(node, Const) and kinds(dtype) == {Kind.REAL}:
        return Const(float(node.value.real))
    could_wrap = Kind.INT in kinds(dtype) and dtype is not DType.i64
    return Cast(node, promoted(dtype) if could_wrap else dtype, rounds=False)


def fitted(node: Node, dtype: Term, span: Span, target: str) -> Node:
    """The value as one that widens to `dtype`, which may take respelling its literals."""
    if found := excess(node.type, dtype):
        node = _narrow_literals(node, min(kinds(dtype)))
        if excess(node.type, dtype):
            message = f"{target} is {_declared(dtype)}, but this is {found}"
            raise fault(span, message, f"narrowing is explicit: cast(..., {_declared(dtype)})")
    if isinstance(node, Const) and isinstance(node.value, int) and kinds(dtype) == {Kind.INT}:
        ranges = (limits(resolve(m, b, DType.f32)) for m in _members(dtype) for b in bindings(m))
        if not any(low <= node.value <= high for low, high in ranges):
            raise fault(span, f"{target} is {_declared(dtype)}, which cannot hold {node.value}")
    return node


def _declared(dtype: Term) -> str:
    return " or ".join(map(spell, _members(dtype)))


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
