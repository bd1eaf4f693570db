"""Inputs, described without being made, and made alike in every process."""

from dataclasses import dataclass
from math import prod
from typing import Any

import ml_dtypes
import numpy as np

DTYPES: dict[str, np.dtype] = {
    name: np.dtype(kind)
    for name, kind in {
        "f32": np.float32,
        "f64": np.float64,
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "i8": np.int8,
        "u8": np.uint8,
        "i32": np.int32,
        "i64": np.int64,
        "bool": np.bool_,
        "c64": np.complex64,
        "c128": np.complex128,
    }.items()
}
HALVES = ("f16", "bf16")
LAYOUTS = ("contiguous", "transposed", "sliced", "stepped")

_PERIOD = 1_048_573
"""Values repeat after this prime, which no branch predictor learns and no row length divides."""
_MARGIN = 8


@dataclass(frozen=True)
class Data:
    shape: tuple[int, ...]
    low: float = -1
    high: float = 1
    dtype: str | None = None
    """A key of `DTYPES`. A workload leaves it out for the dtype of its case."""
    learnable: bool = True
    """Whether a backward pass asks for its gradient, if it is real or complex."""
    layout: str = "contiguous"

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * DTYPES[self.dtype].itemsize

    @property
    def has_gradient(self) -> bool:
        return self.learnable and DTYPES[self.dtype].kind not in "biu"

    def stored(self, seed: int, alignment: int | None = None) -> np.ndarray:
        """The contiguous array of which the input is a `view`."""
        dtype, shape = DTYPES[self.dtype], self._stored_shape()
        size = prod(shape)
        if alignment:
            room = np.empty(size * dtype.itemsize + alignment, np.uint8)
            flat = room[-room.ctypes.data % alignment :][: size * dtype.itemsize].view(dtype)
        else:
            flat = np.empty(size, dtype)
        values = self._values(np.random.default_rng(seed), min(size, _PERIOD)).astype(dtype)
        for start in range(0, size, _PERIOD):
            flat[start : start + _PERIOD] = values[: size - start]
        return flat.reshape(shape)

    def view(self, stored: Any) -> Any:
        """Works on the arrays of any library."""
        match self.layout:
            case "transposed":
                return stored.swapaxes(-1, -2)
            case "sliced":
                return stored[..., 3 : 3 + self.shape[-1]]
            case "stepped":
                return stored[..., ::2]
        return stored

    def _stored_shape(self) -> tuple[int, ...]:
        match self.layout, self.shape:
            case "transposed", (*batch, rows, columns):
                return (*batch, columns, rows)
            case "sliced", (*batch, columns):
                return (*batch, columns + _MARGIN)
            case "stepped", (*batch, columns):
                return (*batch, 2 * columns)
        return self.shape

    def _values(self, rng: np.random.Generator, count: int) -> np.ndarray:
        def uniform() -> np.ndarray:
            return self.low + (self.high - self.low) * rng.random(count, np.float32)

        match DTYPES[self.dtype].kind:
            case "b":
                return uniform() > 0
            case "i" | "u":
                return rng.integers(int(self.low), int(self.high), count)
            case "c":
                return uniform() + 1j * uniform()
        return uniform()


def cotangent(at: int, shape: tuple[int, ...], dtype: str) -> tuple[Data, int]:
    """The gradient of the result at this place, whose dtype has NumPy's name, and its seed."""
    key = next(key for key, known in DTYPES.items() if known.name == dtype)
    return Data(tuple(shape), -0.5, 1, key), 100 + at
