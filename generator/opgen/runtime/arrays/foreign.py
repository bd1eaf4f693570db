"""numba's device arrays, and GPU arrays of any other library, whose results numba allocates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.core.dtypes import DType
from opgen.core.errors import DTypeError
from opgen.runtime.arrays.library import Array, Library, Place, byte_layout, has_whole_strides
from opgen.runtime.cuda import driver
from opgen.runtime.cuda.requirements import numba_cuda
from opgen.runtime.layout import Layout, row_major
from opgen.runtime.tensor_type import as_dtype

LEGACY_STREAM = 1
"""CUDA's legacy default stream, as both array protocols and the driver write it."""


@dataclass(frozen=True)
class DeviceArray:
    """What a producer said of its array, at the time of the call."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    address: int
    readonly: bool
    device: int
    stream: int
    owner: object


def from_interface(array: Any, name: str) -> DeviceArray:
    """Reads `__cuda_array_interface__`."""
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise DTypeError(f"`{name}` is a masked array, and ops would ignore its mask")
    # The interface has no spelling for bf16, but a NumPy dtype on the array has.
    own = getattr(array, "dtype", None)
    dtype = own if isinstance(own, np.dtype) else np.dtype(interface["typestr"])
    if not dtype.isnative:
        raise DTypeError(f"`{name}` is on a GPU, so it must have native byte order")
    shape, (address, readonly) = tuple(interface["shape"]), interface["data"]
    return DeviceArray(
        as_dtype(dtype, name).numpy,
        shape,
        tuple(interface.get("strides") or row_major(shape, dtype.itemsize)),
        address,
        readonly,
        driver.device_of(address) if address else numba_cuda().get_current_device().id,
        interface.get("stream") or LEGACY_STREAM,
        array,
    )


def _address(array: Array) -> int:
    if isinstance(array, DeviceArray):
        return array.address
    return array.device_ctypes_pointer.value or 0


class Foreign(Library):
    address = staticmethod(_address)

    def place(self, array: Array) -> Place:
        return Place(self, array.device, array.stream)

    def layout(self, array: Array, name: str) -> Layout:
        return byte_layout(array, array.address, name)

    def check(self, array: Array, name: str, written: bool) -> None:
        if written and array.readonly:
            raise ValueError(f"`{name}` is read-only")

    def is_direct(self, array: Array, strict: bool) -> bool:
        return has_whole_strides(array) and super().is_direct(array, strict)

    def assign(self, target: Array, source: Array) -> None:
        if 0 not in target.shape:
            with numba_cuda().gpus[target.device]:
                # numba cannot slice an array that has a negative stride.
                forward = _as_bits(target, target.strides)
                forward.setitem(slice(None), _as_bits(source, target.strides))

    def allocator(self, shape: tuple[int, ...], dtype: DType, place: Place) -> Callable[[], Array]:
        cuda = numba_cuda()

        def allocate() -> Array:
            with cuda.gpus[place.device]:
                stream = cuda.external_stream(place.stream)
                return cuda.device_array(shape, dtype.numpy, stream=stream)

        return allocate

    def upload(self, array: NDArray[Any], place: Place) -> Array:
        cuda = numba_cuda()
        with cuda.gpus[place.device]:
            return cuda.to_device(array, stream=cuda.external_stream(place.stream))


def _as_bits(array: DeviceArray, directions: tuple[int, ...]) -> Any:
    """A numba array in a dtype that numba's own kernels can move, with an extra first axis.

    It is reversed along each axis whose direction is negative.
    """
    itemsize, address, strides = array.dtype.itemsize, array.address, []
    for size, stride, direction in zip(array.shape, array.strides, directions, strict=True):
        address += (size - 1) * stride if direction < 0 else 0
        strides.append(-stride if direction < 0 else stride)
    interface = {
        "version": 3,
        "data": (address, False),
        "typestr": array.dtype.str if itemsize > 8 else f"<u{itemsize}",
        "shape": (1, *array.shape),
        "strides": (itemsize, *strides),
        "stream": array.stream,
    }
    return numba_cuda().from_cuda_array_interface(interface, owner=array, sync=False)


FOREIGN = Foreign()
