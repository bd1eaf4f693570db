"""CuPy arrays. This module is loaded only once the caller has one."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any

import cupy
from numpy.typing import NDArray

from opgen.core.dtypes import DType
from opgen.runtime.arrays.library import Array, Library, Place, byte_layout, has_whole_strides
from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.layout import Layout


def quick_key(array: Array) -> Hashable:
    """Equal for arrays that one plan serves."""
    memory = array.data
    return array.dtype, array.shape, array.strides, memory.device_id, memory.ptr % ALIGNMENT


class CuPy(Library):
    address = attrgetter("data.ptr")

    def place(self, array: Array) -> Place:
        return Place(self, array.data.device_id)

    def layout(self, array: Array, name: str) -> Layout:
        return byte_layout(array, array.data.ptr, name)

    def is_direct(self, array: Array, strict: bool) -> bool:
        return has_whole_strides(array) and super().is_direct(array, strict)

    def assign(self, target: Array, source: Array) -> None:
        with target.device:
            cupy.copyto(target, source)

    def allocator(self, shape: tuple[int, ...], dtype: DType, place: Place) -> Callable[[], Array]:
        def allocate() -> Array:
            # A Device remembers what it replaced, so threads cannot share one.
            with cupy.cuda.Device(place.device):
                return cupy.empty(shape, dtype.numpy)

        return allocate

    def upload(self, array: NDArray[Any], place: Place) -> Array:
        with cupy.cuda.Device(place.device):
            return cupy.asarray(array)

    def stream(self, place: Place) -> Callable[[], int]:
        return lambda: cupy.cuda.get_current_stream(place.device).ptr


CUPY = CuPy()
