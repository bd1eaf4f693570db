"""Lets numba kernels call Python functions that emit LLVM IR.

A *staged* value is a frozen dataclass with `eq=False`, or a tuple of them. Its `ir.Value`s exist at
run time, and all else in it is part of its numba type. A function of staged values needs no typing
rule: running it on a scratch function shows what it returns. numba-cuda reads these registrations
from numba's own registries, so they serve both targets.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import fields
from functools import cache, cached_property
from typing import Any, Protocol, TypeVar

from llvmlite import ir
from numba.core import cgutils, datamodel, imputils, types
from numba.core.typeconv import Conversion
from numba.core.typing import templates

from opgen.core.dtypes import DType
from opgen.runtime.kernel.bundles import Bundle, each
from opgen.runtime.lanes.context import Setting, builder, emitting
from opgen.runtime.lanes.value import Lanes, broadcast, literal, widen
from opgen.runtime.lanes.vector import Vector

Function = TypeVar("Function", bound=Callable[..., Any])
Outline = tuple[Hashable, ...]
"""A staged value with LLVM types in place of its run-time values."""


class Steps(Protocol):
    """A staged value that a `for` loop can run over. It may also `enter` and `leave`."""

    def bounds(self) -> tuple[Vector, Vector, int | None]:
        """As `range` takes them. With no stride there is one step, and NVVM can see that."""

    def at(self, step: Vector) -> object:
        """Also evaluated for the step past the end, so it must not trap or touch memory."""


def _flatten(value: object, leaves: list[ir.Value]) -> Outline:
    if isinstance(value, ir.Value):
        leaves.append(value)
        return (ir.Value, value.type)
    if isinstance(value, tuple):
        return (tuple, *(_flatten(item, leaves) for item in value))
    options = getattr(type(value), "__dataclass_params__", None)
    if options is not None and not options.eq:
        members = (getattr(value, field.name) for field in fields(value))  # type: ignore[arg-type]
        return (type(value), *(_flatten(item, leaves) for item in members))
    return (None, value)


def _rebuild(outline: Any, leaf: Callable[[ir.Type], ir.Value]) -> Any:
    kind, *members = outline
    if kind is None:
        return members[0]
    if kind is ir.Value:
        return leaf(members[0])
    built = [_rebuild(member, leaf) for member in members]
    return tuple(built) if kind is tuple else kind(*built)


def _leaf_types(outline: Any) -> Iterator[ir.Type]:
    kind, *members = outline
    if kind is ir.Value:
        yield members[0]
    elif kind is not None:
        for member in members:
            yield from _leaf_types(member)


class Staged(types.Type):  # type: ignore[misc]
    """The numba type of the staged values with one outline. Get one from `type_of`."""

    def __init__(self, outline: Outline, setting: Setting) -> None:
        self.outline, self.setting = outline, setting
        self.struct = ir.LiteralStructType(list(_leaf_types(outline)))
        kind = getattr(outline[0], "__name__", "Constant")
        super().__init__(f"{kind}{_staged.cache_info().currsize}")

    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        """Lanes that reach a point by two branches have the count of the wider."""
        if not (
            isinstance(other, Staged) and {self.outline[0], other.outline[0]} <= {Lanes, Bundle}
        ):
            return None
        return _returned(_wider, (self, other))

    def can_convert_to(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if self.unify(context, other) is other else None


class StagedSteps(Staged, types.IterableType):  # type: ignore[misc]
    @cached_property
    def iterator_type(self) -> "_Iterator":
        return _Iterator(self)


class _Iterator(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, steps: StagedSteps) -> None:
        self.steps = steps
        (counter,) = _returned(_first_step, (steps,)).struct.elements
        self.struct = ir.LiteralStructType([steps.struct, counter.as_pointer()])
        super().__init__(f"iter({steps})", _returned(_first_item, (steps,)))


def _wider(a: Lanes | Bundle, b: Lanes | Bundle) -> Any:
    return each(lambda x, y: broadcast(widen(x, y.dtype), max(x.count, y.count)), a, b)


def _first_step(steps: Steps) -> Vector:
    return steps.bounds()[0]


def _first_item(steps: Steps) -> object:
    return steps.at(_first_step(steps))


@cache
def _staged(outline: Outline, setting: Setting) -> Staged:
    return (StagedSteps if hasattr(outline[0], "bounds") else Staged)(outline, setting)


def type_of(value: object, setting: Setting) -> types.Type:
    """A bare `i1` is a condition for numba's own `if`."""
    if value is None:
        return types.none
    if isinstance(value, ir.Value):
        return types.boolean
    return _staged(_flatten(value, []), setting)


class _Model(datamodel.models.DataModel):  # type: ignore[misc]
    """A struct, passed member by member, so that each word is a parameter of a CUDA kernel."""

    def get_value_type(self) -> ir.Type:
        return self.fe_type.struct

    def get_argument_type(self) -> tuple[ir.Type, ...]:
        return tuple(self.fe_type.struct.elements)

    def as_argument(self, emit: ir.IRBuilder, value: ir.Value) -> tuple[ir.Value, ...]:
        return tuple(emit.extract_value(value, at) for at in range(len(value.type)))

    def from_argument(self, emit: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        return cgutils.make_anonymous_struct(emit, values, self.fe_type.struct)

    def as_data(self, emit: ir.IRBuilder, value: ir.Value) -> ir.Value:
        return value

    from_data = as_data


for _class in (Staged, StagedSteps, _Iterator):
    datamodel.register_default(_class)(_Model)


def _unpack(type_: types.Type, value: ir.Value) -> Any:
    if isinstance(type_, Staged):
        members = iter(range(len(type_.struct)))
        return _rebuild(type_.outline, lambda _: builder().extract_value(value, next(members)))
    if isinstance(type_, types.BaseTuple):
        return tuple(_unpack(t, builder().extract_value(value, at)) for at, t in enumerate(type_))
    return literal(value, DType(types.unliteral(type_).name))


def _pack(value: object) -> ir.Value:
    leaves: list[ir.Value] = []
    _flatten(value, leaves)
    return cgutils.make_anonymous_struct(builder(), leaves)


def _setting(arguments: Sequence[types.Type]) -> Setting | None:
    return next((type_.setting for type_ in arguments if isinstance(type_, Staged)), None)


@cache
def _returned(function: Callable[..., Any], arguments: tuple[types.Type, ...]) -> Any:
    """The numba type of what the function returns."""
    setting = _setting(arguments)
    assert setting is not None
    parameters = [datamodel.default_manager[type_].get_value_type() for type_ in arguments]
    scratch = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), parameters), "scratch")
    with emitting(ir.IRBuilder(scratch.append_basic_block()), setting):
        return type_of(function(*map(_unpack, arguments, scratch.args)), setting)


def _emit(
    function: Callable[..., Any],
    context: Any,
    emit: ir.IRBuilder,
    arguments: Sequence[types.Type],
    values: Sequence[Any],
) -> ir.Value:
    setting = _setting(arguments)
    assert setting is not None
    # numba hands over the constant exponent of `**` as a Python number.
    values = [
        value if isinstance(value, ir.Value) else context.get_constant(type_, value)
        for type_, value in zip(arguments, values, strict=True)
    ]
    with emitting(emit, setting):
        result = function(*map(_unpack, arguments, values))
        if result is None:
            return context.get_dummy_value()
        return result if isinstance(result, ir.Value) else _pack(result)


def overload(key: Callable[..., Any], function: Callable[..., Any], *patterns: Any) -> None:
    """Makes `function` the meaning of `key` for arguments that match a pattern of numba types."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: tuple[types.Type, ...], keywords: object) -> Any:
            if keywords or _setting(arguments) is None:
                return None
            arguments = tuple(map(types.unliteral, arguments))
            return _returned(function, arguments)(*arguments)

    def lower(context: Any, emit: ir.IRBuilder, signature: Any, values: Sequence[Any]) -> ir.Value:
        return _emit(function, context, emit, signature.args, values)

    Template.key = key
    templates.infer_global(key, types.Function(Template))
    for pattern in patterns:
        imputils.lower_builtin(key, *pattern)(lower)


def primitive(function: Function) -> Function:
    """Makes a function callable from kernels, with at least one staged argument."""
    overload(function, function, (types.VarArg(types.Any),))
    return function


@cache
def _getter(name: str) -> Callable[[Any], object]:
    return lambda owner: owner.attribute(name)


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = Staged

    def generic_resolve(self, owner: Staged, name: str) -> Any:
        return _returned(_getter(name), (owner,))


@imputils.lower_getattr_generic(Staged)  # type: ignore[untyped-decorator]
def _attribute(context: Any, emit: Any, owner: Staged, value: ir.Value, name: str) -> ir.Value:
    return _emit(_getter(name), context, emit, [owner], [value])


@imputils.lower_cast(Staged, Staged)  # type: ignore[untyped-decorator]
def _widen(context: Any, emit: Any, source: Staged, target: Staged, value: ir.Value) -> ir.Value:
    return _emit(_wider, context, emit, [source, target], [value, target.struct(None)])


@imputils.lower_builtin("getiter", StagedSteps)  # type: ignore[untyped-decorator]
def _begin(context: Any, emit: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
    (type_,), (steps,) = signature.args, values
    with emitting(emit, type_.setting):
        staged = _unpack(type_, steps)
        if hasattr(staged, "enter"):
            staged.enter()
        first = _first_step(staged).value
    return cgutils.make_anonymous_struct(emit, [steps, cgutils.alloca_once_value(emit, first)])


@imputils.lower_builtin("iternext", _Iterator)  # type: ignore[untyped-decorator]
def _advance(context: Any, emit: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
    type_, counter = signature.args[0].steps, emit.extract_value(values[0], 1)
    with emitting(emit, type_.setting):
        steps = _unpack(type_, emit.extract_value(values[0], 0))
        _, end, stride = steps.bounds()
        step = Vector(emit.load(counter))
        emit.store((end if stride is None else step + stride).value, counter)
        if hasattr(steps, "leave") and not type_.setting.cuda:
            with emit.if_then((step >= end).value):
                steps.leave()
        return cgutils.make_anonymous_struct(emit, [_pack(steps.at(step)), (step < end).value])
