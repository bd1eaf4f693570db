"""NumPy arrays."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.core.dtypes import DType
from opgen.runtime.arrays.library import Array, Library, Place, byte_layout, has_whole_strides
from opgen.runtime.cpu import store
from opgen.runtime.cpu.native.layout import KEPT_FROM, NewArray
from opgen.runtime.cpu.routines import builtin, immortal, routine
from opgen.runtime.layout import Layout

_word_at = ctypes.c_size_t.from_address
_DATA_OFFSET = object.__basicsize__
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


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

    def cell_reader(self) -> None:
        return None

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
        handler = _handler() if prod(shape) * dtype.itemsize >= KEPT_FROM else None
        new = NewArray(*_c_api(), np.ndarray, dtype.numpy, len(shape), list(shape), handler)
        return builtin("new_array", new)

    def upload(self, array: NDArray[Any], place: Place) -> Array:
        return array


class _Handler(ctypes.Structure):
    """NumPy's `PyDataMem_Handler`. An array that is made under one keeps it, and owns its data."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("context", ctypes.c_void_p),
        ("functions", ctypes.c_void_p * 4),
    )


@cache
def _handler() -> object:
    functions = tuple(map(routine, ("take", "take_cleared", "resize", "give_back_sized")))
    handler, name = _Handler(b"opgen", 1, store.address(), functions), b"mem_handler"
    immortal((handler, name))
    return _new_capsule(ctypes.addressof(handler), name, None)


@cache
def _c_api() -> tuple[int, int]:
    """`PyArray_NewFromDescr` and `PyDataMem_SetHandler`, whose places NumPy's ABI fixes."""
    table = capsule_pointer(import_module("numpy._core._multiarray_umath")._ARRAY_API, None)
    return _word_at(table + 8 * 94).value, _word_at(table + 8 * 304).value


NUMPY = NumPy()
HOST = Place(NUMPY)
