"""Turns `--shape`, `--dtype` and `--set` into a whole call of an op."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgen.cli.catalog import Built
from opgen.cli.errors import UsageError
from opgen.cli.words import suggestion
from opgen.core.dtypes import DType
from opgen.core.errors import DTypeError
from opgen.core.signature import Axis, DTypeChoice, Numeric, Shape, Signature, Switch, is_required
from opgen.core.terms import Variable, resolve, variables
from opgen.runtime.binding.attributes import check_axes, check_choice, check_numbers
from opgen.runtime.binding.shapes import Dimensions
from opgen.runtime.tensor_type import TensorType, as_dtype, as_shape
from opgen.testing.cases import Call, Case, Slot
from opgen.testing.convention import Axes
from opgen.testing.memory import Layout
from opgen.testing.sampling import usual_dtype
from opgen.testing.typical import typical_call


@dataclass(frozen=True)
class Choices:
    """The options, as they were typed."""

    shapes: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    settings: Sequence[str] = ()

    def call(self, built: Built) -> Call:
        """A call that the op accepts. What the options leave open gets a typical value."""
        try:
            with built.operator.refusing():
                call = self._complete(built)
            results = built.operator.infer(*positional(built, call))
        except (DTypeError, ValueError) as error:
            raise UsageError(str(error)) from None
        types = results if isinstance(results, tuple) else (results,)
        pairs = zip(built.operator.signature.outputs, types, strict=True)
        outputs = {y.name: Slot(each.shape, each.dtype, Layout.CONTIGUOUS) for y, each in pairs}
        return replace(call, outputs=outputs)

    def _complete(self, built: Built) -> Call:
        op, own = built.forward.op, built.operator.signature
        shapes, dtypes = self._shapes(op.signature), self._dtypes(op.signature)
        settings, omitted = self._settings(own, dtypes)
        axis = None
        if parameter := op.signature.axis:
            default = 0 if parameter.required else parameter.default
            axis = check_axes(parameter, settings.setdefault(parameter.name, default))
        axes = _axes(op.signature, shapes, axis) if shapes else {}
        call = typical_call(op, Case(dtypes, axes, settings, omitted=omitted), axis)
        inputs = {g.name: call.outputs[str(g.like)] for g in own.cotangents}
        for name, slot in call.inputs.items():
            inputs[name] = replace(slot, shape=shapes.get(name, slot.shape))
        return replace(call, inputs=inputs)

    def _shapes(self, signature: Signature) -> dict[str, tuple[int, ...]]:
        known = [x.name for x in signature.inputs]
        known += [each.name for each in signature.attributes if isinstance(each, Shape)]
        shapes = {}
        for text in self.shapes:
            name, named, sizes = text.rpartition("=")
            name = name if named or not known else known[0]
            _check_known(signature, name, known, "input")
            parts = [part.strip() for part in sizes.strip("()[] ").split(",") if part.strip()]
            if not all(map(str.isdecimal, parts)):
                hint = f"give sizes with commas between them, as in --shape {name}=64,128"
                raise UsageError(f"--shape {text} is not a shape", hint)
            shapes[name] = tuple(map(int, parts))
            as_shape(shapes[name], name)
        return shapes

    def _dtypes(self, signature: Signature) -> dict[str, DType]:
        """One with no name goes to each variable that can take it."""
        dtypes = {each.name: usual_dtype(each.choices) for each in signature.variables}
        named: dict[str, tuple[Variable, ...]]
        named = {each.name: (each,) for each in signature.variables}
        for each in signature.parameters:
            if isinstance(each, DTypeChoice):
                named[each.name] = (each.variable,)
                dtypes[each.variable.name] = each.default or dtypes[each.variable.name]
        named |= {x.name: variables(x.dtype) for x in signature.inputs}
        for text in self.dtypes:
            name, _, spelling = text.rpartition("=")
            dtype = as_dtype(spelling, "--dtype")
            if name:
                _check_known(signature, name, list(named), "input or type variable")
            meant = named[name] if name else signature.variables
            fitting = [each.name for each in meant if dtype in each.choices]
            if not fitting:
                hint = "; ".join(f"{v} is {' | '.join(d.name for d in v.choices)}" for v in meant)
                raise UsageError(f"{signature.name} cannot take {text}", hint or "it has no choice")
            dtypes |= dict.fromkeys(fitting, dtype)
        return dtypes

    def _settings(
        self, signature: Signature, dtypes: dict[str, DType]
    ) -> tuple[dict[str, Any], frozenset[str]]:
        """The attributes that are given, and the optional inputs that are left out."""
        declared = {each.name: each for each in signature.parameters}
        settings, omitted = {}, set()
        for text in self.settings:
            name, named, spelling = text.partition("=")
            if not named:
                raise UsageError(f"--set {text} has no value", f"write --set {name}=VALUE")
            _check_known(signature, name, list(declared), "parameter")
            value, parameter = _literal(spelling), declared[name]
            if value is None and not (isinstance(parameter, Axis) or is_required(parameter)):
                omitted.add(name)
                continue
            if isinstance(parameter, Numeric):
                check_numbers(parameter, resolve(parameter.dtype, dtypes, DType.f64), value)
            elif isinstance(parameter, Switch):
                check_choice(parameter, value)
            elif not isinstance(parameter, Axis):
                option = "--dtype" if isinstance(parameter, DTypeChoice) else "--shape"
                raise UsageError(f"--set cannot give `{name}` that value", f"use {option} {name}=")
            settings[name] = value
        return settings, frozenset(omitted)


def positional(built: Built, call: Call) -> tuple[list[TensorType | None], list[Any]]:
    """The call's tensors and attributes, as an operator takes them."""
    signature = built.operator.signature
    types = {name: TensorType(slot.shape, slot.dtype) for name, slot in call.inputs.items()}
    attributes = [call.attributes.get(each.name) for each in signature.attributes]
    return [types.get(x.name) for x in signature.inputs], attributes


def _axes(signature: Signature, shapes: Axes, axis: tuple[int, ...] | None) -> Axes:
    """What the shapes say of each dimension that they have."""
    known = Dimensions(signature, shapes, axis, keepdims=False)
    dims = (dim for places in known.places.values() for dim in places)
    return {dim: tuple(map(int, known.sizes[dim])) for dim in dims}


def _check_known(signature: Signature, name: str, known: Sequence[str], kind: str) -> None:
    if name not in known:
        raise UsageError(f"{signature.name} has no {kind} named {name!r}", suggestion(name, known))


def _literal(text: str) -> Any:
    """As in Python or in a spec. Any other word is a string."""
    spelled = {"true": True, "false": False, "inf": float("inf"), "-inf": -float("inf")}
    try:
        value = spelled[text] if text in spelled else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    return tuple(value) if isinstance(value, list) else value
