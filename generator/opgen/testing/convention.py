"""An op's Python calling convention over the interpreter.

It shares no code with the runtime's binding, so that each is a check on the other.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, Kind, promote, working_precision
from opgen.core.errors import DTypeError, ShapeError
from opgen.core.signature import (
    BATCH,
    Axis,
    DTypeChoice,
    Numeric,
    Shape,
    Signature,
    Tensor,
    inferred_dtype,
    is_required,
)
from opgen.core.terms import Term, Variable, resolve, variables
from opgen.ir.interpreter import Interpreter
from opgen.ir.op import Default, Define, Op, Require, Step

Axes = Mapping[str, tuple[int, ...]]
"""The sizes of each dimension's axes."""


def interpret(op: Op, /, *args: Any, **kwargs: Any) -> Array | tuple[Array, ...]:
    """What the op's generated function returns for these NumPy arrays, lists and numbers."""
    keepdims = op.signature.takes_keepdims and kwargs.pop("keepdims", False)
    names = [parameter.name for parameter in op.signature.parameters]
    if len(args) > len(names) or not set(kwargs) <= set(names[len(args) :]):
        raise TypeError(f"{op.signature.name} takes {', '.join(names)}, each once")
    call = bind(op, dict(zip(names, args, strict=False)) | kwargs)
    interpreter = Interpreter(call.sizes, call.inputs, call.attributes, call.dtypes, call.work)
    results = tuple(
        interpreter.rounded(call.shaped(y, interpreter.output(op.outputs[y.name], y), keepdims), y)
        for y in op.signature.outputs
    )
    return results if len(results) > 1 else results[0]


def is_placed(tensor: Tensor) -> bool:
    """Whether an `axis` parameter says where the tensor's last dimension stands."""
    return len(tensor.dims) == 2 and tensor.dims[0] == BATCH


@dataclass(frozen=True)
class Frame:
    """How the caller's axes stand to the op's dimensions."""

    axes: Axes
    placed: tuple[int, ...] | None
    """The axes that `axis` names, in rising order, if the op has such a parameter."""

    def shape(self, tensor: Tensor, keepdims: bool = False) -> tuple[int, ...]:
        nothing = np.broadcast_to(0, [math.prod(self.axes[dim]) for dim in tensor.dims])
        return self.unflatten(tensor, nothing, keepdims).shape

    def flatten(self, tensor: Tensor, array: Array) -> Array:
        """The reverse of `unflatten`, with or without `keepdims`."""
        numbered = _numbered([math.prod(self.axes[dim]) for dim in tensor.dims])
        order = np.argsort(self.unflatten(tensor, numbered), axis=None)
        return array.ravel()[order].reshape(numbered.shape)

    def unflatten(self, tensor: Tensor, flat: Array, keepdims: bool = False) -> Array:
        """From an axis for each dimension to the caller's axes."""
        if self.placed is not None and is_placed(tensor):
            array = flat.reshape(self.axes[BATCH] + self.axes[tensor.dims[1]])
            return np.moveaxis(array, range(-len(self.placed), 0), self.placed)
        sizes = zip(tensor.dims, flat.shape, strict=True)
        array = flat.reshape(
            [n for d, size in sizes for n in (self.axes[d] if d == BATCH else [size])]
        )
        if self.placed is not None and keepdims and tensor.dims == (BATCH,):
            return np.expand_dims(array, self.placed)
        return array


@dataclass(frozen=True)
class Bound:
    """A call, in the interpreter's terms."""

    frame: Frame
    sizes: Mapping[str, int]
    inputs: Mapping[str, Array]
    attributes: Mapping[str, Any]
    """With every default filled in."""
    dtypes: Mapping[str, DType]
    work: DType
    origins: Mapping[str, tuple[tuple[int, ...], Array]]
    """For each gradient that is given, its input's shape, and where in that each element is."""

    def dtype(self, term: Term) -> DType:
        return resolve(term, self.dtypes, self.work)

    def shaped(self, y: Tensor, flat: Array, keepdims: bool = False) -> Array:
        """An output in the caller's axes. A gradient is summed wherever its input is repeated."""
        if y.like is None:
            return self.frame.unflatten(y, flat, keepdims)
        if y.name not in self.origins:
            return np.zeros(0, flat.dtype)
        shape, origins = self.origins[y.name]
        if not flat.size:
            return np.zeros(shape, flat.dtype)
        # Each element's repeats go in a row, which NumPy adds pairwise. One by one, they drift.
        repeats = flat.ravel()[np.argsort(origins.ravel(), kind="stable")].reshape(*shape, -1)
        with np.errstate(all="ignore"):
            return np.asarray(repeats.sum(-1, initial=0))


def bind(op: Op, arguments: Mapping[str, Any]) -> Bound:
    signature = op.signature
    values = with_defaults(signature, arguments)
    dtypes = _bind_dtypes(signature, arguments)
    stored = {t.name: resolve(t.dtype, dtypes, DType.f32) for t in signature.inputs}
    results = [resolve(y.dtype, dtypes, DType.f32) for y in signature.outputs]
    work = signature.work or working_precision(stored.values(), results)
    arrays = {
        x: np.asarray(values[x.name], stored[x.name].numpy)
        for x in signature.inputs
        if isinstance(values[x.name], np.ndarray | np.generic | list | tuple)
    }
    cotangents = {g: arrays.pop(g) for g in signature.cotangents if g in arrays}
    shapes = {x.name: array.shape for x, array in arrays.items()}
    placed, arrays = _move_placed(signature, values, arrays)
    axes = _bind_axes(signature, values, arrays, placed)
    sizes = {dim: math.prod(each) for dim, each in axes.items()}
    for step in op.steps:
        take_step(step, sizes, values, dtypes)
    frame = Frame({dim: axes.get(dim, (size,)) for dim, size in sizes.items()}, placed)
    inputs = {}
    for x in signature.inputs:
        if x in arrays:
            inputs[x.name] = _flatten(x, arrays[x], frame)
        elif x in cotangents:
            inputs[x.name] = frame.flatten(x, cotangents[x])
        else:
            inputs[x.name] = np.asarray(values[x.name], promote(DType.f64, stored[x.name]).numpy)
    attributes = {each.name: values[each.name] for each in signature.attributes}
    attributes |= {
        each.name: dtypes[each.variable.name]
        for each in signature.attributes
        if isinstance(each, DTypeChoice)
    }
    origins = {}
    for y, wish in zip(signature.outputs, signature.wishes, strict=False):
        x = next(x for x in signature.inputs if x.name == y.like)
        attributes[wish.name] &= x in arrays and stored[x.name].kind >= Kind.REAL
        if attributes[wish.name]:
            numbered = {**arrays, x: _numbered(shapes[x.name])}
            moved = _move_placed(signature, values, numbered)[1][x]
            origins[y.name] = shapes[x.name], _flatten(x, moved, frame)
    return Bound(frame, sizes, inputs, attributes, dtypes, work, origins)


def _numbered(shape: Sequence[int]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def with_defaults(signature: Signature, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter's value, which is None if it is yet to be computed."""
    values = {}
    for parameter in signature.parameters:
        value = arguments.get(parameter.name)
        means_all = isinstance(parameter, Axis) and parameter.several
        if value is None and not (means_all and parameter.name in arguments):
            if is_required(parameter):
                raise TypeError(f"{signature.name} needs {parameter.name}")
            value = parameter.default
        if isinstance(parameter, Numeric) and parameter.length and value is not None:
            value = tuple(np.broadcast_to(value, parameter.length).tolist())
        values[parameter.name] = value
    return values


def take_step(
    step: Step, sizes: dict[str, int], values: dict[str, Any], dtypes: Mapping[str, DType]
) -> None:
    """Adds the size or the default that the step derives, or raises the ShapeError that it asks."""
    value = Interpreter(sizes, {}, values, dtypes, DType.f64).value
    match step:
        case Default() if values[step.parameter] is None:
            computed = tuple(value(node).array.item() for node in step.values)
            values[step.parameter] = computed if len(computed) > 1 else computed[0]
        case Require() if not value(step.condition).array:
            raise ShapeError(step.message)
        case Define():
            size = int(value(step.size).array)
            if size < 0 or sizes.setdefault(step.dim, size) != size:
                raise ShapeError(f"{step.dim} cannot be {size}")


def _bind_dtypes(signature: Signature, arguments: Mapping[str, Any]) -> dict[str, DType]:
    given: list[tuple[Term, Any]] = [
        (p.dtype, arguments[p.name]) for p in signature.inputs if arguments.get(p.name) is not None
    ]
    typed = [(term, DType(v.dtype.name)) for term, v in given if hasattr(v, "dtype")]
    for each in signature.attributes:
        if isinstance(each, DTypeChoice):
            chosen = arguments.get(each.name)
            if chosen is None:
                numbers = (arguments.get(p.name) for p in signature.attributes)
                chosen = each.default or inferred_dtype(signature, numbers)
            name = chosen if isinstance(chosen, str) else np.dtype(chosen).name
            typed.append((each.variable, DType(name)))

    def choose(variable: Variable) -> DType:
        kinds = {np.asarray(v).dtype.kind for term, v in given if variable in variables(term)}
        widest = max(map("bifc".index, kinds & set("bifc")), default=None)
        # Lists and numbers alone take the widest choice of the first kind that holds them.
        ranked = sorted(variable.choices, key=lambda dtype: (dtype.kind, -dtype.itemsize))
        holding = [] if widest is None else [d for d in ranked if d.kind >= widest] + ranked
        for dtype in (*holding, DType.f32, *variable.choices):
            bound = {variable.name: dtype}
            mine = (pair for pair in typed if variable in variables(pair[0]))
            if dtype in variable.choices and all(
                resolve(t, bound, DType.f32) is d for t, d in mine
            ):
                return dtype
        raise DTypeError(f"no choice of {variable} fits the arguments of {signature.name}")

    dtypes = {variable.name: choose(variable) for variable in signature.variables}
    if any(resolve(term, dtypes, DType.f32) is not dtype for term, dtype in typed):
        raise DTypeError(f"an argument of {signature.name} has the wrong dtype")
    return dtypes


def _move_placed(
    signature: Signature, values: Mapping[str, Any], arrays: Mapping[Tensor, Array]
) -> tuple[tuple[int, ...] | None, dict[Tensor, Array]]:
    """The axes that `axis` names, and the arrays with those axes last. A vector lies along them."""
    if signature.axis is None:
        return None, dict(arrays)
    axis = values[signature.axis.name]
    ranks = [array.ndim for x, array in arrays.items() if is_placed(x)]
    batches = [array.ndim for x, array in arrays.items() if x.dims == (BATCH,)]
    batches += [np.size(values[p.name]) for p in signature.attributes if isinstance(p, Shape)]
    rank = max(ranks) if ranks else max(batches, default=0) + np.size(axis)
    try:
        placed = tuple(sorted(normalize_axis_tuple(range(rank) if axis is None else axis, rank)))
    except ValueError as error:
        raise ShapeError(str(error)) from None
    moved = dict(arrays)
    for x, array in arrays.items():
        if is_placed(x) and array.ndim != 1:
            padded = array.reshape((1,) * (rank - array.ndim) + array.shape)
            moved[x] = np.moveaxis(padded, placed, range(-len(placed), 0))
    return placed, moved


def _bind_axes(
    signature: Signature,
    values: Mapping[str, Any],
    arrays: Mapping[Tensor, Array],
    placed: tuple[int, ...] | None,
) -> dict[str, tuple[int, ...]]:
    tensors = (*signature.inputs, *signature.outputs)
    widths = {t.dims[1]: len(placed) for t in tensors if is_placed(t) and placed is not None}
    shapes = [values[p.name] for p in signature.attributes if isinstance(p, Shape)]
    seen: dict[str, list[tuple[int, ...]]] = {BATCH: [tuple(np.ravel(s).tolist()) for s in shapes]}
    fixed = []
    for x, array in arrays.items():
        spare = array.ndim - sum(widths.get(dim, 1) for dim in x.dims if dim != BATCH)
        if spare < 0 or (spare and BATCH not in x.dims):
            raise ShapeError(f"{x.name} cannot have {array.ndim} axes")
        rest = array.shape
        for dim in x.dims:
            width = spare if dim == BATCH else widths.get(dim, 1)
            own, rest = rest[:width], rest[width:]
            seen.setdefault(dim, []).append(own)
            if x.exact if dim == BATCH else dim not in x.repeatable:
                fixed.append((x, dim, own))
    try:
        axes = {dim: np.broadcast_shapes(*each) for dim, each in seen.items()}
    except ValueError as error:
        raise ShapeError(str(error)) from None
    for x, dim, own in fixed:
        if (1,) * (len(axes[dim]) - len(own)) + own != axes[dim]:
            raise ShapeError(f"{dim} is {axes[dim]}, but {own} in {x.name}")
    return axes


def _flatten(tensor: Tensor, array: Array, frame: Frame) -> Array:
    full = [size for dim in tensor.dims for size in frame.axes[dim]]
    if BATCH in tensor.dims:
        start = sum(len(frame.axes[dim]) for dim in tensor.dims[: tensor.dims.index(BATCH)])
        array = np.expand_dims(array, tuple(range(start, start + len(full) - array.ndim)))
    return np.broadcast_to(array, full).reshape([math.prod(frame.axes[d]) for d in tensor.dims])
