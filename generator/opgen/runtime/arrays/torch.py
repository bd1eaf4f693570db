"""torch tensors, on the CPU and on GPUs. This module is loaded only once the caller has one."""

import sys
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from math import prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.autograd import forward_ad
from torch.utils import _python_dispatch

from opgen.core.dtypes import DType
from opgen.core.errors import DeviceError, DTypeError
from opgen.runtime.arrays.library import Array, Library, Place
from opgen.runtime.arrays.torch_abi import torch_abi
from opgen.runtime.cpu import lenders, store
from opgen.runtime.cpu.native.layout import KEPT_FROM, NewTensor
from opgen.runtime.cpu.routines import Packed, builtin
from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.layout import Layout, row_major
from opgen.runtime.tensor_type import as_dtype

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)

_grad_enabled = torch.is_grad_enabled
_dispatch_modes = torch._C._len_torch_dispatch_stack
_transforming = torch._C._are_functorch_transforms_active
_jit_tracing = torch._C._is_tracing
_is_before_dispatch = partial(
    torch._C._dispatch_tls_is_dispatch_key_included, torch._C.DispatchKey.PreDispatch
)
"""Whether a mode is active that the stack does not show. It is slow to ask."""


def quick_key(tensor: Any) -> Hashable:
    """Equal for tensors that one plan serves. Raises for any that needs a closer look."""
    address, dtype = tensor.data_ptr(), tensor.dtype
    if (
        (tensor.requires_grad and _grad_enabled())
        or forward_ad._current_level >= 0
        or _dispatch_modes()
        or _transforming()
        or (_python_dispatch._is_in_torch_dispatch_mode and _is_before_dispatch())
        or _jit_tracing()
        or (_lacks_memory(tensor, address) and (tensor.numel() or tensor.is_meta))
    ):
        raise LookupError
    return (
        dtype,
        tensor.shape,
        tensor.stride(),
        tensor.is_cpu or tensor.device,
        address % ALIGNMENT if address else None,
        dtype.is_complex and tensor.is_conj(),
        tensor.is_neg(),
    )


def _lacks_memory(tensor: Any, address: int) -> bool:
    """A view of a storage that is emptied, as in sharding, has its offset for an address."""
    return not address or address == tensor.storage_offset() * tensor.itemsize


def is_watched() -> bool:
    """Whether a dispatch mode or a transform, such as `vmap`, has to see each operator."""
    return bool(
        _dispatch_modes()
        or _transforming()
        or (_python_dispatch._is_in_torch_dispatch_mode and _is_before_dispatch())
    )


def check_tangents(op: str, arguments: Iterable[Any]) -> None:
    if forward_ad._current_level >= 0:
        tensors = (each for each in arguments if isinstance(each, torch.Tensor))
        if any(forward_ad.unpack_dual(each).tangent is not None for each in tensors):
            raise DTypeError(f"{op}: an argument has a forward-mode tangent, which no op carries")


def check_gradient(tensor: Any, name: str) -> None:
    if tensor.requires_grad and _grad_enabled():
        raise DTypeError(
            f"`{name}` requires a gradient, which this call cannot carry: "
            f"pass `{name}.detach()`, or call under torch.no_grad()"
        )
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise DTypeError(f"`{name}` has a forward-mode tangent, which this call cannot carry")


def place_of(device: Any, name: str) -> Place:
    if device.type == "cpu":
        return Place(TORCH)
    if device.type != "cuda" or torch.version.hip:
        raise DeviceError(f"`{name}` is on {device}, but ops run on the CPU and on NVIDIA GPUs")
    if device.index is not None:
        return Place(TORCH, device.index)
    if not torch.cuda.is_available():
        raise DeviceError(f"`{name}` is {device}, but torch has no CUDA device")
    return Place(TORCH, torch.cuda.current_device())


class Torch(Library):
    address = staticmethod(torch.Tensor.data_ptr)
    mark_written = staticmethod(torch._C._increment_version)

    def cell_reader(self) -> Callable[[Array], object]:
        abi = torch_abi()
        return builtin("tensor_address", abi) if abi else self.address

    def lender(self) -> Packed | None:
        return lenders.of_torch()

    def place(self, array: Array) -> Place:
        return place_of(array.device, "a tensor")

    def layout(self, array: Array, name: str) -> Layout:
        if array.layout is not torch.strided or array.is_nested:
            raise DTypeError(f"`{name}` must be a dense tensor, but is sparse or nested")
        place_of(array.device, name)
        if _jit_tracing():
            raise DTypeError(f"torch.jit.trace cannot record the use of `{name}`: try torch.export")
        dtype, aligned = as_dtype(array.dtype, name), array.data_ptr() % ALIGNMENT == 0
        return Layout(dtype, tuple(array.shape), array.stride(), aligned)

    def byte_strides(self, array: Array) -> tuple[int, ...]:
        return tuple([stride * array.itemsize for stride in array.stride()])

    def check(self, array: Array, name: str, written: bool) -> None:
        self.layout(array, name)
        check_gradient(array, name)
        if array.numel() and _lacks_memory(array, array.data_ptr()):
            raise DeviceError(f"`{name}` has elements but no memory")

    def is_direct(self, array: Array, strict: bool) -> bool:
        return not (array.is_conj() or array.is_neg()) and super().is_direct(array, strict)

    def copy(self, array: Array, name: str) -> Array:
        return array.clone(memory_format=torch.contiguous_format)

    def assign(self, target: Array, source: Array) -> None:
        target.copy_(source)

    def allocator(self, shape: tuple[int, ...], dtype: DType, place: Place) -> Callable[[], Array]:
        layout, kind = (shape, row_major(shape)), getattr(torch, dtype)
        if place.device is not None or not (abi := torch_abi()):
            return partial(torch.empty_strided, *layout, dtype=kind, device=_device(place))
        # What Inductor's code allocates with: it skips the parser and the dispatcher.
        allocate = partial(torch._C._dynamo.guards._empty_strided_cpu, *layout, kind)
        nbytes = prod(shape) * dtype.itemsize
        if KEPT_FROM <= nbytes <= sys.maxsize:
            return builtin("new_tensor", NewTensor(allocate, nbytes, store.address(), abi))
        return allocate

    def upload(self, array: NDArray[Any], place: Place) -> Array:
        # torch reads no bf16 from NumPy, so the elements cross as bytes.
        raw = torch.tensor(array.reshape(-1).view(np.uint8), device=_device(place))
        return (
            raw.as_strided(raw.shape, (1,)).view(getattr(torch, array.dtype.name)).view(array.shape)
        )

    def stream(self, place: Place) -> Callable[[], int]:
        return partial(torch._C._cuda_getCurrentRawStream, place.device)


def _device(place: Place) -> Any:
    return torch.device("cpu") if place.device is None else torch.device("cuda", place.device)


TORCH = Torch()
