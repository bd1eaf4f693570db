"""Vector forms of erf and erfc."""

from opgen.runtime.lanes import coefficients
from opgen.runtime.lanes.approximation import at_most, flipped, has_tables, in_pieces, polynomial
from opgen.runtime.lanes.exponentials import exp, gaussian
from opgen.runtime.lanes.machine import absolute, multiply_add
from opgen.runtime.lanes.vector import Vector, select

_SATURATES = {32: 4.0, 64: 6.0}
"""Here erf x rounds to one."""
_VANISHES = {32: 10.25, 64: 27.5}
"""Here e^(-x²) rounds to zero."""


def erf(x: Vector) -> Vector:
    size = at_most(absolute(x), _SATURATES[x.width])
    if has_tables(x):
        return flipped(in_pieces(size, coefficients.ERF_PIECES), x)
    near_zero = multiply_add(size, polynomial(size * size, coefficients.ERF), size)
    near_one = 1 - exp(polynomial(size - 1, coefficients.ERF_TAIL))
    return flipped(select(size < 1, near_zero, near_one), x)


def erfc(x: Vector) -> Vector:
    size = at_most(absolute(x), _VANISHES[x.width])

    def times_erfcx(y: Vector) -> Vector:
        if has_tables(x):
            return y * in_pieces(size, coefficients.ERFCX_PIECES)
        t = size / (size + 3)
        excess = t * polynomial(t - 0.5, coefficients.ERFC)
        return multiply_add(y, excess, y) / multiply_add(size, 2, 1)

    right = gaussian(size, times_erfcx)
    return select(x < 0, 2 - right, right)
