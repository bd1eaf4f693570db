"""Vector forms of the logarithms and the inverse hyperbolic functions."""

import math

from opgen.runtime.lanes import coefficients
from opgen.runtime.lanes.approximation import FRACTION_BITS, flipped, polynomial
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.machine import absolute, avx512, multiply_add, sqrt
from opgen.runtime.lanes.twofold import Twofold, ordered_sum
from opgen.runtime.lanes.vector import I32, Vector, select

_EDGES = 0x03530422
"""For `fixupimm`: NaN from NaN or a negative number, -inf from 0, inf from inf, else no change."""
_FROM_ONE = 0b0100
"""For `getmant`: without the sign, and from 1 to 2."""
_LEAST_NORMAL = {32: 2.0**-126, 64: 2.0**-1022}
_SWAMPS_ONE = {32: 2.0**13, 64: 2.0**28}
"""From here on, x² + 1 and x² - 1 are x²."""


def _split_normal(x: Vector) -> tuple[Vector, Vector]:
    """`n` and `f` in `x = 2^n (1 + f)`, where `1 + f` is between √½ and √2."""
    shift = FRACTION_BITS[x.width]
    n = x.bits() - x.like(math.sqrt(0.5)).bits() >> shift
    return n.to(I32).to(x.element), (x.bits() - (n << shift)).as_real() - 1


def _split(x: Vector) -> tuple[Vector, Vector]:
    if setting().avx512:
        n, fraction = avx512("getexp", x), avx512("getmant", x, immediate=_FROM_ONE)
        high = fraction > math.sqrt(2)
        return select(high, n + 1, n), select(high, fraction * 0.5, fraction) - 1
    shift, subnormal = FRACTION_BITS[x.width], x < _LEAST_NORMAL[x.width]
    n, f = _split_normal(select(subnormal, x * 2.0**shift, x))
    return select(subnormal, n - shift, n), f


def _log1p_near_zero(f: Vector) -> Vector:
    s = f / (f + 2)
    square = s * s
    # 2s is f - sf, which puts the quotient's rounding error in the smaller term.
    return multiply_add(s, multiply_add(square, polynomial(square, coefficients.LOG), -f), f)


def _plus_multiple(y: Vector, n: Vector, parts: tuple[float, ...]) -> Vector:
    high, low = parts
    return multiply_add(n, high, multiply_add(n, low, y))


def _with_edges(x: Vector, logarithm: Vector) -> Vector:
    if setting().avx512:
        return avx512("fixupimm", logarithm, x, x.bits().like(_EDGES), immediate=0, merges=True)
    finite = select(x.equals(0), -math.inf, select(x < math.inf, logarithm, x))
    return select(x < 0, math.nan, finite)


def log(x: Vector) -> Vector:
    n, f = _split(x)
    return _with_edges(x, _plus_multiple(_log1p_near_zero(f), n, coefficients.LN2[x.width]))


def log2(x: Vector) -> Vector:
    n, f = _split(x)
    return _with_edges(x, multiply_add(_log1p_near_zero(f), 1 / math.log(2), n))


def log10(x: Vector) -> Vector:
    n, f = _split(x)
    fraction = _log1p_near_zero(f) * math.log10(math.e)
    return _with_edges(x, _plus_multiple(fraction, n, coefficients.LOG10_2[x.width]))


def _doubled_log1p(x: Vector, doubled: Vector | None = None) -> Vector:
    """`log(1 + x)`, or `log(2 (1 + x))` in the `doubled` lanes."""
    total = x + 1
    n, f = _split_normal(total)
    if doubled is not None:
        n = select(doubled, n + 1, n)
    lost = (x - (total - 1)) / total
    return _with_edges(
        total, _plus_multiple(_log1p_near_zero(f) + lost, n, coefficients.LN2[x.width])
    )


def log1p(x: Vector) -> Vector:
    return select(x.equals(0), x, _doubled_log1p(x))


def asinh(x: Vector) -> Vector:
    size = absolute(x)
    large = size > _SWAMPS_ONE[x.width]
    excess = multiply_add(size, size / (sqrt(multiply_add(size, size, 1)) + 1), size)
    return flipped(_doubled_log1p(select(large, size - 1, excess), large), x)


def acosh(x: Vector) -> Vector:
    above, large = x - 1, x > _SWAMPS_ONE[x.width]
    excess = above + sqrt(multiply_add(above, above, above + above))
    return select(x < 1, math.nan, _doubled_log1p(select(large, above, excess), large))


def atanh(x: Vector) -> Vector:
    size = absolute(x)
    return flipped(_doubled_log1p((size + size) / (1 - size)) * 0.5, x)


def fine_log(x: Vector) -> Twofold:
    """With the ten or so further bits that raising e to a multiple of it needs."""
    n, f = _split(x)
    divisor = ordered_sum(f.like(2), f)
    inverse = 1 / divisor.high
    rough = f * inverse
    back = divisor.times(rough)
    s = Twofold(rough, ((f - back.high) - back.low) * inverse)
    square = s * s
    lead, lead_low = coefficients.TWO_THIRDS[x.width]
    series = ordered_sum(
        x.like(lead),
        multiply_add(square.high, polynomial(square.high, coefficients.FINE_LOG), lead_low),
    )
    high, low = coefficients.LN2[x.width]
    fraction = Twofold(s.high * 2, s.low * 2).plus_smaller(s * square * series)
    total = ordered_sum(n * high, n * low).plus_smaller(fraction)
    return Twofold(_with_edges(x, total.high), total.low)
