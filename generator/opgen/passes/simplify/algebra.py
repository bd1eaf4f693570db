"""Literals and identities."""

import math
from functools import reduce

from opgen.core.dtypes import DType, Kind, is_double
from opgen.core.terms import kinds
from opgen.ir.interpreter import Interpreter
from opgen.ir.nodes import Apply, Cast, Const, Node, apply
from opgen.passes.simplify.facts import Facts
from opgen.passes.simplify.rules import (
    either_order,
    integer,
    is_bool,
    is_whole,
    may_be_complex,
    parts,
    rule,
)

_HIGHEST_POWER = 8
_COMMUTATIVE = ("add", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor")


@rule(before="x * (2 ** 3 - 1 / 2)", after="x * 7.5")
def fold_literals(node: Node, _: Facts) -> Node | None:
    """Arithmetic on literals is done at build time, in i64 and f64 as a call would do it."""
    foldable = isinstance(node, Apply) or (
        isinstance(node, Cast) and isinstance(node.dtype, DType) and not is_double(node.dtype)
    )
    if not foldable or not all(isinstance(child, Const) for child in node.children):
        return None
    return Const(Interpreter({}, {}, {}, {}, DType.f64).value(node).array.item())


@rule(before="real(x * conj(x))", after="x * x")
def drop_complex_parts(node: Node, _: Facts) -> Node | None:
    """A real is its own real part and its own conjugate."""
    match parts(node):
        case (("real" | "conj"), Node() as value) if kinds(value.type) == {Kind.REAL}:
            return value
    return None


@rule(before="i * 0 + j * C", after="j * 4", discards=True)
def fold_known_value(node: Node, facts: Facts) -> Node | None:
    """An integer or a bool whose range holds one value is that value."""
    if not is_whole(node) or isinstance(node, Const):
        return None
    low, high = facts.range(node)
    return Const(bool(low) if is_bool(node) else low) if low == high else None


@rule(before="detach(x)", after="x")
def drop_detach(node: Node, _: Facts) -> Node | None:
    """It concerns gradients alone."""
    return node.children[0] if parts(node)[:1] == ("detach",) else None


@rule(before="(x * 1 - 0) / 1 + (i + 0)", after="x + i")
def drop_neutral_operand(node: Node, _: Facts) -> Node | None:
    """An operand that changes no number. A real `x + 0` stays, since it makes -0.0 into 0.0."""
    if not isinstance(node, Apply) or node.primitive.arity != 2 or may_be_complex(node):
        return None
    first, second = node.arguments
    for value, other in either_order(node, *_COMMUTATIVE) or [(first, second)]:
        if isinstance(other, Const) and _is_neutral(node, other.value.real):
            return value
    return None


def _is_neutral(node: Apply, literal: float) -> bool:
    match node.primitive.name:
        case "add":
            return literal == 0 and (is_whole(node) or math.copysign(1, literal) < 0)
        case "subtract":
            return literal == 0 and math.copysign(1, literal) > 0
        case "multiply" | "divide":
            return literal == 1
        case "floor_divide" | "power":
            return literal == 1 and is_whole(node)
        case "bitwise_or" | "bitwise_xor" | "left_shift" | "right_shift":
            return literal == 0
        case "bitwise_and":
            return literal == (1 if is_bool(node) else -1)
    return False


@rule(before="where(not not p, -(-x), y)", after="where(p, x, y)")
def drop_double_negation(node: Node, _: Facts) -> Node | None:
    """Negating twice, inverting twice or conjugating twice gives the same bits back."""
    match parts(node):
        case ("negative" | "invert" | "conj") as name, inner if parts(inner)[:1] == (name,):
            return node.children[0].children[0]
    return None


@rule(before="maximum(i, i) + (j & j)", after="i + j")
def drop_repeated_operand(node: Node, _: Facts) -> Node | None:
    """`&`, `|`, `minimum` and `maximum` of a value and itself are that value."""
    pairs = either_order(node, "bitwise_and", "bitwise_or", "minimum", "maximum")
    return next((a for a, b in pairs if a is b), None)


@rule(before="j + (i - i)", after="j", discards=True)
def cancel_repeated_operand(node: Node, _: Facts) -> Node | None:
    """An integer cancels itself in `-` and `^`. A real does not: inf - inf is NaN."""
    match parts(node):
        case "subtract" | "bitwise_xor", a, b if a is b and is_whole(node):
            return Const(False if is_bool(node) else 0)
    return None


@rule(before="floor(i)", after="i")
def drop_rounding_of_integer(node: Node, _: Facts) -> Node | None:
    """An integer is whole already."""
    rounds = isinstance(node, Apply) and node.primitive.name in ("floor", "ceil", "round", "trunc")
    return node.children[0] if rounds and is_whole(node) else None


@rule(before="i + 5 - 2", after="i + 3")
def merge_offsets(node: Node, _: Facts) -> Node | None:
    """Integer addition is associative even where it wraps."""
    outer = _offset(node)
    inner = outer and _offset(outer[0])
    if not outer or not inner or abs(total := outer[1] + inner[1]) >= 2**63:
        return None
    return apply("add" if total >= 0 else "subtract", inner[0], abs(total))


def _offset(node: Node) -> tuple[Node, int] | None:
    """An integer as a value and the literal that is added to it."""
    if not is_whole(node):
        return None
    match parts(node):
        case "subtract", a, b if (literal := integer(b)) is not None:
            return a, -literal
    pairs = ((a, integer(b)) for a, b in either_order(node, "add"))
    return next(((a, literal) for a, literal in pairs if literal is not None), None)


@rule(before="i * 2 * 3", after="i * 6")
def merge_factors(node: Node, _: Facts) -> Node | None:
    """Integer multiplication is associative even where it wraps."""
    for inner, outer_factor in either_order(node, "multiply") if is_whole(node) else ():
        for value, factor in either_order(inner, "multiply"):
            if isinstance(factor, Const) and isinstance(outer_factor, Const):
                return apply("multiply", value, apply("multiply", factor, outer_factor))
    return None


@rule(before="x ** 2 + i ** 3", after="x * x + i * i * i")
def power_by_products(node: Node, _: Facts) -> Node | None:
    """A small power of an integer is a few products. Of a real, only the square rounds once."""
    match parts(node):
        case "power", base, exponent if not may_be_complex(node):
            count = integer(exponent) or 0
            if 1 <= count <= (_HIGHEST_POWER if is_whole(node) else 2):
                factors: list[Node] = [base] * count
                return reduce(lambda a, b: apply("multiply", a, b), factors)
    return None
