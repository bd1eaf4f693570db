"""Vector forms of the exponential and hyperbolic functions."""

import math
from collections.abc import Callable

from opgen.runtime.lanes import coefficients
from opgen.runtime.lanes.approximation import (
    FRACTION_BITS,
    at_least,
    at_most,
    flipped,
    has_tables,
    horner,
    look_up,
    odd_polynomial,
    piece_at,
    polynomial,
    power_of_two,
    rounded_product,
)
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.machine import absolute, avx512, multiply_add
from opgen.runtime.lanes.vector import Vector, select

_LN2 = math.log(2)

_VANISHES = {32: -104.0, 64: -746.0}
"""Below this, e^x rounds to zero."""
_OVERFLOWS = {32: 90.0, 64: 711.0}
"""Above this, even half of e^x is infinite."""
_SATURATES = {32: 9.25, 64: 19.5}
"""Here tanh x rounds to one."""


def _rest(x: Vector, n: Vector) -> Vector:
    """`x - n log 2`."""
    high, low = coefficients.LN2[x.width]
    return multiply_add(n, -low, multiply_add(n, -high, x))


def _raised(
    x: Vector,
    doublings: float,
    rest: Callable[[Vector, Vector], Vector],
    adjust: Callable[[Vector], Vector],
) -> Vector:
    """`adjust(e^r) 2^n`, where `n` is near `x * doublings` and `r` is `rest(x, n)`.

    Lanes that vanish are masked out of the scaling, since many processors underflow slowly.
    """
    low, high = (limit[x.width] / _LN2 / doublings for limit in (_VANISHES, _OVERFLOWS))
    vanishes = x < low
    if has_tables(x):
        # No clamp is needed: the quadratic is positive everywhere, and `scalef` overflows even a
        # NaN if `n` is infinite. It also drops the fraction of `n`, which the table supplies.
        n, word = rounded_product(x, doublings, len(coefficients.EXP_STEPS))
        r, step = rest(x, n), look_up(coefficients.EXP_STEPS, word)
        near_one = multiply_add(step * r, horner(r, coefficients.EXP_STEP), step)
        return select(vanishes, 0, avx512("scalef", adjust(near_one), n))

    x = select(vanishes, 0, at_most(x, high))
    n, word = rounded_product(x, doublings)
    near_one = adjust(horner(rest(x, n), (1, 1, *coefficients.EXPM1[x.width])))
    if setting().avx512:
        return select(vanishes, 0, avx512("scalef", near_one, n))
    # 2^n itself may be out of range, but its halves are not.
    half = word >> 1
    return select(vanishes, 0, near_one * power_of_two(half) * power_of_two(word - half))


def exp(x: Vector) -> Vector:
    return _raised(x, 1 / _LN2, _rest, lambda y: y)


def exp2(x: Vector) -> Vector:
    return _raised(x, 1, lambda x, n: (x - n) * _LN2, lambda y: y)


def decay(x: Vector, tail: Vector, multiply: Callable[[Vector], Vector]) -> Vector:
    """`multiply(e^-(x + tail))`, where `multiply` acts before the result can be subnormal."""
    return _raised(-x, 1 / _LN2, lambda x, n: _rest(x, n) - tail, multiply)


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
    return _raised(x, 1 / _LN2, _rest, lambda y: y * 0.5)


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
    if has_tables(x):
        return flipped(horner(size, piece_at(size, coefficients.TANH_PIECES)), x)
    grown = _scaled_expm1(size + size, 0)
    return flipped(grown / (grown + 2), x)
