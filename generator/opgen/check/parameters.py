"""The values that an expression gives a parameter: one for each of its `leaves`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opgen.check.advice import unquoted
from opgen.check.values import Several, Text, as_node, check_uniform, quoted
from opgen.check.widening import fitted
from opgen.core.dtypes import DType
from opgen.core.signature import Numeric, Switch, Tensor
from opgen.ir.nodes import Const, Node
from opgen.ir.parameters import is_textual
from opgen.syntax import Edit, tree
from opgen.syntax.diagnostics import fault

if TYPE_CHECKING:
    from opgen.check.expressions import Lowering


def parameter_values(
    lower: Lowering, parameter: Tensor | Numeric | Switch, expression: tree.Expression
) -> tuple[Node, ...]:
    match parameter, expression:
        case Switch(), tree.Name(text=text) if (
            text in parameter.choices and text not in lower.values
        ):
            raise unquoted(expression)
        case Numeric(length=int()), tree.List(items=[_, _, *_], span=span):
            fix = [Edit(span, f"({span.text[1:-1]})")]
            raise fault(span, f"`{parameter.name}` is a tuple", "use round brackets", fix=fix)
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
