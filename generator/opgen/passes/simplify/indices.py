"""Index arithmetic."""

from opgen.ir.nodes import Apply, Const, Node, apply
from opgen.passes.simplify.facts import ORDERS, Facts
from opgen.passes.simplify.intervals import I64
from opgen.passes.simplify.rules import either_order, integer, is_whole, parts, rule


def _on_integers(node: Node) -> tuple[str, Node, Node] | None:
    """The name and the operands of a binary primitive that meets no real."""
    if isinstance(node, Apply) and len(node.children) == 2 and all(map(is_whole, node.children)):
        return node.primitive.name, node.children[0], node.children[1]
    return None


@rule(before="where(index(N) + 1 <= N, x, y)", after="x", discards=True)
def settle_comparison(node: Node, facts: Facts) -> Node | None:
    """A comparison of integers whose order is known has one answer."""
    match _on_integers(node):
        case name, a, b if name in ORDERS:
            at, gap = ORDERS[name]
            lesser, greater = (b, a) if at else (a, b)
            if facts.ordered(lesser, greater, gap):
                return Const(True)
            return Const(False) if facts.ordered(greater, lesser, 1 - gap) else None
        case ("equal" | "not_equal") as name, a, b:
            if facts.ordered(a, b, 1) or facts.ordered(b, a, 1):
                return Const(name == "not_equal")
            return Const(name == "equal") if facts.ordered(a, b) and facts.ordered(b, a) else None
    return None


@rule(before="minimum(maximum(index(N), 0), N - 1)", after="index(N)", discards=True)
def settle_extreme(node: Node, facts: Facts) -> Node | None:
    """Of two integers whose order is known, so are the `minimum` and the `maximum`."""
    for lesser, greater in either_order(node, "minimum", "maximum") if is_whole(node) else ():
        if facts.ordered(lesser, greater):
            return lesser if parts(node)[0] == "minimum" else greater
    return None


@rule(before="abs(N - index(N))", after="N - index(N)")
def drop_abs(node: Node, facts: Facts) -> Node | None:
    """An integer that is never negative is its own size."""
    match parts(node):
        case "abs", Node() as value if is_whole(value) and facts.ordered(Const(0), value):
            return value
    return None


@rule(before="index(N) % N + index(M) // M", after="index(N)", discards=True)
def divide_small(node: Node, facts: Facts) -> Node | None:
    """From 0 to below the divisor, a number is its own remainder and its quotient is 0."""
    match _on_integers(node):
        case ("remainder" | "floor_divide") as name, a, b if facts.below(a, b):
            return a if name == "remainder" else Const(0)
    return None


@rule(before="(index(N) * 4 + index(C)) // 4", after="index(N)")
def divide_multiple(node: Node, facts: Facts) -> Node | None:
    """`(a * c + b) // c` is `a + b // c`, if `c` is positive and nothing wraps."""
    match _on_integers(node):
        case "floor_divide", dividend, divisor if split := _split(dividend, divisor, facts):
            return apply("add", split[0], apply("floor_divide", split[1], divisor))
    return None


@rule(before="(index(N) * 6 + u) % 3", after="u % 3", discards=True)
def drop_multiple(node: Node, facts: Facts) -> Node | None:
    """`(a * c + b) % c` is `b % c`, if `c` is positive and nothing wraps."""
    match _on_integers(node):
        case "remainder", dividend, divisor if split := _split(dividend, divisor, facts):
            return apply("remainder", split[1], divisor)
    return None


def _split(dividend: Node, divisor: Node, facts: Facts) -> tuple[Node, Node] | None:
    """`a` and `b`, if the dividend is `a * divisor + b`."""
    if not facts.never_wraps(dividend):
        return None
    for product, rest in either_order(dividend, "add") or [(dividend, Const(0))]:
        positive = facts.range(divisor).low > 0 or facts.below(rest, divisor)
        exact = positive and facts.never_wraps(product)
        for value, factor in either_order(product, "multiply") if exact else ():
            if factor is divisor:
                return value, rest
            if (k := integer(factor)) and (c := integer(divisor)) and k % c == 0:
                return apply("multiply", value, k // c), rest
    return None


@rule(before="i // 2 // 3", after="i // 6")
def merge_divisors(node: Node, _: Facts) -> Node | None:
    """Flooring twice by positive numbers is flooring once by their product."""
    match _on_integers(node):
        case "floor_divide", inner, last if parts(inner)[:1] == ("floor_divide",):
            first, second = integer(inner.children[1]) or 0, integer(last) or 0
            if first > 0 and 0 < first * second <= I64.high:
                return apply("floor_divide", inner.children[0], first * second)
    return None


@rule(before="i // 3 * 3 + i % 3", after="i", discards=True)
def join_quotient_and_remainder(node: Node, facts: Facts) -> Node | None:
    """A quotient and a remainder add up to the dividend, unless the divisor is 0."""
    for product, rest in either_order(node, "add") if is_whole(node) else ():
        match _on_integers(rest):
            case "remainder", a, c if facts.range(c).low > 0:
                if (apply("floor_divide", a, c), c) in either_order(product, "multiply"):
                    return a
    return None
