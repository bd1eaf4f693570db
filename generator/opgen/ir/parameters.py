"""The nodes that stand for a parameter, and those that stand for a literal value of it.

Both come as a tuple: one for each element of a tuple, one for each choice of a switch between
strings, and otherwise just one.
"""

from opgen.core.signature import Number, Numeric, Parameter, Switch, Tensor
from opgen.ir.nodes import Attribute, Chosen, Const, Input, Node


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


def literals(parameter: Parameter, value: Number | tuple[Number, ...] | str) -> tuple[Node, ...]:
    if isinstance(value, str):
        assert isinstance(parameter, Switch)
        return tuple(Const(choice == value) for choice in parameter.choices)
    return tuple(map(Const, value if isinstance(value, tuple) else (value,)))
