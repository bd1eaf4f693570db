"""The dtypes that tensors are stored in, and the rule by which values widen."""

from collections.abc import Iterable
from enum import IntEnum, StrEnum
from functools import cache, cached_property
from typing import Any

import numpy as np


class Kind(IntEnum):
    """A value widens freely from each kind to the later ones."""

    BOOL = 0
    INT = 1
    REAL = 2
    COMPLEX = 3


class DType(StrEnum):
    """A member's name is its spelling in a spec, and its value is its spelling in NumPy."""

    bool = "bool"
    u8 = "uint8"
    i8 = "int8"
    i16 = "int16"
    i32 = "int32"
    i64 = "int64"
    f16 = "float16"
    bf16 = "bfloat16"
    f32 = "float32"
    f64 = "float64"
    c64 = "complex64"
    c128 = "complex128"

    def __repr__(self) -> str:
        return repr(self.value)

    @cached_property
    def kind(self) -> Kind:
        if self is DType.bf16:
            return Kind.REAL
        return {"b": Kind.BOOL, "f": Kind.REAL, "c": Kind.COMPLEX}.get(self.numpy.kind, Kind.INT)

    @cached_property
    def itemsize(self) -> int:
        return 2 if self is DType.bf16 else self.numpy.itemsize

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self is DType.bf16:
            import ml_dtypes  # slow to load, and only bf16 needs it

            bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
            return bfloat16
        return np.dtype(self.value)


def of_kind(*kinds: Kind) -> tuple[DType, ...]:
    return tuple(dtype for dtype in DType if dtype.kind in kinds)


CLASSES = {
    "int": of_kind(Kind.INT),
    "float": of_kind(Kind.REAL),
    "complex": of_kind(Kind.COMPLEX),
    "any": tuple(DType),
}


def is_double(dtype: DType) -> bool:
    return dtype in (DType.f64, DType.c128)


def complex_of(dtype: DType) -> DType:
    return DType.c128 if is_double(dtype) else DType.c64


def real_of(dtype: DType) -> DType:
    return {DType.c64: DType.f32, DType.c128: DType.f64}.get(dtype, dtype)


def wide_of(dtype: DType) -> DType:
    return DType.i64 if dtype.kind <= Kind.INT else dtype


@cache
def promote(work: DType, *dtypes: DType) -> DType:
    """The *value type* in which these dtypes meet: bool, i64, f32, f64, c64 or c128.

    Reals have at least the working precision `work`, so `f32` here stands for any real that does
    not insist on f64.
    """
    kind = max(dtype.kind for dtype in dtypes)
    if kind <= Kind.INT:
        return DType.bool if kind is Kind.BOOL else DType.i64
    real = DType.f64 if any(map(is_double, (work, *dtypes))) else DType.f32
    return real if kind is Kind.REAL else complex_of(real)


def working_precision(inputs: Iterable[DType], outputs: Iterable[DType]) -> DType:
    """The precision of a call's real arithmetic, from the dtypes of its tensors."""
    inexact = [dtype for dtype in inputs if dtype.kind >= Kind.REAL]
    return DType.f32 if inexact and not any(map(is_double, (*inexact, *outputs))) else DType.f64


def limits(dtype: DType) -> tuple[int, int] | tuple[float, float]:
    """The least and the greatest value, which are the identities of `max` and `min`."""
    if dtype.kind is Kind.BOOL:
        return False, True
    if dtype.kind is Kind.INT:
        info = np.iinfo(dtype.numpy)
        return int(info.min), int(info.max)
    return -np.inf, np.inf
