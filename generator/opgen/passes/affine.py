"""Recognises positions that are sums of indices times uniform integers."""

from collections.abc import Callable
from dataclasses import dataclass

from opgen.core.dtypes import Kind
from opgen.core.terms import kinds
from opgen.ir.nodes import Apply, Const, Index, Node, apply
from opgen.ir.walk import postorder, rewrite
from opgen.passes.simplify import simplified
from opgen.passes.simplify.rules import integer, parts


@dataclass(frozen=True)
class Block:
    """`index(dim) // size`, for a size that divides the dimension: an index of its own."""

    dim: str
    size: Node


Affine = dict[str | Block | None, Node]
"""The coefficient of each dimension's index, and under None the constant term."""

_ONE = Const(1)


def as_affine(position: Node, admits: Callable[[Block], bool] = lambda _: False) -> Affine | None:
    forms: dict[Node, Affine | None] = {}
    for node in postorder([position], _linear_operands):
        operands = [forms[each] for each in _linear_operands(node)]
        known = [each for each in operands if each is not None]
        whole = kinds(node.type) == {Kind.INT} and len(known) == len(operands)
        forms[node] = (_form(node, known) or _in_blocks(node, admits)) if whole else None
    form = forms[position]
    return form and {by: rewrite([each], simplified)[each] for by, each in form.items()}


def as_exact_quotient(position: Node) -> tuple[Node, Node] | None:
    """`a` and a uniform `b`, if the position is `where(a % b == 0, a // b, -1)`."""
    match parts(position):
        case "where", condition, quotient, Const(value=-1):
            match _division(quotient), parts(condition):
                case (False, a, b), ("equal", rest, Const(value=0)):
                    return (a, b) if _division(rest) == (True, a, b) else None
    return None


def _division(node: Node) -> tuple[bool, Node, Node] | None:
    """Whether it is the remainder, the dividend and the uniform divisor: also of a cheaper form."""
    match parts(node) if kinds(node.type) == {Kind.INT} else ():
        case ("floor_divide" | "remainder") as name, a, b if b.uniform:
            return name == "remainder", a, b
        case "right_shift", a, b if 0 < (bits := integer(b) or 0) < 63:
            return False, a, Const(1 << bits)
        case "bitwise_and", a, b if 0 < (mask := integer(b) or 0) < 2**62 and not mask & mask + 1:
            return True, a, Const(mask + 1)
    return None


def _in_blocks(node: Node, admits: Callable[[Block], bool]) -> Affine | None:
    match _division(node):
        case is_rest, Index(dim=dim), size if admits(block := Block(dim, size)):
            return {dim: _ONE, block: apply("negative", size)} if is_rest else {block: _ONE}
    return None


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
