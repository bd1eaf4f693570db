"""Vector forms of erf and erfc."""

from opgen.runtime.lanes import coefficients, tables
from opgen.runtime.lanes.approximation import at_most, flipped, has_pieces, in_pieces, polynomial
from opgen.runtime.lanes.control import patched
from opgen.runtime.lanes.exponentials import exp, gaussian
from opgen.runtime.lanes.machine import absolute, multiply_add
from opgen.runtime.lanes.vector import Vector, piecewise, select

_SATURATES = {32: 4.0, 64: 6.0}
"""Here erf x rounds to one."""
_VANISHES = {32: 10.25, 64: 27.5}
"""Here e^(-x²) rounds to zero."""
_LAST_PIECE = 3.999
"""Here `ERFC_PIECES` end, and erfc(-x) rounds to two."""


def erf(x: Vector) -> Vector:
    size = at_most(absolute(x), _SATURATES[x.width])
    if has_pieces(x):
        return flipped(in_pieces(size, tables.ERF_PIECES), x)
    near_zero = multiply_add(size, polynomial(size * size, coefficients.ERF), size)
    near_one = 1 - exp(polynomial(size - 1, coefficients.ERF_TAIL))
    return flipped(select(size < 1, near_zero, near_one), x)


def erfc(x: Vector) -> Vector:
    # A register at a time, so that one far argument sends only its own register the long way.
    right = piecewise(_by_pieces, 16, x) if has_pieces(x) else _tail(x)
    return select(x < 0, 2 - right, right)


def _by_pieces(x: Vector) -> Vector:
    near = in_pieces(at_most(absolute(x), _LAST_PIECE), tables.ERFC_PIECES)
    return patched(near, x > _LAST_PIECE, lambda: _tail(x))


def _tail(x: Vector) -> Vector:
    """erfc |x|, however small."""
    size = at_most(absolute(x), _VANISHES[x.width])

    def times_erfcx(y: Vector) -> Vector:
        if has_pieces(x):
            return y * in_pieces(size, tables.ERFCX_PIECES)
        t = size / (size + 3)
        excess = t * polynomial(t - 0.5, coefficients.ERFC)
        return multiply_add(y, excess, y) / multiply_add(size, 2, 1)

    return gaussian(size, times_erfcx)
