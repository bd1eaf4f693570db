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
class Strides:
    """Any layout of an array of one rank."""

    order: tuple[int, ...]
    """The axes, from the fastest in memory to the slowest."""
    steps: tuple[int, ...]
    """Along each axis, as in a slice; 0 repeats one element."""
    gap: int = 0
    """Unused elements after each run of the fastest axis."""
    offset: int = 0
    """Elements past an aligned address."""

    @classmethod
    def of(cls, layout: "Layout | Strides", shape: tuple[int, ...]) -> "Strides":
        if isinstance(layout, Strides):
            return layout
        axes = range(len(shape))
        steps = [-1 if layout is Layout.REVERSED else 1 for _ in axes]
        if layout is Layout.SLICED and shape:
            steps[-1] = 2
        if layout is Layout.BROADCAST and (long := [axis for axis in axes if shape[axis] > 1]):
            steps[long[0]] = 0
        order = tuple(axes if layout is Layout.TRANSPOSED else reversed(axes))
        return cls(
            order, tuple(steps), 3 * (layout is Layout.CROPPED), int(layout is Layout.OFFSET)
        )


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


def distinct_shape(shape: tuple[int, ...], layout: Layout | Strides) -> tuple[int, ...]:
    """The shape of the values that an array in this layout can hold."""
    steps = Strides.of(layout, shape).steps
    return tuple(size if step else min(size, 1) for size, step in zip(shape, steps, strict=True))


def allocate(shape: tuple[int, ...], dtype: DType, layout: Layout | Strides) -> Guarded:
    """The memory is not touched, so an array that only a tiling looks at costs little."""
    layout = Strides.of(layout, shape)
    strides, extent, first = [0] * len(shape), 1, layout.offset
    for axis in layout.order:
        step, last = layout.steps[axis], max(shape[axis] - 1, 0)
        strides[axis] = step * extent
        first -= min(strides[axis], 0) * last
        extent *= max(abs(step) * (last + 1), 1) + layout.gap * (axis == layout.order[0])
    size = dtype.itemsize
    raw = np.empty((extent + layout.offset) * size + 2 * _GUARD_BYTES + _ALIGNMENT, np.uint8)
    memory = raw[-raw.ctypes.data % _ALIGNMENT :]
    offset = _GUARD_BYTES + first * size
    array = np.ndarray(shape, dtype.numpy, memory, offset, [stride * size for stride in strides])
    return Guarded(memory, offset, array)
