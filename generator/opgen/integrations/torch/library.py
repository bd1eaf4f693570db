"""Registers an op with torch's dispatcher, which tracers, transforms and subclasses hook into."""

import hashlib
import re
from contextlib import nullcontext
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled
from torch.utils._python_dispatch import _disable_current_modes

from opgen.core.errors import DeviceError
from opgen.integrations.torch.autograd import Recording
from opgen.integrations.torch.schema import Schema
from opgen.runtime.arrays.torch import PLAIN_TYPES, check_gradient, check_tangents, is_watched
from opgen.runtime.kernels import IR_FILE
from opgen.runtime.op import Operator

NAMESPACE = "opgen"

_library = torch.library.Library(NAMESPACE, "FRAGMENT")
_registering = RLock()


class Registered:
    """An op's entry in the dispatcher, and the kernels behind it."""

    def __init__(self, name: str, operator: Operator) -> None:
        self._operator = operator
        self.schema = Schema(operator.signature)
        _library.define(f"{name}{self.schema}", tags=[torch.Tag.pt2_compliant_tag])
        self.overload = getattr(getattr(torch.ops, NAMESPACE), name).default
        _library.impl(name, self._run, "CompositeExplicitAutograd")
        _library.impl(name, self._differentiate, "Autograd")
        torch.library.register_fake(self.overload, self._fake, lib=_library)
        torch.library.register_vmap(self.overload, self._map, lib=_library)

    def _run(self, *arguments: Any) -> Any:
        """Whatever had a say in the call has had it, so none of that may send it back."""
        with (
            torch.set_grad_enabled(False),
            torch._C.DisableTorchFunctionSubclass(),
            _disable_current_modes() if is_watched() else nullcontext(),
        ):
            tensors, attributes, keepdims, device = self.schema.unpack(arguments)
            return self._operator.call(
                tuple(map(_plain, tensors)), attributes, None, keepdims, device
            )

    def _fake(self, *arguments: Any) -> Any:
        from opgen.integrations.torch.symbols import infer

        tensors, attributes, keepdims, device = self.schema.unpack(arguments)
        call, shapes = infer(self._operator, tensors, attributes, keepdims)
        device, *others = [x.device for x in tensors if isinstance(x, torch.Tensor)] or [device]
        for other in others:
            if other != device:
                name = self._operator.signature.name
                raise DeviceError(f"{name}: one input is on {device}, but another is on {other}")
        results = [
            torch.empty(shape, dtype=getattr(torch, layout.dtype), device=device)
            for shape, layout in zip(shapes, call.outputs(), strict=True)
        ]
        return results[0] if len(results) == 1 else tuple(results)

    def _map(self, info: Any, axes: Any, *arguments: Any) -> Any:
        """One call for each sample, which is right whatever the op does with its `...`."""

        def sample(value: Any, axis: Any, at: int) -> Any:
            if not isinstance(axis, int):
                return value
            # An empty batch has no sample, but the shapes of its results are those of any.
            rows = value.movedim(axis, 0)
            return rows[at] if info.batch_size else rows.new_zeros(rows.shape[1:])

        calls = [
            self.overload(*(sample(*pair, at) for pair in zip(arguments, axes, strict=True)))
            for at in range(info.batch_size or 1)
        ]
        if isinstance(calls[0], torch.Tensor):
            return torch.stack(calls)[: info.batch_size], 0
        results = tuple(torch.stack(ys)[: info.batch_size] for ys in zip(*calls, strict=True))
        return results, (0,) * len(results)

    def _differentiate(self, *arguments: Any) -> Any:
        """Acts at one level of `torch.func`'s transforms, as the kernels of torch's own ops do."""
        operator = self._operator
        check_tangents(operator.signature.name, arguments)
        if not (torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)):
            with torch._C._AutoDispatchBelowAutograd():
                return self.overload(*arguments)
        tensors, attributes, keepdims, _ = self.schema.unpack(arguments)
        kept = []
        for parameter, value in zip(operator.signature.attributes, attributes, strict=True):
            if isinstance(value, torch.Tensor):
                with operator.refusing():
                    check_gradient(value, parameter.name)
            kept.append(value.clone() if isinstance(value, torch.Tensor) else value)
        with enable_single_level_autograd_function():
            recording = Recording(operator, self._run_below, tensors, tuple(kept), keepdims)
            return recording.record(tensors)

    def _run_below(self, tensors: Any, attributes: Any, out: None, keepdims: bool) -> Any:
        # A node turns both modes off, but an outer transform has yet to see the call.
        with (
            torch.enable_grad(),
            _set_fwd_grad_enabled(True),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            return self.overload(*self.schema.pack(tensors, attributes, keepdims, None))


_by_name: dict[str, Registered] = {}
_by_operator: WeakKeyDictionary[Operator, Registered] = WeakKeyDictionary()


def register(operator: Operator) -> Registered:
    """The name ends in a digest of the op's IR, so only ops that mean the same ever share one."""
    if operator not in _by_operator:
        digest = hashlib.sha256(operator.package.text(IR_FILE).encode()).hexdigest()[:12]
        name = f"{re.sub('[^0-9A-Za-z_]', '_', operator.signature.name)}_{digest}"
        with _registering:
            if name not in _by_name:
                _by_name[name] = Registered(name, operator)
        _by_operator[operator] = _by_name[name]
    return _by_operator[operator]


def custom_op(op: Any) -> Any:
    """Registers an op, given its builder class or a compiled program, and gives torch's overload.

    A call does this when it has to. A process that loads an exported program must do it first.
    """
    if not isinstance(operator := getattr(op, "operator", None), Operator):
        raise TypeError(
            "custom_op takes an op's builder class, such as ops.SoftmaxOp, or a compiled program, "
            f"but got {op!r}"
        )
    return register(operator).overload


def _plain(value: Any) -> Any:
    """A subclass that overrides only `__torch_function__` arrives as it is."""
    is_subclass = isinstance(value, torch.Tensor) and type(value) not in PLAIN_TYPES
    return value.as_subclass(torch.Tensor) if is_subclass else value
