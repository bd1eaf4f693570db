"""Reals held as the sum of two, for the few steps that need more than the working precision."""

from dataclasses import dataclass

from opgen.runtime.lanes.approximation import FRACTION_BITS
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.machine import multiply_add
from opgen.runtime.lanes.vector import Vector


@dataclass(frozen=True, eq=False)
class Twofold:
    high: Vector
    low: Vector
    """Within a few units in the last place of `high`."""

    def times(self, factor: Vector) -> "Twofold":
        product = exact_product(self.high, factor)
        return Twofold(product.high, multiply_add(self.low, factor, product.low))

    def __mul__(self, other: "Twofold") -> "Twofold":
        product = self.times(other.high)
        return Twofold(product.high, multiply_add(self.high, other.low, product.low))

    def plus_smaller(self, other: "Twofold") -> "Twofold":
        total = ordered_sum(self.high, other.high)
        return Twofold(total.high, total.low + (self.low + other.low))


def ordered_sum(larger: Vector, smaller: Vector) -> Twofold:
    """Exact if `larger` is zero, or has no bit below the last place of `smaller`."""
    total = larger + smaller
    return Twofold(total, smaller - (total - larger))


def exact_product(a: Vector, b: Vector) -> Twofold:
    product = a * b
    if setting().fuses:
        return Twofold(product, multiply_add(a, b, -product))
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    lost = (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low
    return Twofold(product, lost)


def _halves(x: Vector) -> tuple[Vector, Vector]:
    high = (x.bits() & -(2 << FRACTION_BITS[x.width] // 2)).as_real()
    return high, x - high
