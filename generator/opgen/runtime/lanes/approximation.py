"""What the vector forms are built from: polynomials, tables, and the fields of a real."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.machine import multiply_add
from opgen.runtime.lanes.permutes import permuted
from opgen.runtime.lanes.vector import Operand, Vector, piecewise, select, shaped

FRACTION_BITS = {32: 23, 64: 52}
EXPONENT_BIAS = {32: 127, 64: 1023}
_LONGEST_CHAIN = 11

Pieces: TypeAlias = tuple[float, int, Sequence[Sequence[float]]]
"""An offset, a number of bits, and tables of the centres and the coefficients of 32 polynomials.

The piece that `x` is in comes from the exponent of `x + offset` and from so many bits of its
fraction. Pieces thus widen with `x`.
"""


def horner(x: Vector, coefficients: Sequence[Operand]) -> Vector:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = multiply_add(result, x, coefficient)
    return result


def polynomial(x: Vector, fits: Mapping[int, Sequence[float]]) -> Vector:
    """A long one goes as its even and odd terms, whose chains of operations can overlap."""
    terms = fits[x.width]
    if len(terms) <= _LONGEST_CHAIN:
        return horner(x, terms)
    rest = multiply_add(horner(x * x, terms[3::2]), x, horner(x * x, terms[2::2]))
    return horner(x, (*terms[:2], rest))


def odd_polynomial(x: Vector, square: Vector, fits: Mapping[int, Sequence[float]]) -> Vector:
    """`x + x³ P(x²)`. The sum with +0 costs nothing, and lets a zero keep its sign."""
    return multiply_add(x, multiply_add(square, polynomial(square, fits), 0), x)


def at_most(x: Vector, limit: float) -> Vector:
    """One instruction on x86, and NaN stays NaN."""
    return select(x > limit, limit, x)


def at_least(x: Vector, limit: float) -> Vector:
    return select(x < limit, limit, x)


def sign_bit(x: Vector) -> Vector:
    return x.bits() & -(1 << x.width - 1)


def flipped(x: Vector, sign: Vector) -> Vector:
    """`x`, negated where the highest bit of `sign` is set."""
    return (x.bits() ^ sign_bit(sign)).as_real()


def rounded_product(x: Vector, factor: float, steps: int = 1) -> tuple[Vector, Vector]:
    """`x * factor` to the nearest `1 / steps`, and a word whose low bits count those steps."""
    shifter = 1.5 * 2 ** FRACTION_BITS[x.width] / steps
    shifted = multiply_add(x, factor, shifter)
    return shifted - shifter, shifted.bits()


def power_of_two(exponent: Vector) -> Vector:
    """A normal real, from an integer of which only the low bits are read."""
    return (exponent + EXPONENT_BIAS[exponent.width] << FRACTION_BITS[exponent.width]).as_real()


def has_pieces(x: Vector) -> bool:
    """Whether a look-up among 32 reals like `x` is one instruction."""
    return setting().avx512 and x.width == 32


def look_up(table: Sequence[float], index: Vector) -> Vector:
    """The entries that the low bits of `index` name, of a table of two AVX-512 registers."""
    entries = Vector(shaped(index.as_real().element, len(table))(list(table)))
    return piecewise(lambda lanes: permuted(entries, lanes), len(table) // 2, index)


def in_pieces(x: Vector, pieces: Pieces) -> Vector:
    offset, bits, tables = pieces
    index = (x + offset).bits() >> FRACTION_BITS[32] - bits
    centre, *coefficients = (look_up(table, index) for table in tables)
    return horner(x - centre, coefficients)
