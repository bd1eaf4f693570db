"""Learns how native code can read this build's tensors. Where it cannot, Python does."""

import ctypes
import functools

import torch
from torch.autograd import forward_ad

from opgen.runtime.cpu.native.layout import HEADER_WORDS, TorchAbi
from opgen.runtime.cpu.routines import Packed, pack

_FUNCTIONS = (
    *(f"aoti_torch_get_{each}" for each in ("dim", "sizes", "strides", "dtype", "data_ptr")),
    # A mangled name holds the types of the parameters, so one that is found takes what we pass.
    "_ZNK3c1010TensorImpl13requires_gradEv",
    "_ZN3c108GradMode10is_enabledEv",
    "_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE",
)
_WATCHING = (
    "Python",
    "PreDispatch",
    "FuncTorchDynamicLayerFrontMode",
    "FuncTorchDynamicLayerBackMode",
    "Tracer",
)
_TENSOR_WORDS, _STORAGE_WORDS = 22, 8
"""Fewer than a `TensorImpl` and a `StorageImpl` have."""


@functools.cache
def torch_abi() -> Packed | None:
    """Each place is found by looking, in a sample, for the value that torch itself reports."""
    try:
        library = ctypes.CDLL(torch._C.__file__)
        functions = [ctypes.cast(library[name], ctypes.c_void_p).value for name in _FUNCTIONS]
        with torch._C.DisableTorchFunction():
            samples = _sample(inference=False), _sample(inference=True)
            (places,) = set(map(_places, samples))
        abi = TorchAbi._make(
            (
                *places,
                *functions,
                [_key_set(each) for each in samples],
                [torch._C._dispatch_key_parse(name).value for name in _WATCHING],
                torch.Tensor,
                torch.nn.Parameter,
                torch.device,
                vars(forward_ad),
                "_current_level",
            )
        )
    except (AttributeError, OSError, RuntimeError, TypeError, ValueError):
        return None
    return pack(abi)


def _sample(inference: bool) -> torch.Tensor:
    axes = (1,) * 5  # as many as a tensor holds in place, so that no word of it is stale
    with torch.inference_mode(inference):
        return torch._C._dynamo.guards._empty_strided_cpu(axes, axes, torch.float32)


def _places(tensor: torch.Tensor) -> tuple[int, int, int]:
    """Raises ValueError unless each value is in one place."""
    if _words(id(tensor), HEADER_WORDS + 1)[-1] != tensor._cdata:
        raise ValueError
    storage = tensor.untyped_storage()._cdata
    impl, held = _words(tensor._cdata, _TENSOR_WORDS), _words(storage, _STORAGE_WORDS)
    (storage_at,) = (at for at, word in enumerate(impl) if word == storage)
    (keys_at,) = (at for at, word in enumerate(impl) if word == _key_set(tensor))
    (data_at,) = (at for at, word in enumerate(held[2:]) if word == held[at] == tensor.data_ptr())
    return storage_at, keys_at, data_at


def _key_set(tensor: torch.Tensor) -> int:
    return int(torch._C._dispatch_keys(tensor).raw_repr())


def _words(address: int, count: int) -> list[int]:
    return list((ctypes.c_int64 * count).from_address(address))
