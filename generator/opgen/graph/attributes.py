"""Decides which of an operation's arguments are fixed, and gives those their types."""

from collections.abc import Callable
from typing import Any

from opgen.core.dtypes import DType, Kind, limits
from opgen.core.errors import DTypeError, ShapeError
from opgen.core.signature import Attribute, DTypeChoice, Numeric, Parameter, Shape, Switch, Tensor
from opgen.graph.definitions import definition
from opgen.graph.reals import Real
from opgen.graph.statements import Operation
from opgen.graph.values import Value, spell_type
from opgen.ir.nodes import Node
from opgen.ir.op import Default, Define
from opgen.ir.parameters import leaves
from opgen.ir.walk import postorder
from opgen.runtime.arrays.intake import plain
from opgen.runtime.binding import Call
from opgen.runtime.binding.attributes import check_choice, or_default
from opgen.runtime.binding.dtypes import storage
from opgen.runtime.binding.numbers import KINDS, converter
from opgen.runtime.recording import Symbolic, symbolic_parts
from opgen.runtime.tensor_type import as_shape


def settled(parameter: Attribute, argument: Any, known: Callable[[Value], object | None]) -> Any:
    """The argument with numbers in place of the constant values, which `known` evaluates."""
    name = parameter.name
    if isinstance(argument, tuple | list):
        return tuple(settled(parameter, each, known) for each in argument)
    if not isinstance(argument, Symbolic):
        return plain(argument, name)
    if isinstance(argument, Value) and (data := known(argument)) is not None:
        return plain(data, name)
    if not isinstance(parameter, Numeric):
        raise DTypeError(
            f"`{name}` must be a constant, but `{argument!r}` is known only at the call"
        )
    if isinstance(argument, Value) and argument.ndim:
        raise ShapeError(f"`{name}` takes values of rank 0, but is {spell_type(argument.type)}")
    return argument


def typed(parameter: Parameter, argument: Any, call: Call) -> Any:
    """An argument that `call` has accepted, in the one form that its parameter has for it."""
    name = parameter.name
    if isinstance(parameter, Tensor):
        return (
            converter(name, call.storage[name])(argument) if type(argument) in KINDS else argument
        )
    if isinstance(parameter, DTypeChoice):
        return call.dtypes[parameter.variable.name]
    if isinstance(parameter, Shape):
        return as_shape(or_default(parameter, argument), name)
    if not isinstance(parameter, Numeric | Switch):
        return argument
    if (argument := or_default(parameter, argument)) is None:
        return None
    if isinstance(parameter, Switch):
        return check_choice(parameter, argument)
    given = argument if isinstance(argument, tuple) else (argument,) * (parameter.length or 1)
    numbers = tuple(_number(name, each, storage(parameter.dtype, call.dtypes)) for each in given)
    return numbers if parameter.length else numbers[0]


def check_sizes_are_fixed(operation: Operation) -> None:
    """Results are allocated before any kernel runs, so no size can wait for a tensor's data."""
    parameters = {each.name: each for each in operation.operator.signature.attributes}
    sources: dict[Node, str] = {}
    for name, parameter in parameters.items():
        argument = operation.arguments[name]
        given = argument if isinstance(argument, tuple) else (argument,)
        pairs = zip(leaves(parameter), given, strict=False)
        sources |= {leaf: name for leaf, each in pairs if isinstance(each, Value)}

    def source(*roots: Node) -> str | None:
        return next((sources[node] for node in postorder(roots) if node in sources), None)

    for step in definition(operation.operator).steps if sources else ():
        if isinstance(step, Define) and (found := source(step.size)):
            value = next(symbolic_parts(operation.arguments[found]))
            raise ShapeError(
                f"`{found}` decides the size {step.dim}, so it must be a constant, but "
                f"`{value!r}` is known only at the call"
            )
        if (
            isinstance(step, Default)
            and operation.arguments[step.parameter] is None
            and step.parameter in parameters
            and (found := source(*step.values))
        ):
            sources |= dict.fromkeys(leaves(parameters[step.parameter]), found)


def _number(name: str, argument: Any, dtype: DType) -> Any:
    if not isinstance(argument, Value | Real):
        return converter(name, dtype)(argument)
    given = argument.dtype if isinstance(argument, Value) else DType.f64
    (low, high), (least, most) = limits(dtype), limits(given)
    if given.kind > dtype.kind or (dtype.kind is Kind.INT and not low <= least <= most <= high):
        raise DTypeError(f"`{name}` must be of a dtype that fits {dtype}, but is {given}")
    return argument
