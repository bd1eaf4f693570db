"""Float arithmetic that is rounded once, in any of PTX's modes: rn, rz, rm and rp.

A result narrower than f64 is first rounded to odd in f64: an inexact value gets its last bit set,
so that the second rounding sees on which side of a tie the true value lies.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from opgen.testing.emulator.values import TYPES, Array, bits

MODES = ("rn", "rz", "rm", "rp")
_F32, _F64 = TYPES["f32"], TYPES["f64"]


def narrow(values: Array, dtype: np.dtype[Any], mode: str) -> Array:
    """Rounds f32 or f64 values to a format that is no wider."""
    if dtype == TYPES["bf16"] and values.dtype == _F64:
        # ml_dtypes converts through f32, which would round to nearest twice.
        single = values.astype(_F32)
        values = _to_odd(single, values - single)
    nearest = values.astype(dtype)
    return nearest if mode == "rn" else _direct(nearest, values - nearest.astype(_F64), mode)


def from_integer(values: Array, dtype: np.dtype[Any], mode: str) -> Array:
    if values.itemsize < 8:
        return narrow(values.astype(_F64), dtype, mode)
    high, low = (values >> 32).astype(_F64) * 2.0**32, (values & 0xFFFF_FFFF).astype(_F64)
    return _round_sum(high, low, dtype, mode)


def add(a: Array, b: Array, mode: str) -> Array:
    return a + b if _is_native(a, mode) else fma(a, np.ones(1, a.dtype), b, mode)


def multiply(a: Array, b: Array, mode: str) -> Array:
    if _is_native(a, mode):
        return a * b
    # This zero leaves the sign of every product as it is.
    return fma(a, b, np.array([0.0 if mode == "rm" else -0.0], a.dtype), mode)


def divide(a: Array, b: Array, mode: str) -> Array:
    if _is_native(a, mode):
        return a / b
    if a.dtype != _F64:
        return narrow(a.astype(_F64) / b, a.dtype, mode)
    a, b = np.broadcast_arrays(a, b)
    result: Array = a / b
    finite = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result[finite] = _exactly(lambda x, y: x / y, mode, a[finite], b[finite])
    return result


def sqrt(a: Array, mode: str) -> Array:
    nearest: Array = np.sqrt(a)
    if mode == "rn":
        return nearest
    # Scaling by the root's exponent keeps the residual clear of underflow.
    root, exponent = np.frexp(nearest.astype(_F64))
    return _direct(nearest, fma(-root, root, np.ldexp(a.astype(_F64), -2 * exponent), "rn"), mode)


def fma(a: Array, b: Array, c: Array, mode: str) -> Array:
    if mode == "rm":
        # The mirror image also gives the -0 that an exact cancellation has in this mode.
        return -fma(-a, b, -c, "rp")
    if a.dtype == _F64:
        return _fma_double(a, b, c, mode)
    product = a.astype(_F64) * b.astype(_F64)
    if not _is_native(a, mode):
        return _round_sum(product, c.astype(_F64), a.dtype, mode)
    total = product + c.astype(_F64)
    result: Array = total.astype(_F32)
    # Rounding twice errs only if the first rounding lands on a tie, whose low 28 bits are 0.
    doubtful = (((total.view(np.uint64).astype(np.uint32) << 4) == 0) & (total != result)).nonzero()
    if len(doubtful[0]):
        product, c = (np.broadcast_to(each, total.shape)[doubtful] for each in (product, c))
        result[doubtful] = _round_sum(product, c.astype(_F64), _F32, mode)
    return result


def _is_native(a: Array, mode: str) -> bool:
    return mode == "rn" and a.itemsize >= 4


def _fma_double(a: Array, b: Array, c: Array, mode: str) -> Array:
    """The product as two doubles, then a sum of three whose small part is rounded to odd."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _split(a), _split(b)
    residue = (a_high * b_high - product + a_high * b_low + a_low * b_high) + a_low * b_low
    high, low = _two_sum(c, product)
    small = _to_odd(*_two_sum(low, residue))
    result = high + small if mode == "rn" else _round_sum(high, small, _F64, mode)
    unsafe = ~((np.abs(product) > 2.0**-900) & (np.abs(high + small) < 2.0**1023))
    if unsafe.any():
        a, b, c = (np.broadcast_to(each, result.shape)[unsafe] for each in (a, b, c))
        is_finite = np.isfinite(a) & np.isfinite(b)
        mended = np.where(is_finite & np.isinf(c), c, a * b + c)
        hard = is_finite & np.isfinite(c) & (a != 0) & (b != 0)
        mended[hard] = _exactly(lambda x, y, z: x * y + z, mode, a[hard], b[hard], c[hard])
        result[unsafe] = mended
    return result


def _split(values: Array) -> tuple[Array, Array]:
    """Two halves of at most 26 bits each, whose products are exact."""
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and what it lacks."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _round_sum(a: Array, b: Array, dtype: np.dtype[Any], mode: str) -> Array:
    total, error = _two_sum(a, b)
    if dtype == _F64:
        return _direct(total, error, mode)
    return narrow(_to_odd(total, error), dtype, mode)


def _to_odd(nearest: Array, error: Array) -> Array:
    is_inexact = np.abs(error) > 0
    is_beyond = is_inexact & (np.signbit(error) != np.signbit(nearest))
    odd: Array = (bits(nearest) - is_beyond) | is_inexact
    return odd.view(nearest.dtype)


def _direct(nearest: Array, error: Array, mode: str) -> Array:
    """Moves the nearest value by one place if the mode asks; `error` is the truth minus it."""
    if mode == "rn":
        return nearest
    is_negative = np.signbit(nearest)
    outward = np.where(is_negative, -error, error)
    away = np.where(is_negative, mode == "rm", mode == "rp")
    moved: Array = bits(nearest) + (away & (outward > 0)) - (~away & (outward < 0))
    return moved.view(nearest.dtype)


def _exactly(function: Callable[..., Fraction], mode: str, *operands: Array) -> Array:
    """Rational arithmetic, lane by lane, for the few f64 cases that nothing faster covers."""
    nearest, errors = [], []
    for row in zip(*(operand.tolist() for operand in operands), strict=True):
        exact = function(*map(Fraction, row))
        try:
            value = float(exact)
        except OverflowError:
            value = math.inf if exact > 0 else -math.inf
        nearest.append(value)
        errors.append((exact > value) - (exact < value))
    return _direct(np.array(nearest, _F64), np.array(errors, _F64), mode)
