"""PTX's types, as NumPy arrays with an element per lane."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

TYPES: dict[str, np.dtype[Any]] = {
    **{
        f"{prefix}{8 * size}": np.dtype(f"{kind}{size}")
        for prefix, kind in ("bu", "uu", "si")
        for size in (1, 2, 4, 8)
    },
    "pred": np.dtype(np.bool_),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "f16x2": np.dtype(np.uint32),
    "bf16x2": np.dtype(np.uint32),
}


def width(type_: str) -> int:
    return 8 * TYPES[type_].itemsize


def is_float(type_: str) -> bool:
    return "f" in type_


def bits(values: Array) -> Array:
    """The same bits as unsigned integers."""
    return values.view(TYPES[f"u{8 * values.itemsize}"])


def pack(*parts: Array) -> Array:
    """Joins values into wider ones, the first part lowest."""
    size = parts[0].itemsize
    joined = np.zeros(1, f"u{size * len(parts)}")
    for place, part in enumerate(parts):
        joined = joined | bits(part).astype(joined.dtype) << 8 * size * place
    return joined


def unpack(values: Array, count: int) -> list[Array]:
    size = values.itemsize // count
    return [(bits(values) >> 8 * size * place).astype(f"u{size}") for place in range(count)]
