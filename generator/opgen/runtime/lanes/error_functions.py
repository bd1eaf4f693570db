"""Vector forms of erf and erfc."""

from opgen.runtime.lanes import coefficients
from opgen.runtime.lanes.approximation import (
    at_most,
    exact_square,
    flipped,
    has_tables,
    horner,
    piece_at,
    polynomial,
)
from opgen.runtime.lanes.exponentials import decay, exp
from opgen.runtime.lanes.machine import absolute, multiply_add
from opgen.runtime.lanes.vector import Vector, select

_SATURATES = {32: 4.0, 64: 6.0}
"""Here erf x rounds to one."""
_VANISHES = {32: 10.25, 64: 27.5}
"""Here e^(-x²) rounds to zero."""


def erf(x: Vector) -> Vector:
    size = at_most(absolute(x), _SATURATES[x.width])
    if has_tables(x):
        return flipped(horner(size, piece_at(size, coefficients.ERF_PIECES)), x)
    near_zero = multiply_add(size, polynomial(size * size, coefficients.ERF), size)
    near_one = 1 - exp(polynomial(size - 1, coefficients.ERF_TAIL))
    return flipped(select(size < 1, near_zero, near_one), x)


def erfc(x: Vector) -> Vector:
    size = at_most(absolute(x), _VANISHES[x.width])

    def times_erfcx(gaussian: Vector) -> Vector:
        if has_tables(x):
            centre, *terms = piece_at(size, coefficients.ERFCX_PIECES)
            return gaussian * horner(size - centre, terms)
        t = size / (size + 3)
        excess = t * polynomial(t - 0.5, coefficients.ERFC)
        return multiply_add(gaussian, excess, gaussian) / multiply_add(size, 2, 1)

    right = decay(*exact_square(size), times_erfcx)
    return select(x < 0, 2 - right, right)
