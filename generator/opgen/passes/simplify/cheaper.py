"""Cheaper forms.

These come after the other rules, from which they would hide a division, and after products are
fused into sums, so that a quotient which becomes a product is still rounded on its own.
"""

import math

from opgen.ir.nodes import Const, Node, apply
from opgen.passes.simplify.facts import Facts
from opgen.passes.simplify.rules import integer, is_whole, may_be_complex, parts, rule

_NORMAL_IN_F32 = range(-126, 127)


def _log2(node: Node) -> int | None:
    """Of a literal that is a power of two, whatever its sign."""
    if not isinstance(node, Const):
        return None
    fraction, exponent = math.frexp(node.value.real)
    exact = abs(fraction) == 0.5 and abs(node.value) == 2.0 ** (exponent - 1)
    return exponent - 1 if exact else None


@rule(before="i // 8 + i % 8", after="(i >> 3) + (i & 7)")
def divide_by_shift(node: Node, _: Facts) -> Node | None:
    """Vectors have no integer division. A shift floors as `//` does, for negative numbers too."""
    match parts(node) if is_whole(node) and not node.uniform else ():
        case "floor_divide", a, b if (integer(b) or 0) > 0 and (bits := _log2(b)):
            return apply("right_shift", a, bits)
        case "remainder", a, b if (integer(b) or 0) > 0 and (bits := _log2(b)):
            return apply("bitwise_and", a, 2**bits - 1)
    return None


@rule(before="x / 2", after="x * 0.5")
def divide_by_product(node: Node, _: Facts) -> Node | None:
    """The reciprocal of a power of two is exact, and that of no other number is."""
    match parts(node) if not may_be_complex(node) and not node.uniform else ():
        case "divide", a, Const(value=divisor) as b if _log2(b) in _NORMAL_IN_F32:
            return apply("multiply", a, 1 / divisor)
    return None
