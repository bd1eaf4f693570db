"""Vector forms of the circular functions and their inverses."""

import math
from collections.abc import Callable

from opgen.runtime.lanes import coefficients
from opgen.runtime.lanes.approximation import (
    flipped,
    horner,
    odd_polynomial,
    rounded_product,
)
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.control import patched
from opgen.runtime.lanes.library import library
from opgen.runtime.lanes.machine import absolute, multiply_add, sqrt
from opgen.runtime.lanes.vector import Vector, select

_REDUCIBLE = {32: 2.0**17, 64: 2.0**30}
"""The largest angle for which the parts of pi / 2 have enough digits."""
_REDUCIBLE_UNFUSED = {32: 2.0**13, 64: 2.0**20}


def _rest(x: Vector, n: Vector) -> Vector:
    """`x - n pi / 2`."""
    if setting().fuses:
        for part in coefficients.HALF_PI[x.width]:
            x = multiply_add(n, -part, x)
        return x
    gained = x.like(0)
    for part in coefficients.HALF_PI_SHORT[x.width]:
        before, term = x, n * part
        x = before - term
        gained += (x - before) + term
    return x - gained


def _circular(name: str, x: Vector, form: Callable[[Vector, Vector, Vector], Vector]) -> Vector:
    """`form(turns, a, b)`, where `a` and `b` are sin x and cos x but for their signs.

    The top two bits of `turns` count quarter turns. Everything before `form` is the same for all
    the functions, so LLVM computes it once for an angle.
    """
    n, word = rounded_product(x, 2 / math.pi)
    r = _rest(x, n)
    square = r * r
    sine = odd_polynomial(r, square, coefficients.SIN)
    cosine = horner(square, (1, *coefficients.COS[x.width]))
    swap = (word & 1).differs(0)
    usual = form(word << x.width - 2, select(swap, cosine, sine), select(swap, sine, cosine))
    limit = (_REDUCIBLE if setting().fuses else _REDUCIBLE_UNFUSED)[x.width]
    return patched(usual, absolute(x) > limit, lambda: library(name, x))


def sin(x: Vector) -> Vector:
    return _circular("sin", x, lambda turns, a, _: flipped(a, turns))


def cos(x: Vector) -> Vector:
    return _circular("cos", x, lambda turns, _, b: flipped(b, turns + (1 << x.width - 2)))


def tan(x: Vector) -> Vector:
    return _circular("tan", x, lambda turns, a, b: flipped(a / b, turns << 1))


def _from_quarter_turns(count: int, angle: Vector) -> Vector:
    """`count * pi / 2 - angle`."""
    high, low, _ = coefficients.HALF_PI[angle.width]
    return count * high - (angle - count * low)


def _arcsine(size: Vector) -> tuple[Vector, Vector]:
    """Where `size` is over a half, and there half its arccosine; elsewhere its arcsine."""
    steep = size > 0.5
    square = select(steep, multiply_add(size, -0.5, 0.5), size * size)
    return steep, odd_polynomial(select(steep, sqrt(square), size), square, coefficients.ASIN)


def asin(x: Vector) -> Vector:
    steep, angle = _arcsine(absolute(x))
    return flipped(select(steep, _from_quarter_turns(1, angle + angle), angle), x)


def acos(x: Vector) -> Vector:
    steep, angle = _arcsine(absolute(x))
    near_an_end = select(x < 0, _from_quarter_turns(2, angle + angle), angle + angle)
    return select(steep, near_an_end, _from_quarter_turns(1, flipped(angle, x)))


def _arctangent(steep: Vector, ratio: Vector) -> Vector:
    """The angle whose tangent, or where `steep` whose cotangent, is `ratio`, from 0 to 1."""
    angle = odd_polynomial(ratio, ratio * ratio, coefficients.ATAN)
    return select(steep, _from_quarter_turns(1, angle), angle)


def atan(x: Vector) -> Vector:
    size = absolute(x)
    return flipped(_arctangent(size > 1, select(size > 1, 1 / size, size)), x)


def atan2(y: Vector, x: Vector) -> Vector:
    rise, run = absolute(y), absolute(x)
    steep = rise > run
    ratio = select(steep, run, rise) / select(steep, rise, run)
    # Two zeros lie on the axis, and two infinities on the diagonal.
    ratio = select(rise.equals(run), select(run > 0, 1, run), ratio)
    angle = _arctangent(steep, ratio)
    return flipped(select(x.bits() < 0, _from_quarter_turns(2, angle), angle), y)
