"""Checks a parameter's default: a literal joins the signature, and any other becomes a step."""

from dataclasses import replace
from typing import assert_never

from opgen.check.expressions import Lowering
from opgen.check.literals import attribute_literal
from opgen.check.parameters import parameter_values
from opgen.check.scope import Scope
from opgen.check.values import check_uniform
from opgen.check.widening import fitted, narrowed
from opgen.core import signature as sig
from opgen.core.dtypes import DType, Kind
from opgen.core.terms import kinds
from opgen.ir.nodes import Const
from opgen.ir.op import Default
from opgen.ir.parameters import is_textual
from opgen.syntax import tree
from opgen.syntax.diagnostics import fault


def with_default(
    parameter: sig.Parameter, default: tree.Expression | None, scope: Scope
) -> sig.Parameter:
    if default is None:
        return parameter
    match parameter:
        case sig.Axis():
            axes = attribute_literal(parameter, default, scope)
            return replace(parameter, default=axes, required=False)
        case sig.DTypeChoice() if isinstance(default, tree.Name) and default.text == "inferred":
            if not {DType.i64, DType.f32} <= set(parameter.variable.choices):
                message = f"`inferred` gives i64 or f32, so {parameter.variable} must allow both"
                raise fault(default.span, message)
            return replace(parameter, computed=True)
        case sig.Shape() | sig.DTypeChoice():
            return replace(parameter, default=attribute_literal(parameter, default, scope))
        case sig.Switch():
            return _switch(parameter, default, scope)
        case sig.Tensor() | sig.Numeric():
            return _number(parameter, default, scope)
        case _:
            assert_never(parameter)


def _switch(switch: sig.Switch, default: tree.Expression, scope: Scope) -> sig.Switch:
    values = parameter_values(Lowering(scope, scope.values), switch, default)
    if is_textual(switch):
        if not isinstance(default, tree.String):
            raise fault(default.span, "the default of a switch between strings is a literal")
        return replace(switch, default=default.value)
    if isinstance(values[0], Const):
        return replace(switch, default=bool(values[0].value))
    scope.steps.append((Default(switch.name, values), default.span))
    return replace(switch, computed=True)


def _number(
    parameter: sig.Tensor | sig.Numeric, default: tree.Expression, scope: Scope
) -> sig.Parameter:
    span, dtype = default.span, parameter.dtype
    written = parameter_values(Lowering(scope, scope.values), parameter, default)
    values = tuple(
        fitted(check_uniform(node, span, "a default"), dtype, span, f"`{parameter.name}`")
        for node in written
    )
    # Python's signature shows the default, so a 0 that must also suit a bool stays 0.
    kind = Kind.BOOL if kinds(dtype) == {Kind.BOOL} else max(min(kinds(dtype)), Kind.INT)
    literals = tuple(narrowed(node.value, kind) for node in written if isinstance(node, Const))
    if len(literals) < len(values):
        scope.steps.append((Default(parameter.name, values), span))
        return replace(parameter, computed=True)
    if isinstance(parameter, sig.Numeric) and parameter.length:
        return replace(parameter, default=literals)
    return replace(parameter, default=literals[0])
