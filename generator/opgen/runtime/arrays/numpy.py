"""NumPy arrays."""

import ctypes
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.core.dtypes import DType
from opgen.runtime.arrays.library import Array, Library, Place, byte_layout, has_whole_strides
from opgen.runtime.layout import Layout

_word_at = ctypes.c_size_t.from_address
_DATA_OFFSET = object.__basicsize__


def address(array: NDArray[Any]) -> int:
    """Reads the field that NumPy's C API fixes as an array's first; `ctypes.data` is far slower."""
    return _word_at(id(array) + _DATA_OFFSET).value


def view_at(
    start: int,
    dtype: DType,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    *,
    readonly: bool = True,
    owner: object = None,
) -> NDArray[Any]:
    """An array over memory that is not read here, and that `owner` keeps alive. Strides: bytes."""
    interface = {
        "version": 3,
        "data": (start, readonly),
        "typestr": f"|V{dtype.itemsize}",
        "shape": shape,
        "strides": strides,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(dtype.numpy)


class NumPy(Library):
    address = staticmethod(address)
    cell = staticmethod(np.asarray)

    def place(self, array: Array) -> Place:
        return HOST

    def layout(self, array: Array, name: str) -> Layout:
        return byte_layout(array, address(array), name)

    def check(self, array: Array, name: str, written: bool) -> None:
        if written and not array.flags.writeable:
            raise ValueError(f"`{name}` is read-only")

    def is_direct(self, array: Array, strict: bool) -> bool:
        native: bool = array.dtype.isnative
        return native and has_whole_strides(array) and super().is_direct(array, strict)

    def copy(self, array: Array, name: str) -> Array:
        return array.astype(array.dtype.newbyteorder("="), order="C")

    def assign(self, target: Array, source: Array) -> None:
        np.copyto(target, source)

    def allocator(self, shape: tuple[int, ...], dtype: DType, place: Place) -> Callable[[], Array]:
        return partial(np.empty, shape, dtype.numpy)

    def upload(self, array: NDArray[Any], place: Place) -> Array:
        return array


NUMPY = NumPy()
HOST = Place(NUMPY)
