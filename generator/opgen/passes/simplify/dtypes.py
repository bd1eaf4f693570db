"""Questions about dtypes that must have the same answer in every call."""

import math
from collections.abc import Callable
from functools import cache

from opgen.core.dtypes import DType, limits
from opgen.core.terms import Term, bindings, resolve, variables

_MOST_BINDINGS = len(DType) ** 3


@cache
def in_every_call(holds: Callable[..., bool], *terms: Term) -> bool:
    """Whether `holds` is true of the terms' dtypes. False if there are too many calls to try."""
    if math.prod(len(variable.choices) for variable in variables(*terms)) > _MOST_BINDINGS:
        return False
    return all(
        holds(*(resolve(term, dtypes, work) for term in terms))
        for dtypes in bindings(*terms)
        for work in (DType.f32, DType.f64)
    )


def same_dtype(a: Term, b: Term) -> bool:
    return a == b or in_every_call(DType.__eq__, a, b)


def same_limits(a: Term, b: Term) -> bool:
    return a == b or in_every_call(_limits_agree, a, b)


def _limits_agree(a: DType, b: DType) -> bool:
    return limits(a) == limits(b)
