"""Every tolerance of the generated tests.

The first ones are in units of the working precision's epsilon, times the size of the result.
`error_bounds` carries them through an op's graph, so that cancellation gets its due and no more.
"""

import math

from opgen.core.primitives import Primitive

ARITHMETIC = 1.0
FUNCTION = 4.0
LINK = 0.5
"""For each step of a product, a scan or a scatter, whose roundings may all go the same way."""
COMPLEX_FACTOR = 3.0
"""A complex operation is several real ones. Its error is measured against the result's modulus."""

WHOLE = 0.25
"""Whole numbers whose bound is below this are too small to round, so their result is exact."""

REFERENCE_SLACK = 2.0**-40
"""For the rounding in a `reference` itself, times its largest result or 1."""
EXAMPLE_SLACK = 1e-6
"""For the digits that an `example` leaves out, times the number written (or 1, if that is 0)."""
COPY_SLACK = 1e-5
"""An op that is always relatively this near to a copy or a constant is one, as `x / 3 * 3` is."""

DIFFERENCE_SLACK = 1e-6
"""For what a central difference leaves out, times the sizes of the changes that it sums."""
DIFFERENCE_NOISE = 2.0**-44
"""For the rounding in the two results that it subtracts, times the largest or 1."""
KINK = 1e-3
"""Where the slopes on the two sides differ relatively by more, a difference says nothing."""

_MOVES = {"negative", "detach", "complex", "real", "imag", "conj"}
_EXACT_ON_REALS = {"abs", "sign", "floor", "ceil", "round", "trunc"}


def of_primitive(primitive: Primitive, on_complex: bool) -> float:
    if primitive.name in _MOVES or (primitive.name in _EXACT_ON_REALS and not on_complex):
        return 0.0
    allowance = FUNCTION if primitive.costly else ARITHMETIC
    return allowance * COMPLEX_FACTOR if on_complex else allowance


def of_tree(count: int) -> float:
    """For a sum that must not lose accuracy with its length, times the sum of its terms' sizes."""
    return min(max(count - 1, 0), 2 + math.log2(max(count, 1)))
