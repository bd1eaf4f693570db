"""All that binding knows of a tensor argument: its dtype and its place in memory, less its data."""

from collections.abc import Sequence
from typing import NamedTuple

from opgen.core.dtypes import DType
from opgen.core.signature import Number
from opgen.runtime.tensor_type import Size


class Layout(NamedTuple):
    dtype: DType
    shape: tuple[Size, ...]
    strides: tuple[int, ...] | None
    """In elements. A NumPy scalar has none: it travels as a number, though its dtype is fixed."""
    aligned: bool = True


Argument = Layout | Number | None
"""None is a tensor that was left out."""


def row_major(shape: Sequence[Size], innermost: int = 1) -> tuple[int, ...]:
    """The strides of a dense array. Nothing reads those of a symbolic shape."""
    strides = []
    for size in reversed(shape):
        strides.append(innermost)
        innermost *= size if isinstance(size, int) and size else 1
    return tuple(reversed(strides))


def dense(dtype: DType, shape: tuple[Size, ...]) -> Layout:
    return Layout(dtype, shape, row_major(shape))
