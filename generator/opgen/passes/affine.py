"""Recognises positions that are sums of indices times uniform integers."""

from opgen.core.dtypes import Kind
from opgen.core.terms import kinds
from opgen.ir.nodes import Apply, Const, Index, Node, apply
from opgen.ir.walk import postorder

Affine = dict[str | None, Node]
"""The coefficient of each dimension's index, and under None the constant term."""

_ONE = Const(1)


def as_affine(position: Node) -> Affine | None:
    forms: dict[Node, Affine | None] = {}
    for node in postorder([position], _linear_operands):
        operands = [forms[each] for each in _linear_operands(node)]
        known = [each for each in operands if each is not None]
        integer = kinds(node.type) == {Kind.INT}
        forms[node] = _form(node, known) if integer and len(known) == len(operands) else None
    return forms[position]


def _linear_operands(node: Node) -> tuple[Node, ...]:
    return node.children if isinstance(node, Apply) and not node.uniform else ()


def _form(node: Node, operands: list[Affine]) -> Affine | None:
    if node.uniform:
        return {None: node}
    if isinstance(node, Index):
        return {node.dim: _ONE}
    match node.primitive.name if isinstance(node, Apply) else None, operands:
        case "add", [a, b]:
            return _sum(a, b)
        case "subtract", [a, b]:
            return _sum(a, _negated(b))
        case "negative", [a]:
            return _negated(a)
        case "multiply", [a, b] if set(b) == {None}:
            return _scaled(a, b[None])
        case "multiply", [a, b] if set(a) == {None}:
            return _scaled(b, a[None])
        case "left_shift", [a, b] if set(b) == {None}:
            return _scaled(a, apply("left_shift", _ONE, b[None]))
    return None


def _sum(a: Affine, b: Affine) -> Affine:
    return a | {dim: apply("add", a[dim], each) if dim in a else each for dim, each in b.items()}


def _negated(a: Affine) -> Affine:
    return {dim: apply("negative", each) for dim, each in a.items()}


def _scaled(a: Affine, factor: Node) -> Affine:
    return {dim: factor if c is _ONE else apply("multiply", c, factor) for dim, c in a.items()}
