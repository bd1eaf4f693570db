"""Arrays that offer DLPack. NumPy's own reader takes neither bf16 nor GPU memory."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

from numpy.typing import NDArray

from opgen.core.errors import DeviceError, DTypeError
from opgen.runtime.arrays.foreign import LEGACY_STREAM, DeviceArray
from opgen.runtime.arrays.numpy import capsule_pointer, view_at
from opgen.runtime.layout import row_major
from opgen.runtime.tensor_type import as_dtype

_HOST_DEVICES = (1, 3)  # plain and page-locked memory
_CUDA_DEVICES = (2, 13)  # device and managed memory
_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_READ_ONLY, _COPIED = 1, 2
_VERSIONED = b"dltensor_versioned"


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


def from_dlpack(array: Any, name: str) -> NDArray[Any] | DeviceArray:
    """A view of the producer's memory. On a GPU, it is ready for work on the legacy stream."""
    device_type, ordinal = array.__dlpack_device__()
    on_host = device_type in _HOST_DEVICES
    if not on_host and device_type not in _CUDA_DEVICES:
        raise DeviceError(
            f"`{name}` is on a device of DLPack type {int(device_type)}, "
            "but ops run on the CPU and on NVIDIA GPUs"
        )
    stream = None if on_host else LEGACY_STREAM
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # how the protocol says that a producer is older than version 1
        capsule = array.__dlpack__(stream=stream)
    # The capsule is left unconsumed, so its own destructor releases the memory.
    tensor, readonly = _open(capsule, name)
    family = _FAMILIES.get(tensor.code, f"DLPack type {tensor.code}, bits ")
    lanes = f"x{tensor.lanes}" if tensor.lanes != 1 else ""
    dtype = as_dtype(f"{family}{tensor.bits}{lanes}".replace("bool8", "bool"), name)
    shape = tuple(tensor.shape[: tensor.ndim])
    steps = tensor.strides[: tensor.ndim] if tensor.strides else row_major(shape)
    strides = tuple(step * dtype.itemsize for step in steps)
    address = (tensor.data or 0) + tensor.byte_offset
    if on_host:
        return view_at(address, dtype, shape, strides, readonly=readonly, owner=capsule)
    return DeviceArray(
        dtype.numpy, shape, strides, address, readonly, ordinal, LEGACY_STREAM, capsule
    )


def _open(capsule: object, name: str) -> tuple[_Tensor, bool]:
    """The tensor, and whether a write to it would be forbidden or lost."""
    if _capsule_name(capsule) != _VERSIONED:
        # Such a producer cannot say that its array is immutable, so NumPy too assumes that it is.
        return _Tensor.from_address(capsule_pointer(capsule, b"dltensor")), True
    managed = _Versioned.from_address(capsule_pointer(capsule, _VERSIONED))
    if managed.major != 1:
        raise DTypeError(f"`{name}` uses DLPack version {managed.major}, but opgen reads version 1")
    return managed.tensor, bool(managed.flags & (_READ_ONLY | _COPIED))
