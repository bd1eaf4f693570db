"""Expressions that are worked out at build time, as Python values."""

from typing import Any

import numpy as np

from opgen.check.expressions import Lowering
from opgen.check.scope import Scope
from opgen.core import signature as sig
from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType
from opgen.core.signature import Number
from opgen.core.terms import resolve
from opgen.ir.nodes import Apply, Const, Node
from opgen.ir.walk import postorder
from opgen.syntax import tree
from opgen.syntax.diagnostics import fault


def number(expression: tree.Expression, scope: Scope) -> Number:
    """The value of arithmetic on literals, such as `1 / 3` or `1 + 2j`."""
    root = Lowering(Scope(scope.callees, scope.faults), {}).node(expression)
    values: dict[Node, Array] = {}
    for node in postorder([root]):
        if isinstance(node, Const):
            values[node] = np.asarray(node.value)
        elif isinstance(node, Apply):
            types = [resolve(argument.type, {}, DType.f64) for argument in node.arguments]
            operands = [values[argument] for argument in node.arguments]
            values[node] = node.primitive.evaluate(operands, types, DType.f64)
        else:
            raise fault(expression.span, "only literals and pointwise functions can stand here")
    result: Number = values[root].item()
    return result


def attribute_literal(
    parameter: sig.Axis | sig.Shape | sig.DTypeChoice, expression: tree.Expression, scope: Scope
) -> Any:
    """A value for a parameter that has none inside the op, as its `default` would hold it."""
    span, name = expression.span, f"`{parameter.name}`"
    if isinstance(parameter, sig.DTypeChoice):
        dtype, choices = scope.dtype(expression), parameter.variable.choices
        if dtype not in choices:
            raise fault(span, f"{name} must be one of {' '.join(each.name for each in choices)}")
        return dtype
    if isinstance(parameter, sig.Shape):
        sizes = _integers(expression, scope, f"{name} is a tuple of sizes")
        if any(size < 0 for size in sizes):
            raise fault(span, "a size cannot be negative")
        return sizes

    everything = isinstance(expression, tree.Name) and expression.text in ("all", "None")
    several = isinstance(expression, tree.Tuple | tree.List)
    if (everything or several) and not parameter.several:
        raise fault(span, f"{name} is one integer", "the type `axes` takes a tuple, or `all`")
    if everything:
        return None
    axes = _integers(expression, scope, "an axis is an integer")
    if len(set(axes)) < len(axes):
        raise fault(span, "an axis is listed twice")
    return axes if several else axes[0]


def _integers(expression: tree.Expression, scope: Scope, complaint: str) -> tuple[int, ...]:
    found = []
    for item in (
        expression.items if isinstance(expression, tree.Tuple | tree.List) else [expression]
    ):
        value = number(item, scope)
        if type(value) is not int:
            raise fault(item.span, complaint)
        found.append(value)
    return tuple(found)
