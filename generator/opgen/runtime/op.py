"""What stands behind a generated function and its builder class."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from math import prod
from typing import Any, ClassVar, NoReturn

from opgen.core.errors import DeviceError, DTypeError, ShapeError
from opgen.core.signature import Signature
from opgen.runtime.arrays.intake import Held, adopt, is_dask_array, plain
from opgen.runtime.arrays.numpy import HOST
from opgen.runtime.binding import Call
from opgen.runtime.cpu import threads
from opgen.runtime.geometry import Geometry
from opgen.runtime.kernels import GRADIENT_PACKAGE, Package
from opgen.runtime.keys import ATTRIBUTES, INPUTS, OUTS, UNKEYABLE, device_key, keep, types_of
from opgen.runtime.layout import Argument, Layout
from opgen.runtime.memo import Key, Memo, full_key, geometry_key, key_tells_all, number_places
from opgen.runtime.package import fitting
from opgen.runtime.plan import Plan, make_recipe
from opgen.runtime.recall import Arguments, Shortcuts
from opgen.runtime.recording import TRACING, Recorder, check_has_no_out, recorder_for
from opgen.runtime.request import (
    Request,
    as_direct,
    check_apart,
    describe,
    layout_of,
    plain_attributes,
    prepare,
    settle_lists,
)
from opgen.runtime.targets import EMULATION, Kernels, Target, this_cpu
from opgen.runtime.tensor_type import TensorType
from opgen.runtime.tiling.device import Cpu, Cuda, Device
from opgen.runtime.tiling.record import Tiling
from opgen.runtime.tiling.tiler import Tiler
from opgen.runtime.torch_hooks import CALLEES, compile_call, is_compiling, new_token, torch_router

_REFUSALS = (DTypeError, ValueError)
_emulation = EMULATION.get


class Operator:
    """One op's calls, and the caches that make a repeated one a lookup and a launch.

    The caches are plain dicts with no lock, so that they are sound across `fork`. Two threads that
    miss at once both do the work, and either's entry is right.
    """

    def __init__(
        self,
        package: Package | str,
        signature: Signature,
        derive: Callable[[Call], None],
        tile: Callable[[Tiler], None],
        *,
        checked: tuple[str, ...] = (),
        conditions: Mapping[str, str] | None = None,
        in_place: bool = False,
        reads: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        self.package = Package.read(package) if isinstance(package, str) else package
        self.signature = signature
        self.derive = derive
        self.tile = tile
        self.checked = checked
        """The dimensions that a fault word can name."""
        self.conditions = conditions or {}
        """Those of them in which a fault is a failed `require`, each with its message."""
        self.in_place = in_place
        """Whether an `out` may be exactly an input."""
        self.reads = reads or {}
        """In a gradient, the inputs whose elements each output depends on."""
        self.load_gradient: Callable[[], Operator] = self._import_gradient
        self.shortcuts = Shortcuts()
        self.loose_shortcuts = Shortcuts(ignores=number_places(signature))
        """For calls whose numbers change. Its plans also take the attributes."""
        self._memo = Memo(signature)
        self._kernels: dict[Hashable, Kernels] = {}
        self.token = new_token(self, signature.name)

    @cached_property
    def gradient(self) -> "Operator | None":
        return self.load_gradient() if self.signature.has_gradient else None

    def call(
        self,
        tensors: tuple[Any, ...],
        attributes: tuple[Any, ...],
        out: Any = None,
        keepdims: Any = False,
        device: Any = None,
    ) -> Any:
        if is_compiling():
            return compile_call(self.token, tensors, attributes, out, keepdims, device)
        try:
            run = self.shortcuts.run
            if (result := run(tensors, attributes, out, keepdims, device)) is not None:
                return result
            result = self.loose_shortcuts.run(tensors, attributes, out, keepdims, device)
        except _REFUSALS as error:
            self._refuse(error)
        if result is None:
            return self._call_by_key(tuple(tensors), attributes, out, keepdims, device)
        return result

    def _call_by_key(
        self,
        tensors: tuple[Any, ...],
        attributes: tuple[Any, ...],
        out: Any,
        keepdims: Any,
        device: Any,
    ) -> Any:
        memo = self._memo
        plan = key = None
        try:
            place = None if device is None else device_key(device)
            outs = None if out is None else OUTS[type(out)](out)
            parts: Key = (_emulation(), keepdims, type(keepdims), place, outs)
            for value in tensors:
                parts += (INPUTS[type(value)](value),)
            for value in attributes:
                parts += (ATTRIBUTES[type(value)](value),)
            if not (TRACING and recorder_for()):
                plan, key = memo.plans.get(parts), parts
        except UNKEYABLE:
            pass
        if key is None:
            if recorder := recorder_for(tensors, attributes):
                check_has_no_out(out, self.signature.name)
                return recorder.append(self, tensors, attributes, keepdims)
            if "dask.array" in sys.modules and any(map(is_dask_array, tensors)):
                from opgen.integrations.dask.layer import call_lazily

                return call_lazily(self, tensors, attributes, out, keepdims)
            if sys.modules.get("torch"):
                routed = torch_router()(self, tensors, attributes, out, keepdims, device)
                if routed is not None:
                    return routed
        try:
            if key is None:
                # A tensor that holds a learning rate is all that keeps some calls from a shortcut.
                opened = plain_attributes(self.signature, attributes)
                if types_of(opened) != types_of(attributes):
                    return self.call(tensors, opened, out, keepdims, device)
            arguments = tensors, attributes, out, keepdims, device
            if plan is not None:
                self.shortcuts.add(arguments, plan)
            elif key is not None:
                plan = self._renumber(memo, key, arguments)
            if plan is not None and (result := plan(tensors, out)) is not None:
                return result
            request = prepare(self.signature, tensors, attributes, out, device)
            telling = key_tells_all(request, keepdims, device)
            results = self._run(
                request, plain(keepdims, "keepdims"), memo, key if telling else None
            )
        except _REFUSALS as error:
            self._refuse(error)
        if out is None:
            return results
        return out[0] if isinstance(out, tuple) and len(out) == 1 else out

    def infer(
        self, tensors: Sequence[Any], attributes: Sequence[Any], keepdims: Any = False
    ) -> Any:
        """The `TensorType` of the output, or a tuple of them if there are several."""
        types = result_types(self.inspect(tensors, attributes, keepdims))
        return types[0] if len(types) == 1 else types

    def build(
        self,
        builder: object,
        tensors: Sequence[Any],
        attributes: Sequence[Any],
        keepdims: Any = False,
    ) -> Any:
        """Adds the call to a graph. Gives a `Value` for the output, or a tuple of them."""
        if not isinstance(builder, Recorder):
            came = type(builder).__name__
            raise TypeError(f"{self.signature.name}: `build` takes a Builder first, but got {came}")
        return builder.append(self, tensors, attributes, keepdims)

    def inspect(self, tensors: Sequence[Any], attributes: Sequence[Any], keepdims: Any) -> Call:
        """Makes every check of a call that its arguments allow, and runs nothing."""
        with self.refusing():
            call = self._inspect(tensors, attributes, keepdims, strict=False)
            call.outputs()
        return call

    def tiling(
        self,
        tensors: Sequence[Any],
        attributes: Sequence[Any],
        device: str | Device = "cpu",
        keepdims: Any = False,
        outs: Sequence[Layout] = (),
    ) -> Tiling:
        """What a call would launch on "cpu", "cuda" or a described device."""
        with self.refusing():
            machine = _machine(device)
            call = self._inspect(tensors, attributes, keepdims, isinstance(machine, Cuda))
            geometry = call.geometry(call.outputs(outs))
        return self._cut(geometry, machine)

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """Puts the op's name on a refusal that is raised inside."""
        try:
            yield
        except _REFUSALS as error:
            self._refuse(error)

    def _run(self, request: Request, keepdims: Any, memo: Memo, key: Key | None) -> Any:
        """Runs a call of any kind. Its plan is kept under `key`, if that is not None."""
        tensors = tuple(each.array if isinstance(each, Held) else each for each in request.inputs)
        if request.outs is None:
            return self._plan(request, keepdims, memo, key)(tensors, None)
        check_apart(request.outs)
        if all(out.library.is_direct(out.array, request.strict) for out in request.outs):
            plan = self._plan(request, keepdims, memo, key)
            if plan(tensors, tuple(out.array for out in request.outs)) is not None:
                return None
        temporaries = [_temporary(out) for out in request.outs]
        self._run(replace(request, outs=temporaries), keepdims, memo, None)
        for out, temporary in zip(request.outs, temporaries, strict=True):
            out.library.assign(out.array, temporary.array)
        return None

    def _plan(self, request: Request, keepdims: Any, memo: Memo, key: Key | None) -> Plan:
        inputs = self._describe(request.inputs, request.strict)
        outs = [layout_of(out, "out", request.strict) for out in request.outs or ()]
        key = key or full_key(request, inputs, outs, keepdims)
        if key and (plan := memo.plans.get(key)):
            return plan
        if key and (found := memo.renumber(key, request.attributes)):
            return found[0]
        call = self._bind(inputs, request.attributes, keepdims)
        layouts = call.outputs(outs)
        geometry = call.geometry(layouts)
        kernels = self._load(geometry, request.target)
        recipe = make_recipe(call, geometry, layouts, request, kernels, self.in_place)
        if key:
            memo.add(key, recipe)
        return recipe.plan

    def _renumber(self, memo: Memo, key: Key, arguments: Arguments) -> Plan | None:
        attributes = plain_attributes(self.signature, arguments[1])
        if not (found := memo.renumber(key, attributes)):
            return None
        plan, recipe = found
        if types_of(attributes) == types_of(arguments[1]):
            self.shortcuts.add(arguments, plan)
            self.loose_shortcuts.add(arguments, recipe.run)
        return plan

    def _load(self, geometry: Geometry, target: Target) -> Kernels:
        """Calls that differ only in the values of their attributes share what this gives."""
        key = (target, geometry_key(geometry))
        if (kernels := self._kernels.get(key)) is not None:
            return kernels
        tiling = self._cut(geometry, target.device)
        kernels = Kernels(
            target.load(self.package, tiling),
            tiling.workspace_bytes,
            len(geometry.operands),
            tuple((dim, prod(geometry.axes[dim])) for dim in self.checked),
            self.signature.name,
            self.conditions,
        )
        return keep(self._kernels, key, kernels)

    def _inspect(
        self, tensors: Sequence[Any], attributes: Sequence[Any], keepdims: Any, strict: bool
    ) -> Call:
        """Binds a call that is not going to run."""
        names = [tensor.name for tensor in self.signature.inputs]
        attributes = plain_attributes(self.signature, attributes)
        inputs = settle_lists(self.signature, list(map(adopt, tensors, names)), attributes, HOST)
        inputs = list(map(as_direct, inputs, names, [strict] * len(names)))
        return self._bind(self._describe(inputs, strict), attributes, plain(keepdims, "keepdims"))

    def _describe(self, inputs: Sequence[Any], strict: bool) -> list[Argument]:
        pairs = zip(inputs, self.signature.inputs, strict=True)
        return [describe(value, tensor.name, strict) for value, tensor in pairs]

    def _bind(self, inputs: Sequence[Argument], attributes: Sequence[Any], keepdims: Any) -> Call:
        call = Call(self.signature, inputs, attributes, keepdims)
        self.derive(call)
        return call

    def _cut(self, geometry: Geometry, device: Device) -> Tiling:
        tiler = Tiler(geometry, device)
        with fitting(self.package.name):
            self.tile(tiler)
        return tiler.finish()

    def _import_gradient(self) -> "Operator":
        operator: Operator = import_module(f"{self.package.name}.{GRADIENT_PACKAGE}.host").OPERATOR
        return operator

    def _refuse(self, error: Exception) -> NoReturn:
        name = f"{self.signature.name}: "
        if type(error) in (DTypeError, ShapeError, DeviceError, ValueError):
            error.args = (name + str(error).removeprefix(name),)
        raise error


def _forget_plans() -> None:
    for callee in list(CALLEES.values()):
        if isinstance(callee, Operator):
            # A new memo, so that a plan that is being made for the old count lands in the old.
            callee._memo = Memo(callee.signature)


threads.on_change(_forget_plans)


class Op:
    """The base of each op's builder class, whose static methods take the op's parameters."""

    operator: ClassVar[Operator]


def result_types(call: Call) -> tuple[TensorType, ...]:
    return tuple(TensorType(layout.shape, layout.dtype) for layout in call.outputs())


def _temporary(out: Held) -> Held:
    library, array = out
    dtype = library.layout(array, "out").dtype
    fresh = adopt(library.allocator(tuple(array.shape), dtype, library.place(array))(), "out")
    assert isinstance(fresh, Held)
    return fresh


def _machine(device: object) -> Device:
    if isinstance(device, Cpu | Cuda):
        return device
    match str(device).partition(":")[0]:
        case "cpu":
            return this_cpu()
        case "cuda":
            emulation = EMULATION.get()
            return emulation.device if emulation else Cuda()
    raise DeviceError(f"`device` must be 'cpu' or 'cuda', but is {device!r}")
