"""How large a formula gets when z3 multiplies it out, during which z3 counts no steps."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

_MAX_TERMS = 1000
_MAX_MAGNITUDE = 2 ** (64 * 16)
"""That of a product of 16 sizes."""


class Growth(NamedTuple):
    """Upper bounds. Without arguments, those of a variable."""

    terms: int = 1
    magnitude: int = 2**63


def grown(primitive: str | None, operands: Sequence[Growth], last: int | None) -> Growth | None:
    """None where the solver had better not be told. `last` is the last operand, if a literal."""
    if primitive == "power" and last is not None and 0 <= last < 64:
        primitive, operands = "multiply", [operands[0]] * last
    elif primitive == "left_shift" and last is not None and 0 <= last < 64:
        primitive, operands = "multiply", [operands[0], Growth(1, 2**last)]
    terms, magnitudes = [each.terms for each in operands], [each.magnitude for each in operands]
    if primitive == "multiply":
        if prod(terms) > _MAX_TERMS:
            return None
        result = Growth(prod(terms), prod(magnitudes))
    elif primitive in ("add", "subtract", "negative"):
        result = Growth(min(sum(terms), _MAX_TERMS), sum(magnitudes))
    else:
        result = Growth(1, max([Growth().magnitude, *magnitudes]))
    return result if result.magnitude <= _MAX_MAGNITUDE else None
