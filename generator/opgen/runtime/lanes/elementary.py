"""The elementary functions of reals: the vector form where there is one, else the library's."""

from collections.abc import Callable

from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.library import library
from opgen.runtime.lanes.machine import sqrt
from opgen.runtime.lanes.vector import Vector

_VECTOR_FORMS: dict[str, Callable[..., Vector]] = {"rsqrt": lambda x: 1 / sqrt(x)}


def elementary(name: str, *operands: Vector) -> Vector:
    """The function that C calls `name`."""
    if setting().cuda or name not in _VECTOR_FORMS:
        return library(name, *operands)
    return _VECTOR_FORMS[name](*operands)
