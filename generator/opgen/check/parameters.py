"""The nodes that stand for a parameter, and the values that an expression gives it.

Both come as a tuple: one for each element of a tuple, one for each choice of a switch between
strings, and otherwise just one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from opgen.check.values import Several, Text, as_node, check_uniform, quoted
from opgen.check.widening import fitted
from opgen.core.dtypes import DType
from opgen.core.signature import Numeric, Parameter, Switch, Tensor
from opgen.ir.nodes import Attribute, Chosen, Const, Input, Node
from opgen.syntax import tree
from opgen.syntax.diagnostics import fault

if TYPE_CHECKING:
    from opgen.check.expressions import Lowering


def is_textual(switch: Switch) -> bool:
    return isinstance(switch.choices[0], str)


def leaves(parameter: Parameter) -> tuple[Node, ...]:
    match parameter:
        case Tensor():
            return (Input(parameter.name, parameter.dtype, parameter.dims),)
        case Numeric():
            elements = range(parameter.length) if parameter.length else [None]
            return tuple(Attribute(parameter.name, parameter.dtype, at) for at in elements)
        case Switch():
            choices = parameter.choices if is_textual(parameter) else (True,)
            return tuple(Chosen(parameter.name, choice) for choice in choices)
    return ()


def literal_values(parameter: Parameter) -> tuple[Node, ...]:
    """The values of a literal default, or none."""
    if not isinstance(parameter, Tensor | Numeric | Switch) or parameter.default is None:
        return ()
    default = parameter.default
    if isinstance(default, str):
        assert isinstance(parameter, Switch)
        return tuple(Const(choice == default) for choice in parameter.choices)
    return tuple(map(Const, default if isinstance(default, tuple) else (default,)))


def parameter_values(
    lower: Lowering, parameter: Tensor | Numeric | Switch, expression: tree.Expression
) -> tuple[Node, ...]:
    value, span, name = lower.value(expression), expression.span, f"`{parameter.name}`"
    if isinstance(parameter, Tensor):
        return (as_node(value, span),)
    if isinstance(parameter, Switch) and is_textual(parameter):
        if not isinstance(value, Text) or not set(value.cases) <= set(parameter.choices):
            raise fault(span, f"{name} must be {' or '.join(map(quoted, parameter.choices))}")
        return tuple(value.cases.get(str(choice), Const(False)) for choice in parameter.choices)

    if isinstance(parameter, Switch):
        nodes: tuple[Node, ...] = (fitted(as_node(value, span), DType.bool, span, name),)
    elif parameter.length and isinstance(value, Several):
        nodes = value.items
        if len(nodes) != parameter.length:
            message = f"{name} has {parameter.length} elements, but this has {len(nodes)}"
            raise fault(span, message, "one number, not in a tuple, fills every place")
    else:
        nodes = (as_node(value, span),) * (parameter.length or 1)
    return tuple(check_uniform(node, span, name) for node in nodes)
