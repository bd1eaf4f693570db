"""Arrays in chosen layouts, inside poisoned memory that shows any stray access."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType

POISON = 0x7B
"""Every byte outside the data. As a real it is huge, so a stray read spoils a sum or a maximum."""
_GUARD_BYTES = 1024
_ALIGNMENT = 64


class Layout(StrEnum):
    CONTIGUOUS = "contiguous"
    TRANSPOSED = "transposed"
    """Column-major."""
    SLICED = "sliced"
    """`x[..., ::2]`."""
    CROPPED = "cropped"
    """`x[..., :-3]`: dense rows with gaps between them."""
    REVERSED = "reversed"
    BROADCAST = "broadcast"
    """A stride of 0 along the first axis that is longer than 1."""
    OFFSET = "offset"
    """Contiguous, but one element past an aligned address."""


@dataclass(frozen=True)
class Guarded:
    """An array, and all the bytes that it lies in."""

    memory: Array
    offset: int
    array: Array

    def fill(self, values: Array | None) -> None:
        """Poisons all the memory, and then writes the array's elements, if they are given."""
        self.memory[:] = POISON
        if values is not None:
            self.array[...] = values

    def trespass(self) -> Array:
        """The byte offsets, from the array's first element, of what was written around it."""
        shape, strides = (*self.array.shape, self.array.itemsize), (*self.array.strides, 1)
        written = self.memory != POISON
        np.ndarray(shape, np.bool_, written, self.offset, strides)[...] = False
        return np.flatnonzero(written) - self.offset


def distinct_shape(shape: tuple[int, ...], layout: Layout) -> tuple[int, ...]:
    """The shape of the values that an array in this layout can hold."""
    axis = next((axis for axis, size in enumerate(shape) if size > 1), None)
    if layout is not Layout.BROADCAST or axis is None:
        return shape
    return (*shape[:axis], 1, *shape[axis + 1 :])


def allocate(shape: tuple[int, ...], dtype: DType, layout: Layout) -> Guarded:
    """The memory is not touched, so an array that only a tiling looks at costs little."""
    distinct = distinct_shape(shape, layout)
    strides = [0] * len(shape)
    extent = 2 if layout is Layout.SLICED else 1
    order = range(len(shape)) if layout is Layout.TRANSPOSED else reversed(range(len(shape)))
    for axis in order:
        strides[axis] = extent if distinct[axis] == shape[axis] else 0
        gap = 3 if layout is Layout.CROPPED and axis == len(shape) - 1 else 0
        extent *= max(distinct[axis], 1) + gap
    first = int(layout is Layout.OFFSET)
    if layout is Layout.REVERSED:
        first, strides = extent - 1, [-stride for stride in strides]
    size = dtype.itemsize
    raw = np.empty((extent + 1) * size + 2 * _GUARD_BYTES + _ALIGNMENT, np.uint8)
    memory = raw[-raw.ctypes.data % _ALIGNMENT :]
    offset = _GUARD_BYTES + first * size
    array = np.ndarray(shape, dtype.numpy, memory, offset, [stride * size for stride in strides])
    return Guarded(memory, offset, array)
