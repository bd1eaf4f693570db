"""The vector form of a real power.

The logarithm carries some ten further bits, so that a result that can be exact is.
"""

import math

from opgen.runtime.lanes import coefficients, tables
from opgen.runtime.lanes.approximation import flipped, look_up, polynomial, rounded_product
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.control import patched
from opgen.runtime.lanes.exponentials import VANISHES, fine_exp
from opgen.runtime.lanes.logarithms import fine_log
from opgen.runtime.lanes.machine import (
    absolute,
    avx512,
    is_inf,
    multiply_add,
    rint,
    rough_reciprocal,
)
from opgen.runtime.lanes.twofold import ordered_sum
from opgen.runtime.lanes.vector import Vector, select

_AROUND_ONE = 0b0111
"""For `getmant`: without the sign, and from 3/4 to 3/2."""


def power(base: Vector, exponent: Vector) -> Vector:
    square = base * base
    product = select(exponent.equals(2), square, square * base)
    # For a literal 2 or 3, LLVM drops the general case.
    general = exponent.differs(2) & exponent.differs(3)
    return patched(product, general, lambda: _general(base, exponent), likely=True)


def _general(base: Vector, exponent: Vector) -> Vector:
    size = absolute(base)
    if not setting().avx512:
        return _with_special_cases(base, exponent, fine_exp(fine_log(size).times(exponent)))
    raised, in_range = _exp_of_product(exponent, *_log_by_table(base))

    def unusual() -> Vector:
        extreme = select((size > 1).equals(exponent > 0), base.like(math.inf), 0)
        extreme = select(base.is_nan() | exponent.is_nan(), math.nan, extreme)
        return _with_special_cases(base, exponent, select(in_range, raised, extreme))

    return patched(raised, ~(in_range & (base > 0)), unusual)


def _with_special_cases(base: Vector, exponent: Vector, raised: Vector) -> Vector:
    """From the power of the base's magnitude."""
    whole, half = rint(exponent).equals(exponent), exponent * 0.5
    signed = select(whole & rint(half).differs(half), flipped(raised, base), raised)
    undefined = (base < 0) & ~is_inf(base) & ~whole
    one = exponent.equals(0) | base.equals(1) | absolute(base).equals(1) & is_inf(exponent)
    return select(one, 1, select(undefined, math.nan, signed))


def _log_by_table(x: Vector) -> tuple[Vector, Vector]:
    """log |x|, as a sum whose second term is under a thousandth of the first."""
    fraction = avx512("getmant", x, immediate=_AROUND_ONE)
    n = avx512("getexp", x) - avx512("getexp", fraction)
    highs, lows = tables.LOG_STEPS[x.width]
    step, word = rounded_product(rough_reciprocal(fraction), 1, len(highs))
    r = multiply_add(fraction, step, -1)  # Exact, since the step has so few bits.
    half = r * -0.5
    parabola = multiply_add(half, r, r)
    high, low = coefficients.LN2[x.width]
    total = ordered_sum(multiply_add(n, high, look_up(highs, word)), parabola)
    lost = multiply_add(n, low, look_up(lows, word)) + multiply_add(half, r, r - parabola)
    cubic = polynomial(r, coefficients.LOG_STEP)
    return total.high, multiply_add(r * r * r, cubic, lost + total.low)


def _exp_of_product(factor: Vector, head: Vector, tail: Vector) -> tuple[Vector, Vector]:
    """e^(factor (head + tail)), and the lanes in which it is near enough to 1 to be right."""
    small = factor * tail
    rough = multiply_add(factor, head, small)
    highs, lows = tables.EXP_STEPS[head.width]
    n, word = rounded_product(rough, 1 / math.log(2), len(highs))
    high, low = coefficients.LN2[head.width]
    r = multiply_add(factor, head, n * -high) + multiply_add(n, -low, small)
    step = look_up(highs, word)
    rise = multiply_add(step * r, polynomial(r, coefficients.FINE_EXP_STEP), look_up(lows, word))
    return avx512("scalef", step + rise, n), absolute(rough) < -VANISHES[head.width]
