"""One call of an op: its checked arguments, and what the op's `derive` makes of them."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import prod
from typing import TypeGuard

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
from opgen.runtime.binding.attributes import (
    check_axes,
    check_choice,
    check_numbers,
    or_default,
    refuse_bools,
)
from opgen.runtime.binding.dtypes import Evidence, bind_dtypes, storage
from opgen.runtime.binding.numbers import KINDS, converter
from opgen.runtime.formulas import Formula, Value
from opgen.runtime.geometry import Geometry, Operand
from opgen.runtime.layout import Argument, Layout, dense
from opgen.runtime.scalars import Scalar, Source, lift
from opgen.runtime.tensor_type import MAX_SIZE, Size, as_shape

Uniform = Scalar | Number

_UNFILLED = lift(0)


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
        self.inputs, self.attributes = inputs, attributes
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
            self._take_constant(parameter, lift(values[0]))
        elif isinstance(parameter, Numeric):
            origins = list(map(lift, values))
            numbers = tuple([each.value for each in origins])
            self._take_numbers(parameter, numbers if len(numbers) > 1 else numbers[0], origins)

    def require(self, condition: Uniform, message: str) -> None:
        """A symbolic condition passes: it is checked when the sizes are known."""
        holds = self._decide(condition).value
        if not isinstance(holds, Formula) and not holds:
            raise ShapeError(f"{message} (here {self._known()})")

    def define(self, dim: str, size: Uniform) -> None:
        self._dimensions.define(dim, shapes.to_size(self._decide(size)))

    def specialize(self, name: str, condition: Uniform) -> None:
        self._switches[name] = self._decide(condition).value

    def send(self, name: str, value: Uniform) -> None:
        self._sent[name] = lift(value)

    def locate(self, name: str, value: Uniform) -> None:
        """Hands an integer to tiling, which works it into a view's strides."""
        self._located[name] = self._decide(value).value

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

    def cells(self) -> list[Scalar]:
        """Those of `arguments`, with 0 for each that is filled as the call runs."""
        tensors = [self.constants.get(name, _UNFILLED) for name in self.storage]
        return [*tensors, _UNFILLED, _UNFILLED, *self._sent.values()]

    def _decide(self, value: Uniform) -> Scalar:
        self.decisions.append(scalar := lift(value))
        return scalar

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
        self.constants: dict[str, Scalar] = {}
        """The value of each input that was left out."""
        self.decisions: list[Scalar] = []
        """What `derive` has checked, or has let tiling see."""
        self._numbers: dict[str, list[Scalar]] = {}
        self._choices: dict[str, Uniform | str] = {}
        self._pending: dict[str, Tensor | Numeric | Switch] = {}
        """The parameters that wait for a computed default."""
        self._sent: dict[str, Scalar] = {}
        self._switches: dict[str, Value] = {}
        self._located: dict[str, Value] = {}
        for tensor, argument in zip(self.signature.inputs, self.inputs, strict=True):
            if argument is None and tensor.default is not None:
                self._take_constant(tensor, lift(tensor.default))
            elif argument is None:
                self._pending[tensor.name] = tensor
        for place, parameter in enumerate(self.signature.attributes):
            if not isinstance(parameter, Numeric | Switch):
                continue
            if (value := or_default(parameter, attributes[place])) is None:
                self._pending[parameter.name] = parameter
            elif isinstance(parameter, Switch):
                self._choices[parameter.name] = check_choice(parameter, value)
            else:
                refuse_bools(parameter, attributes[place])
                self._take_numbers(parameter, value, [place])
        pairs = zip(self.signature.inputs, self.inputs, strict=True)
        real = {x.name for x, given in pairs if _is_array(given) and given.dtype.kind >= Kind.REAL}
        for wish, gradient in zip(self.signature.wishes, self.signature.outputs, strict=False):
            self._choices[wish.name] = self._choices[wish.name] and gradient.like in real

    def _take_constant(self, tensor: Tensor, scalar: Scalar) -> None:
        if not isinstance(scalar.value, Formula):
            dtype = self.storage[tensor.name]
            convert = converter(tensor.name, dtype)
            source = convert, [scalar]
            self.constants[tensor.name] = Scalar(convert(scalar.value), _value_type(dtype), source)

    def _take_numbers(
        self, parameter: Numeric, value: object, origins: Sequence[Scalar | int]
    ) -> None:
        """The value is that of its one origin, or a tuple of those of its several."""
        dtype = storage(parameter.dtype, self.dtypes)
        held, convert = _value_type(dtype), converter(parameter.name, dtype)

        def source(at: int) -> Source:
            if len(origins) > 1:
                return convert, [origins[at]]
            return (lambda whole: convert(whole[at])) if type(value) is tuple else convert, origins

        numbers = enumerate(check_numbers(parameter, dtype, value))
        self._numbers[parameter.name] = [Scalar(each, held, source(at)) for at, each in numbers]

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
