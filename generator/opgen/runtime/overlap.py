"""Whether arrays share memory. Only addresses are compared, so it serves for any device."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opgen.core.dtypes import DType
from opgen.runtime.arrays.numpy import view_at

QUICK_STEPS = 1000
"""How long to look for proof of no overlap, where assuming one only costs a temporary."""


class Footprint(NamedTuple):
    """The bytes that an array's elements take, counted from the first of them."""

    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""

    def extent(self) -> range:
        if 0 in self.shape:
            return range(0)
        reaches = [
            (size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)
        ]
        lowest = sum([reach for reach in reaches if reach < 0])
        return range(lowest, sum(reaches) - lowest + self.dtype.itemsize)

    def at(self, address: int) -> NDArray[Any]:
        """Without the axes of size 1, since torch allows more axes than NumPy does."""
        axes = [axis for axis, size in enumerate(self.shape) if size != 1]
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return view_at(address, self.dtype, shape, strides)


def danger_zone(a: Footprint, b: Footprint) -> range:
    """The distances from `a`'s address to `b`'s at which their extents meet."""
    first, second = a.extent(), b.extent()
    if not first or not second:
        return range(0)
    return range(first.start - second.stop + 1, first.stop - second.start)


def overlap(a: Footprint, a_address: int, b: Footprint, b_address: int, *, exact: bool) -> bool:
    """Unless `exact`, a case that is slow to decide counts as an overlap."""
    if b_address - a_address not in danger_zone(a, b):
        return False
    steps: Any = -1 if exact else QUICK_STEPS
    return bool(np.may_share_memory(a.at(a_address), b.at(b_address), max_work=steps))


def overlaps_itself(footprint: Footprint, address: int) -> bool:
    if 0 in footprint.shape:
        return False
    # Two positions first differ along some axis. Moved alike, they keep their distance, so the
    # lesser can be taken to be at 0 there and along each axis before it.
    view = footprint.at(address)
    while view.ndim:
        if np.shares_memory(view[:1], view[1:]):
            return True
        view = view[0, ...]
    return False
