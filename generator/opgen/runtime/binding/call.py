"""One call of an op: its checked arguments, and what the op's `derive` makes of them."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import prod
from typing import Self, TypeGuard

from opgen.core.dtypes import DType, Kind, promote, working_precision
from opgen.core.errors import DTypeError, ShapeError
from opgen.core.signature import (
    BATCH,
    Axis,
    Number,
    Numeric,
    Shape,
    Signature,
    Switch,
    Tensor,
    is_required,
)
from opgen.core.terms import Term, resolve
from opgen.runtime import scalars
from opgen.runtime.binding import shapes
from opgen.runtime.binding.attributes import check_axes, check_choice, check_numbers, or_default
from opgen.runtime.binding.dtypes import Evidence, bind_dtypes, storage
from opgen.runtime.binding.numbers import KINDS, converter
from opgen.runtime.formulas import Formula, Value
from opgen.runtime.geometry import Geometry, Operand
from opgen.runtime.layout import Argument, Layout, dense
from opgen.runtime.scalars import Scalar, lift
from opgen.runtime.tensor_type import MAX_SIZE, Size, as_shape

Uniform = Scalar | Number


class Call:
    """Checks the arguments as it is made. Attributes are plain Python values, as `plain` gives."""

    def __init__(
        self,
        signature: Signature,
        inputs: Sequence[Argument],
        attributes: Sequence[object],
        keepdims: object = False,
    ) -> None:
        self.signature = signature
        self.inputs = inputs
        self.dtypes = bind_dtypes(signature, list(map(evidence, inputs)), attributes)
        self.storage = {
            tensor.name: storage(tensor.dtype, self.dtypes)
            for tensor in (*signature.inputs, *signature.outputs)
        }
        self.work = signature.work or working_precision(
            [self.storage[tensor.name] for tensor in signature.inputs],
            [self.storage[tensor.name] for tensor in signature.outputs],
        )
        self._shapes: dict[str, shapes.Shape] = {}
        for tensor, argument in zip(signature.inputs, inputs, strict=True):
            self._take_input(tensor, argument)
        axis = None
        for parameter, value in zip(signature.attributes, attributes, strict=True):
            if isinstance(parameter, Axis):
                axis = check_axes(parameter, value)
            elif isinstance(parameter, Shape):
                self._shapes[parameter.name] = as_shape(
                    or_default(parameter, value), parameter.name
                )
        keepdims = bool(converter("keepdims", DType.bool)(keepdims))
        self._dimensions = shapes.Dimensions(signature, self._shapes, axis, keepdims)
        self._take_values(attributes)

    def with_numbers(self, attributes: Sequence[object]) -> Self:
        """The call, not yet derived, whose attributes differ from this one's only in numbers."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._dimensions = self._dimensions.before_definitions()
        if self.signature.infers_dtype:
            other.dtypes = bind_dtypes(self.signature, list(map(evidence, self.inputs)), attributes)
        other._take_values(attributes)
        return other

    # What `derive` calls.

    def size(self, dim: str) -> Scalar:
        return shapes.to_scalar(self._dimensions.size(dim))

    def attribute(self, name: str, element: int | None = None) -> Scalar:
        return self._numbers[name][element or 0]

    def chosen(self, name: str, choice: bool | str = True) -> Scalar:
        value = self._choices[name]
        if isinstance(value, Scalar):
            return value if choice else ~value
        return lift(value == choice)

    def cast(self, value: Uniform, term: Term, rounds: bool = True) -> Scalar:
        return scalars.convert(lift(value), resolve(term, self.dtypes, self.work), rounds)

    def default(self, name: str, *values: Uniform) -> None:
        """Gives a parameter its computed default, unless the caller gave it a value."""
        parameter = self._pending.pop(name, None)
        if isinstance(parameter, Switch):
            self._choices[name] = lift(values[0])
        elif isinstance(parameter, Tensor):
            self._take_constant(parameter, lift(values[0]).value)
        elif isinstance(parameter, Numeric):
            numbers = tuple([lift(each).value for each in values])
            self._take_numbers(parameter, numbers if len(numbers) > 1 else numbers[0])

    def require(self, condition: Uniform, message: str) -> None:
        """A symbolic condition passes: it is checked when the sizes are known."""
        holds = lift(condition).value
        if not isinstance(holds, Formula) and not holds:
            raise ShapeError(f"{message} (here {self._known()})")

    def define(self, dim: str, size: Uniform) -> None:
        self._dimensions.define(dim, shapes.to_size(lift(size)))

    def specialize(self, name: str, condition: Uniform) -> None:
        self._switches[name] = lift(condition).value

    def send(self, name: str, value: Uniform) -> None:
        self._sent[name] = lift(value)

    def locate(self, name: str, value: Uniform) -> None:
        """Hands an integer to tiling, which works it into a view's strides."""
        self._located[name] = lift(value).value

    # What the runtime asks once `derive` has run.

    def outputs(self, given: Sequence[Layout] = ()) -> list[Layout]:
        """The outputs' layouts: dense ones, or those of `out=` once they are found to fit."""
        outputs = self.signature.outputs
        layouts = [dense(self.storage[y.name], self._output_shape(y)) for y in outputs]
        for tensor, argument in zip(self.signature.cotangents, self.inputs, strict=False):
            self._check_cotangent(tensor, argument)
        for y, expected, out in zip(outputs, layouts, given or layouts, strict=True):
            if out.dtype is not expected.dtype:
                raise DTypeError(
                    f"`out` for `{y.name}` must be {expected.dtype}, but is {out.dtype}"
                )
            if out.shape != expected.shape:
                raise ShapeError(
                    f"`out` for `{y.name}` must have shape {expected.shape}, but has {out.shape}"
                )
            if prod([n or 1 for n in out.shape if isinstance(n, int)]) > MAX_SIZE:
                raise ShapeError(f"`{y.name}` would have shape {out.shape}, which is too large")
        return list(given or layouts)

    @property
    def sizes(self) -> Mapping[str, shapes.Shape]:
        """Of each dimension's axes."""
        return self._dimensions.sizes

    def places(self, tensor: str) -> shapes.Axes:
        """Where the dimensions of an input stand in it or, after `outputs`, those of an output."""
        return self._dimensions.places[tensor]

    def geometry(self, outputs: Sequence[Layout]) -> Geometry:
        """`outputs` is what the method of that name gave."""
        operands, gradients = {}, {y.name for y in self.signature.outputs if y.like}
        tensors = (*self.signature.inputs, *self.signature.outputs)
        for tensor, layout in zip(tensors, (*self.inputs, *outputs), strict=True):
            name = tensor.name
            if _is_array(layout) and not (name in gradients and 0 in layout.shape):
                strides = self._dimensions.strides(name, layout.shape, layout.strides or ())
                operands[name] = Operand(layout.dtype, strides, layout.aligned)
            else:
                operands[name] = Operand(self.storage[name], None)
        return Geometry(
            self.dtypes,
            self.work,
            {dim: _concrete(dim, sizes) for dim, sizes in self._dimensions.sizes.items()},
            operands,
            {name: promote(self.work, value.type) for name, value in self._sent.items()},
            {name: bool(_number(name, value)) for name, value in self._switches.items()},
            {name: int(_number(name, value).real) for name, value in self._located.items()},
        )

    def scalars(self) -> list[Number]:
        """The values of `Geometry.scalars`, each with the Python type of its kind."""
        return [_number(name, each.value) for name, each in self._sent.items()]

    def has_geometry_of(self, original: Self) -> bool:
        """Whether the new numbers of `with_numbers` have changed nothing that tiling sees."""
        same_sizes = self._dimensions.sizes == original._dimensions.sizes
        return same_sizes and (self.dtypes, self._switches, self._located) == (
            original.dtypes,
            original._switches,
            original._located,
        )

    def _take_input(self, tensor: Tensor, argument: Argument) -> None:
        name = tensor.name
        if argument is None:
            if is_required(tensor):
                raise DTypeError(f"`{name}` must be a tensor, but is None")
            return
        if not isinstance(argument, Layout):
            converter(name, self.storage[name])(argument)
        if tensor.like:
            return  # Its shape follows from the other arguments.
        if _is_array(argument):
            self._shapes[name] = argument.shape
        elif is_required(tensor):
            # For an optional tensor, a number is instead a constant of any shape, like its default.
            self._shapes[name] = ()

    def _output_shape(self, y: Tensor) -> shapes.Shape:
        if y.like is None:
            return self._dimensions.output_shape(y)
        wish = self.signature.wishes[self.signature.outputs.index(y)]
        return self._dimensions.shape_like(y.name, y.like) if self._choices[wish.name] else (0,)

    def _check_cotangent(self, tensor: Tensor, argument: Argument) -> None:
        expected = self._dimensions.output_shape(tensor)
        if _is_array(argument) and not shapes.can_be_equal(argument.shape, expected):
            raise ShapeError(
                f"`{tensor.name}` must have the shape of `{tensor.like}`, which is {expected}, "
                f"but has {argument.shape}"
            )

    def _take_values(self, attributes: Sequence[object]) -> None:
        """Sets up all that `derive` reads or writes, apart from the dimensions."""
        self.constants: dict[str, Number] = {}
        """The value of each input that was left out."""
        self._numbers: dict[str, list[Scalar]] = {}
        self._choices: dict[str, Uniform | str] = {}
        self._pending: dict[str, Tensor | Numeric | Switch] = {}
        """The parameters that wait for a computed default."""
        self._sent: dict[str, Scalar] = {}
        self._switches: dict[str, Value] = {}
        self._located: dict[str, Value] = {}
        for tensor, argument in zip(self.signature.inputs, self.inputs, strict=True):
            if argument is None and tensor.default is None:
                self._pending[tensor.name] = tensor
            elif argument is None:
                self._take_constant(tensor, tensor.default)
        for parameter, given in zip(self.signature.attributes, attributes, strict=True):
            if not isinstance(parameter, Numeric | Switch):
                continue
            if (value := or_default(parameter, given)) is None:
                self._pending[parameter.name] = parameter
            elif isinstance(parameter, Switch):
                self._choices[parameter.name] = check_choice(parameter, value)
            else:
                self._take_numbers(parameter, value)
        pairs = zip(self.signature.inputs, self.inputs, strict=True)
        real = {x.name for x, given in pairs if _is_array(given) and given.dtype.kind >= Kind.REAL}
        for wish, gradient in zip(self.signature.wishes, self.signature.outputs, strict=False):
            self._choices[wish.name] = self._choices[wish.name] and gradient.like in real

    def _take_constant(self, tensor: Tensor, value: object) -> None:
        if not isinstance(value, Formula):
            self.constants[tensor.name] = converter(tensor.name, self.storage[tensor.name])(value)

    def _take_numbers(self, parameter: Numeric, value: object) -> None:
        dtype = storage(parameter.dtype, self.dtypes)
        held = _value_type(dtype)
        numbers = check_numbers(parameter, dtype, value)
        self._numbers[parameter.name] = [Scalar(each, held) for each in numbers]

    def _known(self) -> str:
        known: dict[str, object] = {**self._shapes}
        known |= {dim: self._dimensions.size(dim) for dim in self._dimensions.sizes}
        known.pop(BATCH)
        for name, numbers in self._numbers.items():
            values = tuple(n.value for n in numbers if not isinstance(n.value, Formula))
            known[name] = values[0] if len(values) == 1 else values
        return ", ".join(
            f"{name} {'has shape' if name in self._shapes else '='} {value}"
            for name, value in (known | self._choices).items()
        )


def evidence(argument: Argument) -> Evidence:
    return argument.dtype if isinstance(argument, Layout) else KINDS.get(type(argument))


def _is_array(argument: Argument) -> TypeGuard[Layout]:
    return isinstance(argument, Layout) and argument.strides is not None


def _concrete(dim: str, sizes: Sequence[Size]) -> tuple[int, ...]:
    numbers = tuple([size for size in sizes if isinstance(size, int)])
    if len(numbers) < len(sizes):
        raise ShapeError(f"only `infer` takes symbolic sizes, but {dim} is {sizes}")
    return numbers


def _number(name: str, value: Value) -> Number:
    if isinstance(value, Formula):
        raise ShapeError(f"only `infer` takes symbolic sizes, but `{name}` depends on one")
    return value


@cache
def _value_type(dtype: DType) -> DType:
    return promote(DType.f32, dtype)
