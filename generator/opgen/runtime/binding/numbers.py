"""Which Python numbers a dtype takes, and as what."""

import reprlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from opgen.core.dtypes import DType, Kind, limits
from opgen.core.errors import DTypeError
from opgen.core.signature import Number

KINDS = {bool: Kind.BOOL, int: Kind.INT, float: Kind.REAL, complex: Kind.COMPLEX}

_TYPES = {kind: python_type for python_type, kind in KINDS.items()}
_NOUNS = {
    Kind.BOOL: "a bool",
    Kind.INT: "an integer",
    Kind.REAL: "a real number",
    Kind.COMPLEX: "a number",
}


@cache
def converter(name: str, dtype: DType) -> Callable[[Any], Number]:
    """Checks that a value fits `dtype`, and gives it the Python type of that kind, unrounded."""
    python_type, (low, high) = _TYPES[dtype.kind], limits(dtype)
    whole = dtype.kind <= Kind.INT
    accepted: set[type] = {
        each for each, kind in KINDS.items() if kind <= max(dtype.kind, Kind.INT)
    }
    if not whole:
        accepted.add(np.float64)
    expected = _NOUNS[dtype.kind]
    if dtype.kind is Kind.INT:
        expected += f" that fits {dtype} ({low} to {high})"

    def convert(value: Any) -> Number:
        if type(value) not in accepted or (whole and not low <= value <= high):
            raise DTypeError(f"`{name}` must be {expected}, but is {reprlib.repr(value)}")
        try:
            number: Number = python_type(value)
        except OverflowError:
            raise DTypeError(f"`{name}` is an integer too large for any real dtype") from None
        return number

    return convert
