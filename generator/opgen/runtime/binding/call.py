"""One call of an op: its checked arguments, and what the op's `derive` makes of them."""

from collections.abc import Sequence
from math import prod
from typing import Any, assert_never

from opgen.core.dtypes import DType, promote, working_precision
from opgen.core.errors import DTypeError, ShapeError
from opgen.core.signature import (
    BATCH,
    Axis,
    DTypeChoice,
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
from opgen.runtime.formulas import Formula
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
        self.work = working_precision(
            [self.storage[tensor.name] for tensor in signature.inputs],
            [self.storage[tensor.name] for tensor in signature.outputs],
        )
        self.constants: dict[str, Number] = {}
        """The value of each input that was left out."""
        self._numbers: dict[str, list[Scalar]] = {}
        self._choices: dict[str, Uniform | str] = {}
        self._pending: dict[str, Tensor | Numeric | Switch] = {}
        """The parameters that wait for a computed default."""
        self._sent: dict[str, Scalar] = {}
        self._switches: dict[str, Scalar] = {}
        self._shapes: dict[str, shapes.Shape] = {}
        self._axis: tuple[int, ...] | None = None
        for parameter, value in zip(signature.attributes, attributes, strict=True):
            self._take_attribute(parameter, or_default(parameter, value))
        for tensor, argument in zip(signature.inputs, inputs, strict=True):
            self._take_input(tensor, argument)
        keepdims = bool(converter("keepdims", DType.bool)(keepdims))
        self._dimensions = shapes.Dimensions(signature, self._shapes, self._axis, keepdims)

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
            if not isinstance(value := lift(values[0]).value, Formula):
                self.constants[name] = converter(name, self.storage[name])(value)
        elif isinstance(parameter, Numeric):
            dtype = storage(parameter.dtype, self.dtypes)
            convert, raw = converter(name, dtype), [lift(each).value for each in values]
            held = [each if isinstance(each, Formula) else convert(each) for each in raw]
            numbers = [Scalar(each, promote(DType.f32, dtype)) for each in held]
            self._numbers[name] = numbers * ((parameter.length or 1) // len(numbers))

    def require(self, condition: Uniform, message: str) -> None:
        """A symbolic condition passes: it is checked when the sizes are known."""
        holds = lift(condition).value
        if not isinstance(holds, Formula) and not holds:
            raise ShapeError(f"{message} (here {self._known()})")

    def define(self, dim: str, size: Uniform) -> None:
        self._dimensions.define(dim, shapes.to_size(lift(size)))

    def specialize(self, name: str, condition: Uniform) -> None:
        self._switches[name] = lift(condition)

    def send(self, name: str, value: Uniform) -> None:
        self._sent[name] = lift(value)

    # What the runtime asks once `derive` has run.

    def outputs(self, given: Sequence[Layout] = ()) -> list[Layout]:
        """The outputs' layouts: dense ones, or those of `out=` once they are found to fit."""
        outputs = self.signature.outputs
        layouts = [dense(self.storage[y.name], self._dimensions.output_shape(y)) for y in outputs]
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

    def geometry(self, outputs: Sequence[Layout]) -> Geometry:
        """`outputs` is what the method of that name gave."""
        operands = {}
        tensors = (*self.signature.inputs, *self.signature.outputs)
        for tensor, layout in zip(tensors, (*self.inputs, *outputs), strict=True):
            name = tensor.name
            if isinstance(layout, Layout) and layout.strides is not None:
                strides = self._dimensions.strides(name, layout.shape, layout.strides)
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
        )

    def scalars(self) -> list[Number]:
        """The values of `Geometry.scalars`, each with the Python type of its kind."""
        return [_number(name, value) for name, value in self._sent.items()]

    def _take_attribute(
        self, parameter: Numeric | Switch | Axis | Shape | DTypeChoice, value: Any
    ) -> None:
        name = parameter.name
        match parameter:
            case Numeric() | Switch() if value is None:
                self._pending[name] = parameter
            case Numeric():
                dtype = storage(parameter.dtype, self.dtypes)
                numbers = check_numbers(parameter, dtype, value)
                self._numbers[name] = [Scalar(each, promote(DType.f32, dtype)) for each in numbers]
            case Switch():
                self._choices[name] = check_choice(parameter, value)
            case Axis():
                self._axis = check_axes(parameter, value)
            case Shape():
                self._shapes[name] = as_shape(value, name)
            case DTypeChoice():
                pass
            case _:
                assert_never(parameter)

    def _take_input(self, tensor: Tensor, argument: Argument) -> None:
        name = tensor.name
        if isinstance(argument, Layout):
            if argument.strides is not None or is_required(tensor):
                self._shapes[name] = argument.shape
        elif argument is not None:
            converter(name, self.storage[name])(argument)
            # For an optional tensor, a number is a constant of any shape, as its default is.
            if is_required(tensor):
                self._shapes[name] = ()
        elif tensor.computed:
            self._pending[name] = tensor
        elif tensor.default is not None:
            self.constants[name] = converter(name, self.storage[name])(tensor.default)
        else:
            raise DTypeError(f"`{name}` must be a tensor, but is None")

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


def _concrete(dim: str, sizes: Sequence[Size]) -> tuple[int, ...]:
    numbers = tuple([size for size in sizes if isinstance(size, int)])
    if len(numbers) < len(sizes):
        raise ShapeError(f"only `infer` takes symbolic sizes, but {dim} is {sizes}")
    return numbers


def _number(name: str, scalar: Scalar) -> Number:
    if isinstance(scalar.value, Formula):
        raise ShapeError(f"only `infer` takes symbolic sizes, but `{name}` depends on one")
    return scalar.value
