"""The elementary functions of reals: vector forms on the CPU, and mostly libdevice's on CUDA."""

from collections.abc import Callable

from opgen.runtime.lanes import error_functions, exponentials, logarithms, powers, trigonometry
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.library import library
from opgen.runtime.lanes.machine import sqrt
from opgen.runtime.lanes.vector import Vector

VECTOR_FORMS: dict[str, Callable[..., Vector]] = {
    "rsqrt": lambda x: 1 / sqrt(x),
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "expm1": exponentials.expm1,
    "sinh": exponentials.sinh,
    "cosh": exponentials.cosh,
    "tanh": exponentials.tanh,
    "log": logarithms.log,
    "log2": logarithms.log2,
    "log10": logarithms.log10,
    "log1p": logarithms.log1p,
    "asinh": logarithms.asinh,
    "acosh": logarithms.acosh,
    "atanh": logarithms.atanh,
    "pow": powers.power,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "asin": trigonometry.asin,
    "acos": trigonometry.acos,
    "atan": trigonometry.atan,
    "atan2": trigonometry.atan2,
    "erf": error_functions.erf,
    "erfc": error_functions.erfc,
}

_ALSO_ON_CUDA = ("pow", "log2")
"""libdevice's miss results that could be exact, such as 8 ** 7 and log2(2 ** -96)."""


def elementary(name: str, *operands: Vector) -> Vector:
    """The function that C calls `name`."""
    if setting().cuda and name not in _ALSO_ON_CUDA:
        return library(name, *operands)
    return VECTOR_FORMS[name](*operands)
