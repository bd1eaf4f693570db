"""Sends a call on torch tensors to autograd or the dispatcher, if either has to know of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch._C import _functorch
from torch.autograd import forward_ad

from opgen.core.dtypes import DType
from opgen.core.errors import DeviceError, DTypeError, ShapeError
from opgen.core.signature import Attribute, Numeric, Tensor, is_required
from opgen.integrations.torch.autograd import Recording
from opgen.integrations.torch.library import register
from opgen.runtime.arrays.intake import Held, Listed, adopt, plain
from opgen.runtime.arrays.numpy import NUMPY
from opgen.runtime.arrays.torch import PLAIN_TYPES, check_gradient, check_tangents, is_watched
from opgen.runtime.binding.numbers import KINDS
from opgen.runtime.keys import ATTRIBUTES, UNKEYABLE, types_of
from opgen.runtime.op import Operator
from opgen.runtime.request import plain_attributes
from opgen.runtime.tensor_type import as_dtype

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_READY = {*PLAIN_TYPES, *KINDS, type(None)}
_SIMPLE = {*KINDS, str, type(None)}


def route(
    operator: Operator,
    tensors: tuple[Any, ...],
    attributes: tuple[Any, ...],
    out: Any,
    keepdims: Any,
    device: Any,
) -> Any:
    """The call's result, or None if it is a plain call after all."""
    outs = () if out is None else out if isinstance(out, tuple) else (out,)
    in_torch, learns, opaque = isinstance(device, torch.device), False, False
    for value in tensors + outs:
        if isinstance(value, torch.Tensor):
            in_torch = True
            learns = learns or value.requires_grad
            opaque = opaque or _is_opaque(value)
    # torch.jit.trace would record sizes as constants. A plain call refuses it.
    if not in_torch or torch._C._is_tracing():
        return None
    if opaque or is_watched():
        return _dispatch(operator, tensors, attributes, out, keepdims, device)
    if not (learns and torch.is_grad_enabled()):
        return None
    if outs:
        _refuse_gradients(operator, tensors, outs)
    check_tangents(operator.signature.name, tensors)
    arguments = tensors, attributes, out, keepdims, device
    # Grad mode is off inside the node, so what could hide a learnable tensor is opened here.
    if not _SIMPLE.issuperset(map(type, (*attributes, keepdims))):
        with operator.refusing():
            attributes = plain_attributes(operator.signature, attributes)
            keepdims = plain(keepdims, "keepdims")
    if not _READY.issuperset(map(type, tensors)):
        storage = operator.inspect(tensors, attributes, keepdims).storage
        tensors = _as_tensors(operator, tensors, storage, device)
    recording = Recording(operator, operator.call, tensors, attributes, keepdims)
    if _fingerprint_tells_all(*arguments):
        recording.share_stand_ins(torch.empty(0, device="cpu"))
        recording.shortcuts = operator.shortcuts
        operator.shortcuts.add(arguments, recording.record)
        if operator.loose_shortcuts.ignored and types_of(attributes) == types_of(arguments[1]):
            operator.loose_shortcuts.add(arguments, recording.record_with)
    return recording.record(tensors)


def _fingerprint_tells_all(
    tensors: Sequence[Any], attributes: tuple[Any, ...], out: Any, keepdims: Any, device: Any
) -> bool:
    """It shows neither a forward-mode tangent nor what an array among the attributes holds."""
    try:
        ATTRIBUTES[tuple]((*attributes, keepdims, out, device))
    except UNKEYABLE:
        return False
    on_cpu = all(x.is_cpu if type(x) in PLAIN_TYPES else type(x) in _READY for x in tensors)
    return on_cpu and forward_ad._current_level < 0


def _is_opaque(tensor: Any) -> bool:
    """Whether something other than memory stands behind it."""
    return bool(
        type(tensor) not in PLAIN_TYPES
        or tensor.is_meta
        or tensor._is_zerotensor()
        or _functorch.is_functorch_wrapped_tensor(tensor)
        or _functorch.is_legacy_batchedtensor(tensor)
    )


def _dispatch(
    operator: Operator,
    tensors: tuple[Any, ...],
    attributes: tuple[Any, ...],
    out: Any,
    keepdims: Any,
    device: Any,
) -> Any:
    from opgen.integrations.torch.symbols import infer

    signature = operator.signature
    outs = () if out is None else out if isinstance(out, tuple) else (out,)
    with operator.refusing():
        attributes = tuple(map(_traceable, signature.attributes, attributes))
        if not all(isinstance(each, torch.Tensor) for each in outs):
            raise DTypeError("`out` must be a torch tensor in a call that torch traces")
        if outs and len(outs) != len(signature.outputs):
            raise DTypeError(f"`out` must be {len(signature.outputs)} tensors, but is {len(outs)}")
    if outs and torch.is_grad_enabled():
        _refuse_gradients(operator, tensors, outs)
    call, _ = infer(operator, tensors, attributes, keepdims)
    if device is None and not any(isinstance(each, torch.Tensor) for each in tensors):
        device = outs[0].device
    tensors = _as_tensors(operator, tensors, call.storage, device)
    registered = register(operator)
    results = registered.overload(*registered.schema.pack(tensors, attributes, keepdims, device))
    if not outs:
        return results
    with operator.refusing():
        _write(signature.outputs, results if len(outs) > 1 else (results,), outs)
    return out if len(outs) > 1 else outs[0]


def _traceable(parameter: Attribute, value: Any, nested: bool = False) -> Any:
    """As `plain`, but for what a trace must not take as a constant."""
    if isinstance(value, _SYMBOLIC):
        return value
    if isinstance(value, list | tuple):
        return tuple([_traceable(parameter, each, nested=True) for each in value])
    if not isinstance(value, torch.Tensor):
        return plain(value, parameter.name)
    if nested or value.ndim or not isinstance(parameter, Numeric) or parameter.length:
        raise DTypeError(
            f"`{parameter.name}` holds a tensor, but in a call that torch traces only a single "
            "number can be given as one, of rank 0"
        )
    return value


def _as_tensors(
    operator: Operator, tensors: Sequence[Any], storage: dict[str, DType], device: Any
) -> tuple[Any, ...]:
    """Autograd and the dispatcher know only tensors and numbers, so lists and arrays are copied."""
    device = next((each.device for each in tensors if isinstance(each, torch.Tensor)), device)

    def convert(value: Any, tensor: Tensor) -> Any:
        if isinstance(value, (torch.Tensor, *_SYMBOLIC)):
            return value
        match taken := adopt(value, tensor.name):
            case Listed():
                return _copy(taken.to_array(storage[tensor.name], tensor.name), device)
            case Held(library, array) if library is NUMPY:
                return _copy(array, "cpu")
            case Held():
                raise DTypeError(
                    f"`{tensor.name}` has type {type(value).__name__}, but torch is recording "
                    "this call: make it a tensor, as with torch.from_dlpack"
                )
            case np.generic():
                return _copy(np.array(taken), device) if is_required(tensor) else taken.item()
        return taken

    with operator.refusing():
        return tuple(map(convert, tensors, operator.signature.inputs))


def _copy(array: Any, device: Any) -> Any:
    dtype = as_dtype(array.dtype, "an array")
    # torch reads no bf16 from NumPy, and no array that is reversed or byte-swapped.
    readable = array.astype(np.float32 if dtype is DType.bf16 else dtype.numpy, order="C")
    return torch.tensor(readable, dtype=getattr(torch, dtype), device=device)


def _refuse_gradients(operator: Operator, tensors: Sequence[Any], outs: Sequence[Any]) -> None:
    with operator.refusing():
        for each in outs:
            if isinstance(each, torch.Tensor):
                check_gradient(each, "out")
        for tensor, value in zip(operator.signature.inputs, tensors, strict=True):
            if isinstance(value, torch.Tensor) and value.requires_grad:
                raise DTypeError(
                    f"`{tensor.name}` requires a gradient, which cannot pass through `out`: "
                    "leave out `out`, or call under torch.no_grad()"
                )


def _write(outputs: Sequence[Tensor], results: Sequence[Any], outs: Sequence[Any]) -> None:
    """The dispatcher's op changes no argument. Unlike `copy_`, `out` converts nothing."""
    for y, result, out in zip(outputs, results, outs, strict=True):
        for error, expected, found in (
            (DTypeError, result.dtype, out.dtype),
            (ShapeError, result.shape, out.shape),
            (DeviceError, result.device, out.device),
        ):
            if found != expected:
                raise error(f"`out` for `{y.name}` must have {expected}, but has {found}")
    for result, out in zip(results, outs, strict=True):
        out.copy_(result)
