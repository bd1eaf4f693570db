"""A tensor's shape and dtype, and the spellings in which a caller may give them."""

import operator
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from opgen.core.dtypes import DType
from opgen.core.errors import DTypeError, ShapeError

Size = int | str
"""A number, or the name or formula of a size that is not known yet."""

MAX_SIZE = 2**63 - 1

_SPELLINGS = {spelling: dtype for dtype in DType for spelling in (dtype.name, dtype.value)}


@dataclass(frozen=True, init=False)
class TensorType:
    """What `infer` takes and gives: `TensorType(("B", 128), "float16")`."""

    shape: tuple[Size, ...]
    dtype: DType

    def __init__(self, shape: Iterable[Size] | Size, dtype: object) -> None:
        object.__setattr__(self, "shape", as_shape(shape, "shape"))
        object.__setattr__(self, "dtype", as_dtype(dtype, "dtype"))

    def __repr__(self) -> str:
        return f"TensorType({self.shape!r}, {self.dtype!r})"

    @property
    def ndim(self) -> int:
        return len(self.shape)


def as_dtype(value: object, name: str) -> DType:
    """The dtype that a string, a NumPy dtype or type, a Python type or a torch dtype stands for."""
    torch = sys.modules.get("torch")
    if isinstance(value, str):
        spelling = value
    elif isinstance(value, np.dtype):
        spelling = _numpy_name(value)
    elif isinstance(value, type) and issubclass(value, np.generic | int | float | complex):
        spelling = _type_name(value)
    elif torch and isinstance(value, torch.dtype):
        spelling = str(value).removeprefix("torch.")
    else:
        raise DTypeError(f"`{name}` must be a dtype, such as 'float32', but is {value!r}")
    if spelling not in _SPELLINGS:
        raise DTypeError(f"`{name}` is {spelling}, but opgen's dtypes are {', '.join(DType)}")
    return _SPELLINGS[spelling]


def as_shape(value: Any, name: str) -> tuple[Size, ...]:
    """A sequence of sizes, or one size alone."""
    alone = isinstance(value, str) or not np.iterable(value)
    try:
        shape = tuple(map(_as_size, (value,) if alone else value))
    except TypeError:
        raise DTypeError(f"`{name}` must be a sequence of integers, but is {value!r}") from None
    if any(size == "" or (isinstance(size, int) and not 0 <= size <= MAX_SIZE) for size in shape):
        raise ShapeError(f"`{name}` must hold sizes from 0 to 2**63 - 1, but is {shape}")
    return shape


@lru_cache
def _numpy_name(dtype: np.dtype[Any]) -> str:
    """NumPy takes microseconds to work this out."""
    return dtype.name


def _type_name(cls: type) -> str:
    try:
        return _numpy_name(np.dtype(cls))
    except TypeError:  # an abstract type, such as np.floating
        return cls.__name__


def _as_size(size: Any) -> Size:
    if isinstance(size, bool):
        raise TypeError
    return size if isinstance(size, str) else operator.index(size)
