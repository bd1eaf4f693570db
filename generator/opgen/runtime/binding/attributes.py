"""Checks the arguments that are not tensors."""

from typing import Any

from opgen.core.dtypes import DType
from opgen.core.errors import DTypeError, ShapeError
from opgen.core.signature import Attribute, Axis, Number, Numeric, Switch, is_required
from opgen.runtime.binding.numbers import converter
from opgen.runtime.formulas import Formula, Value


def or_default(parameter: Attribute, value: Any) -> Any:
    """None selects the default, and stays None if that is computed."""
    if value is not None:
        return value
    if is_required(parameter):
        raise DTypeError(f"`{parameter.name}` has no default, so it cannot be None")
    return parameter.default


def refuse_bools(parameter: Numeric, given: Any) -> None:
    """A bool for a quantity is an argument in the wrong place. A `value: T` is data, and may be."""
    numbers = given if isinstance(given, tuple) else (given,)
    if isinstance(parameter.dtype, DType) and any(type(each) is bool for each in numbers):
        raise DTypeError(f"`{parameter.name}` must be a number and not a bool, but is {given!r}")


def check_numbers(parameter: Numeric, dtype: DType, value: Any) -> list[Value]:
    """The value of a number parameter, or of each place in a tuple."""
    if parameter.length is None or not isinstance(value, tuple):
        value = (value,) * (parameter.length or 1)
    elif len(value) != parameter.length:
        raise ShapeError(
            f"`{parameter.name}` must be one number or {parameter.length}, but is {value!r}"
        )
    convert = converter(parameter.name, dtype)
    return [each if isinstance(each, Formula) else convert(each) for each in value]


def check_choice(parameter: Switch, value: Any) -> Number | str:
    if isinstance(parameter.choices[0], bool):
        return converter(parameter.name, DType.bool)(value)
    if isinstance(value, str) and value in parameter.choices:
        return value
    error = ShapeError if isinstance(value, str) else DTypeError
    choices = " or ".join(map(repr, parameter.choices))
    raise error(f"`{parameter.name}` must be {choices}, but is {value!r}")


def check_axes(parameter: Axis, value: Any) -> tuple[int, ...] | None:
    """The axes as they were given, or None for all."""
    if parameter.several and value is None:
        return None
    axes = value if parameter.several and isinstance(value, tuple) else (value,)
    if any(type(axis) is not int for axis in axes):
        expected = "an integer, a tuple of them or None" if parameter.several else "an integer"
        raise DTypeError(f"`{parameter.name}` must be {expected}, but is {value!r}")
    return axes
