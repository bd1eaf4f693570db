"""The real primitives that are put together from exact operations."""

from opgen.runtime.lanes.approximation import FRACTION_BITS
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.control import patched
from opgen.runtime.lanes.library import library
from opgen.runtime.lanes.machine import absolute, copysign, floor, is_inf, multiply_add
from opgen.runtime.lanes.vector import Vector, select


def floor_divmod(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """As NumPy's `divmod`: the quotient comes from the exact remainder, so the two agree."""
    rest = _truncated_remainder(a, b)
    overshot = select(b < 0, rest > 0, rest < 0)
    nearly_whole = (a - rest) / b - overshot.to(a.element)
    whole = floor(nearly_whole)
    whole = select(nearly_whole - whole > 0.5, whole + 1, whole)
    quotient = select(nearly_whole.equals(0), copysign(0, a / b), whole)
    remainder = select(rest.equals(0), copysign(0, b), select(overshot, rest + b, rest))
    return select(b.equals(0), a / b, quotient), remainder


def _truncated_remainder(a: Vector, b: Vector) -> Vector:
    """C's `fmod`. A quotient that a real counts exactly is at most 1 too large once rounded."""
    if setting().cuda or not setting().fuses:
        return library("fmod", a, b)
    dividend, divisor = absolute(a), absolute(b)
    quotient = floor(dividend / divisor)
    rest = multiply_add(-quotient, divisor, dividend)
    rest = copysign(select(rest < 0, rest + divisor, rest), a)
    uncounted = (quotient >= 2.0 ** (FRACTION_BITS[a.width] + 1)) | is_inf(b)
    return patched(rest, uncounted, lambda: library("fmod", a, b))


def sign(x: Vector) -> Vector:
    return select(x > 0, 1, select(x < 0, -1, select(x.equals(0), 0, x)))
