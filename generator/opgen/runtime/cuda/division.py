"""Divides all of a thread's lanes by one number, correctly rounded and with a single branch."""

from functools import reduce

from opgen.runtime.kernel.flow import either
from opgen.runtime.lanes.machine import absolute, copysign, maximum, multiply_add
from opgen.runtime.lanes.vector import Vector, select

_FEWEST_LANES = 8
"""With fewer, the reciprocal costs more than it saves."""


def divide_by_one(dividends: Vector, divisor: Vector) -> Vector:
    """`div.rn` finds a reciprocal and branches in every lane. This does each once.

    With a correctly rounded reciprocal, correcting the first quotient by its remainder rounds it
    correctly (Markstein's theorem), provided that no step overflows or underflows.
    """
    divisors = divisor.broadcast(dividends.count)
    if dividends.width != 32 or dividends.count < _FEWEST_LANES:
        return dividends / divisors

    def by_reciprocal() -> list[Vector]:
        first = dividends * reciprocals
        excess = multiply_add(divisors, first, -dividends)
        # The correction can lose the sign of a zero.
        return [copysign(multiply_add(-excess, reciprocals, first), first)]

    reciprocals = (1 / divisor).broadcast(dividends.count)
    return either(_in_range(dividends, divisor), by_reciprocal, lambda: [dividends / divisors])[0]


def _in_range(dividends: Vector, divisor: Vector) -> Vector:
    """Whether the reciprocal and the quotients are normal or 0, and the remainders are exact."""
    size = absolute(divisor)
    least, most = maximum(size * 2.0**-124, size.like(2.0**-100)), size * 2.0**126
    ranks = (_rank(each) for each in dividends.split(1))
    lowest = reduce(lambda a, b: select(a.below(b), a, b), ranks)
    highest = reduce(maximum, absolute(dividends).split(1))
    return (size >= 2.0**-126) & (size < 2.0**126) & _rank(least).below(lowest) & (highest < most)


def _rank(x: Vector) -> Vector:
    """An unsigned integer that orders magnitudes, but puts 0 last."""
    return (x.bits() << 1) - 1
