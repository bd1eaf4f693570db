"""Sorts what a caller passes into numbers, lists and arrays of a known library."""

import re
import sys
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opgen.core.dtypes import DType, Kind
from opgen.core.errors import DeviceError, DTypeError, ShapeError
from opgen.core.signature import Number
from opgen.runtime.arrays.dlpack import from_dlpack
from opgen.runtime.arrays.foreign import FOREIGN, LEGACY_STREAM, from_interface
from opgen.runtime.arrays.library import Array, Library, Place
from opgen.runtime.arrays.numpy import HOST, NUMPY
from opgen.runtime.binding.numbers import KINDS, converter
from opgen.runtime.tensor_type import TensorType, as_dtype


class Held(NamedTuple):
    """An array, in the form that its library's methods take."""

    library: Library
    array: Array


class Listed(NamedTuple):
    """A nested list, which has no dtype until the call gives it one."""

    numbers: NDArray[Any]
    kind: Kind

    def to_array(self, dtype: DType, name: str) -> NDArray[Any]:
        if self.numbers.size:
            for extreme in (self.numbers.min(), self.numbers.max()):
                converter(name, dtype)(extreme.item())
        with np.errstate(over="ignore"):
            return self.numbers.astype(dtype.numpy)


Taken = Held | Listed | TensorType | np.generic | Number | None

_LIST_KINDS = {"b": Kind.BOOL, "i": Kind.INT, "u": Kind.INT, "f": Kind.REAL, "c": Kind.COMPLEX}


def adopt(value: Any, name: str) -> Taken:
    """Copies no array. `np.float64` and `np.complex128` are Python numbers, being subclasses.

    A Dask array has no data yet, and so gives its type.
    """
    if value is None or isinstance(value, TensorType):
        return value
    if isinstance(value, np.ndarray):
        masked = sys.modules.get("numpy.ma")
        if masked and isinstance(value, masked.MaskedArray):
            raise DTypeError(f"`{name}` is a masked array, and ops would ignore its mask")
        return Held(NUMPY, np.asarray(value))
    for python_type in KINDS:
        if isinstance(value, python_type):
            number: Number = python_type(value)
            return number
    if isinstance(value, np.generic):
        return value
    if isinstance(value, list | tuple | range):
        return _listed(value, name)
    if is_instance(value, "torch", "Tensor"):
        from opgen.runtime.arrays.torch import TORCH

        return Held(TORCH, value)
    if is_instance(value, "torch.fx", "Proxy"):
        raise DTypeError(f"torch.fx.symbolic_trace gives `{name}` no type: try torch.export")
    if is_instance(value, "cupy", "ndarray"):
        from opgen.runtime.arrays.cupy import CUPY

        return Held(CUPY, value)
    if is_dask_array(value):
        sizes = [f"{name}_size_{at}" if isnan(n) else n for at, n in enumerate(value.shape)]
        return TensorType(sizes, as_dtype(value.dtype, name))
    if hasattr(value, "__dask_graph__"):
        raise DTypeError(f"`{name}` is a Dask collection, but not a Dask array")
    if hasattr(value, "__cuda_array_interface__"):
        return Held(FOREIGN, from_interface(value, name))
    if hasattr(value, "__dlpack__"):
        array = from_dlpack(value, name)
        return Held(NUMPY if isinstance(array, np.ndarray) else FOREIGN, array)
    raise DTypeError(
        f"`{name}` must be an array, a list or a number, but has type {type(value).__name__}"
    )


def plain(value: Any, name: str) -> object:
    """An attribute as immutable Python values: a sequence as a tuple, a 0-d array as its number."""
    if value is None or type(value) in KINDS:
        return value
    if isinstance(value, list | tuple | range):
        return tuple([plain(each, name) for each in value])
    if isinstance(value, str):
        return str.__str__(value)
    if is_instance(value, "torch", "Tensor"):
        from opgen.runtime.arrays.torch import check_gradient

        check_gradient(value, name)
    if hasattr(value, "tolist") and not isinstance(value, type):
        if getattr(value, "ndim", 0) > 1:
            raise DTypeError(f"`{name}` is not a tensor parameter, but has shape {value.shape}")
        return plain(value.tolist(), name)
    return next((each(value) for each in KINDS if isinstance(value, each)), value)


def requested_place(device: Any, emulated: bool) -> Place:
    """Where the `device` parameter asks for results. Its type picks the library."""
    if is_instance(device, "torch", "device"):
        from opgen.runtime.arrays.torch import place_of

        return place_of(device, "device")
    if is_instance(device, "cupy.cuda", "Device"):
        from opgen.runtime.arrays.cupy import CUPY

        return Place(CUPY, device.id)
    if isinstance(device, str):
        if device == "cpu":
            return HOST
        if cuda := re.fullmatch(r"cuda(?::([0-9]+))?", device):
            return HOST if emulated else Place(FOREIGN, int(cuda[1] or 0), LEGACY_STREAM)
    raise DeviceError(
        f"`device` must be 'cpu', 'cuda', 'cuda:N', or a device of torch or CuPy, but is {device!r}"
    )


def is_instance(value: object, module: str, name: str) -> bool:
    """Never imports the module: if the caller has not, the value cannot come from it."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_dask_array(value: object) -> bool:
    return is_instance(value, "dask.array", "Array")


def _listed(value: Any, name: str) -> Listed:
    try:
        numbers = np.array(value)
    except ValueError:
        raise ShapeError(f"`{name}` is a list whose rows differ in length") from None
    if numbers.dtype.kind not in _LIST_KINDS:
        raise DTypeError(f"`{name}` is a list that holds something other than 64-bit numbers")
    return Listed(numbers, _LIST_KINDS[numbers.dtype.kind])
