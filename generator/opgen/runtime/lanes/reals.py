"""The real primitives that are put together from exact operations."""

from opgen.runtime.lanes.library import library
from opgen.runtime.lanes.machine import copysign, floor
from opgen.runtime.lanes.vector import Vector, select


def floor_divmod(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """As NumPy's `divmod`: the quotient comes from the exact remainder, so the two agree."""
    rest = library("fmod", a, b)
    overshot = select(b < 0, rest > 0, rest < 0)
    nearly_whole = (a - rest) / b - overshot.to(a.element)
    whole = floor(nearly_whole)
    whole = select(nearly_whole - whole > 0.5, whole + 1, whole)
    quotient = select(nearly_whole.equals(0), copysign(0, a / b), whole)
    remainder = select(rest.equals(0), copysign(0, b), select(overshot, rest + b, rest))
    return select(b.equals(0), a / b, quotient), remainder


def sign(x: Vector) -> Vector:
    return select(x > 0, 1, select(x < 0, -1, select(x.equals(0), 0, x)))
