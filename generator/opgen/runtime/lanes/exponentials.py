"""Vector forms of the exponential and hyperbolic functions."""

import math
from collections.abc import Callable, Mapping, Sequence

from opgen.runtime.lanes import coefficients, tables
from opgen.runtime.lanes.approximation import (
    FRACTION_BITS,
    at_least,
    at_most,
    flipped,
    has_pieces,
    horner,
    in_pieces,
    look_up,
    odd_polynomial,
    polynomial,
    power_of_two,
    rounded_product,
)
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.machine import absolute, avx512, multiply_add
from opgen.runtime.lanes.twofold import Twofold, exact_product, ordered_sum
from opgen.runtime.lanes.vector import Vector, select

_LN2 = math.log(2)

VANISHES = {32: -104.0, 64: -746.0}
"""Below this, e^x rounds to zero."""
_OVERFLOWS = {32: 90.0, 64: 711.0}
"""Above this, even half of e^x is infinite."""
_SATURATES = {32: 9.25, 64: 19.5}
"""Here tanh x rounds to one."""


def _rest(x: Vector, n: Vector) -> Vector:
    """`x - n log 2`."""
    high, low = coefficients.LN2[x.width]
    return multiply_add(n, -low, multiply_add(n, -high, x))


def _scaled(x: Vector, doublings: float, near_one: Callable[[Vector, Vector], Vector]) -> Vector:
    """`near_one(x, n) 2^n`, where `n` is the integer nearest to `x * doublings`."""
    vanishes = _vanishes(x, doublings)
    x = select(vanishes, 0, at_most(x, _OVERFLOWS[x.width] / _LN2 / doublings))
    n, word = rounded_product(x, doublings)
    if setting().avx512:
        return select(vanishes, 0, avx512("scalef", near_one(x, n), n))
    # 2^n itself may be out of range, but its halves are not.
    half = word >> 1
    return select(vanishes, 0, near_one(x, n) * power_of_two(half) * power_of_two(word - half))


def _vanishes(x: Vector, doublings: float) -> Vector:
    """The lanes to keep out of the scaling, since many processors are slow to underflow."""
    return x < VANISHES[x.width] / _LN2 / doublings


def _raised(
    x: Vector,
    doublings: float = 1 / _LN2,
    rest: Callable[[Vector, Vector], Vector] = _rest,
    multiply: Callable[[Vector], Vector] = lambda y: y,
    within_step: Mapping[int, Sequence[float]] = coefficients.EXP_STEP,
) -> Vector:
    """`multiply(e^r) 2^n`, where `n` is near `x * doublings` and `r` is `rest(x, n)`."""
    if not setting().avx512:
        series = (1, 1, *coefficients.EXPM1[x.width])
        return _scaled(x, doublings, lambda x, n: multiply(horner(rest(x, n), series)))
    # The usual polynomial needs no clamp: it is positive everywhere, and `scalef` overflows even a
    # NaN if `n` is infinite. It also drops the fraction of `n`, which the table makes up for.
    steps, _ = tables.EXP_STEPS[x.width]
    n, word = rounded_product(x, doublings, len(steps))
    r, step = rest(x, n), look_up(steps, word)
    near_one = multiply_add(step * r, polynomial(r, within_step), step)
    return select(_vanishes(x, doublings), 0, avx512("scalef", multiply(near_one), n))


def exp(x: Vector) -> Vector:
    return _raised(x)


def exp2(x: Vector) -> Vector:
    return _raised(x, 1, lambda x, n: (x - n) * _LN2)


def gaussian(x: Vector, multiply: Callable[[Vector], Vector]) -> Vector:
    """`multiply(e^(-x²))` for a bounded `x`. `multiply` acts before the result can be subnormal."""
    power = exact_product(-x, x)
    return _raised(
        power.high,
        rest=lambda x, n: _rest(x, n) + power.low,
        multiply=multiply,
        within_step=coefficients.FINE_EXP_STEP,
    )


def fine_exp(power: Twofold) -> Vector:
    """Within a unit in the last place, so that a result that can be exact is."""

    def near_one(x: Vector, n: Vector) -> Vector:
        high, low = coefficients.LN2[x.width]
        in_range = absolute(power.high) < -VANISHES[x.width]
        tail = multiply_add(n, -low, select(in_range, power.low, 0))
        r = ordered_sum(multiply_add(n, -high, x), tail)
        head = ordered_sum(x.like(1), r.high)
        curve = r.high * r.high * polynomial(r.high, coefficients.EXPM1)
        return head.high + (multiply_add(r.low, head.high, head.low) + curve)

    return _scaled(power.high, 1 / _LN2, near_one)


def _scaled_expm1(x: Vector, exponent: int) -> Vector:
    """`(e^x - 1) 2^exponent`, for an `x` at which `e^x 2^exponent` is normal."""
    n, word = rounded_product(x, 1 / _LN2)
    r, scale = _rest(x, n), power_of_two(word + exponent)
    small = multiply_add(r * r, polynomial(r, coefficients.EXPM1), r)
    return multiply_add(scale, small, scale - 2.0**exponent)


def expm1(x: Vector) -> Vector:
    clamped = at_least(at_most(x, _OVERFLOWS[x.width] - 1), -2 * _SATURATES[x.width])
    tiny = absolute(x) < 2.0 ** -(FRACTION_BITS[x.width] + 1)
    return select(tiny, x, _scaled_expm1(clamped, -1) * 2)


def _half_exp(x: Vector) -> Vector:
    return _raised(x, multiply=lambda y: y * 0.5)


def cosh(x: Vector) -> Vector:
    half = _half_exp(absolute(x))
    return half + 0.25 / half


def sinh(x: Vector) -> Vector:
    size = absolute(x)
    half = _half_exp(size)
    near_zero = odd_polynomial(x, x * x, coefficients.SINH)
    return select(size < 1, near_zero, flipped(half - 0.25 / half, x))


def tanh(x: Vector) -> Vector:
    size = at_most(absolute(x), _SATURATES[x.width])
    if has_pieces(x):
        return flipped(in_pieces(size, tables.TANH_PIECES), x)
    grown = _scaled_expm1(size + size, 0)
    return flipped(grown / (grown + 2), x)
