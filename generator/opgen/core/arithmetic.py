"""The language's arithmetic on NumPy arrays, where NumPy's own differs or has none.

Arguments of one call have the same value type. Callers silence NumPy's floating-point warnings.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.core.dtypes import DType, Kind, limits, promote

Array = NDArray[Any]


def power(base: Array, exponent: Array) -> Array:
    """A negative integer power truncates: it is 0 unless the base is 1 or -1."""
    if base.dtype.kind == "c":
        return np.asarray(np.power(base, exponent))
    if base.dtype.kind == "f":  # A square is rounded once, which NumPy's power does not promise.
        return np.where(exponent == 2, base * base, np.power(base, exponent))
    raised = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, raised)


def rounding(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Integers are already whole."""
    return lambda x: function(x) if x.dtype.kind == "f" else x


def from_math(function: Callable[[float], float]) -> Callable[[Array], Array]:
    vectorized = np.vectorize(function, otypes=[np.float64])
    return lambda x: np.asarray(vectorized(x), x.dtype)


def make_complex(real: Array, imag: Array) -> Array:
    """Unlike `real + 1j * imag`, keeps an infinite or NaN part out of the other."""
    real, imag = np.broadcast_arrays(real, imag)
    result = np.empty(real.shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


def cast(x: Array, dtype: DType, work: DType) -> Array:
    """`x` rounded or wrapped to `dtype`, and held again in that dtype's value type."""
    if x.dtype.kind == "c" and dtype.kind in (Kind.INT, Kind.REAL):
        x = x.real
    if x.dtype.kind == "f" and dtype.kind is Kind.INT:
        low, high = limits(dtype)
        whole = np.trunc(x.astype(np.float64))
        inside = np.where((whole > low) & (whole < high), whole, 0).astype(np.int64)
        x = np.where(whole >= high, high, np.where(whole <= low, low, inside))
    elif dtype is DType.bf16:
        x = _round_to_odd(x.astype(np.float64))
    return x.astype(dtype.numpy).astype(promote(work, dtype).numpy)


def _round_to_odd(x: Array) -> Array:
    """f64 to f32 with a sticky last bit, so that rounding once more is as good as rounding once."""
    near = x.astype(np.float32)
    toward_zero = np.where(np.abs(near) > np.abs(x), np.nextafter(near, np.float32(0)), near)
    sticky = (toward_zero != x) & ~np.isnan(x)
    return np.asarray(toward_zero.view(np.uint32) | sticky).view(np.float32)


erf = from_math(math.erf)
erfc = from_math(math.erfc)
