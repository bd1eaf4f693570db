"""Lowers expressions to nodes of the graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import assert_never

from opgen.check import advice, names
from opgen.check.arguments import match_arguments
from opgen.check.builtins import BUILTINS, RESERVED, pointwise
from opgen.check.inline import inline
from opgen.check.scope import MAX_NESTING, Callees, Scope
from opgen.check.sites import Site
from opgen.check.values import (
    Dimension,
    Several,
    Text,
    Unusable,
    Value,
    as_node,
    check_uniform,
    quoted,
)
from opgen.check.widening import at_most, integer
from opgen.core.dtypes import DType, Kind
from opgen.core.primitives import PRIMITIVES
from opgen.core.signature import BATCH, Number
from opgen.core.terms import kinds
from opgen.ir.nodes import Attribute, Const, Input, Node, Read, apply
from opgen.ir.op import Op
from opgen.syntax import Edit, Note, Span, SpecError, habits, tree
from opgen.syntax.diagnostics import Faults, each_of, fault, misspelled

CONSTANTS = {"true": True, "false": False, "inf": math.inf, "nan": math.nan, "pi": math.pi}

_OPERATORS = {(p.symbol, p.arity): p for p in PRIMITIVES.values() if p.symbol}
_LOGICAL = {"and": "&", "or": "|", "not": "~"}


@dataclass(frozen=True)
class Lowering:
    """The expressions of an op's body, or of one call of a fn in it."""

    scope: Scope
    values: Mapping[str, Value | Unusable]
    depth: int = 0

    def value(self, expression: tree.Expression) -> Value:
        self.scope.spend(1, expression.span)
        if self.depth > MAX_NESTING:
            raise self.scope.too_deep(expression.span)
        return Lowering(self.scope, self.values, self.depth + 1)._lower(expression)

    def node(self, expression: tree.Expression) -> Node:
        return as_node(self.value(expression), expression.span)

    def uniform(self, expression: tree.Expression, user: str) -> Node:
        return check_uniform(self.node(expression), expression.span, user)

    def dimension(self, expression: tree.Expression, batch: bool = False) -> str:
        """The dimension that an expression names, which can be `...` only with `batch`."""
        value = self.value(expression)
        if not isinstance(value, Dimension):
            known = ", ".join(n for n, v in self.values.items() if isinstance(v, Dimension))
            hint = f"dimensions are named, not numbered; here they are: {known}" if known else None
            if isinstance(value, Attribute):
                hint = f"for the caller to choose one, declare `{value.name}: axis` and T[..., N]"
            raise fault(expression.span, "expected the name of a dimension", hint)
        if value.name == BATCH and not batch:
            raise fault(expression.span, "expected one named dimension, not `...`")
        return value.name

    def _lower(self, expression: tree.Expression) -> Value:
        match expression:
            case tree.Name():
                return self._lookup(expression)
            case tree.Number():
                return _literal(expression.value, expression.span)
            case tree.String():
                return Text({expression.value: Const(True)})
            case tree.Batch():
                if BATCH not in self.scope.dims:
                    raise fault(expression.span, "this op has no `...` in its signature")
                return Dimension(BATCH)
            case tree.Gradient():
                return self._gradient(expression)
            case tree.Tuple():
                return Several(tuple(each_of(self.node, expression.items)))
            case tree.List():
                hint = "choose between values with where(index(N) == 0, a, b)"
                raise fault(expression.span, "a list can stand only in an example", hint)
            case tree.Unary():
                return self._unary(expression)
            case tree.Binary():
                return self._binary(expression)
            case tree.Comparison():
                return self._comparison(expression)
            case tree.Call():
                return self._call(expression)
            case tree.Subscript():
                return self._subscript(expression)
            case _:
                assert_never(expression)

    def _lookup(self, name: tree.Name) -> Value:
        value = self.values.get(name.text)
        doubtful = name.text in self.scope.doubtful
        if isinstance(value, Unusable):
            if doubtful or not value.reason:
                raise SpecError
            raise fault(name.span, value.reason, value.hint)
        if value is not None:
            return value
        if name.text in CONSTANTS:
            return Const(CONSTANTS[name.text])
        if name.text in self.scope.variables or name.text in DType.__members__:
            raise fault(name.span, f"`{name.text}` is a dtype, not a value")
        if doubtful:
            raise SpecError
        if any(isinstance(v, Text) and name.text in v.cases for v in self.values.values()):
            raise advice.unquoted(name)
        if later := self.scope.lets.get(name.text):
            message = f"`{name.text}` is used before it has a value"
            note = Note(later, "it is given one here")
            raise fault(name.span, message, "a `let` names a value for what follows it", note)
        raise _unknown(name, self.values)

    def _gradient(self, gradient: tree.Gradient) -> Node:
        output = self.scope.outputs.get(gradient.tensor.text)
        if output is None and self.values.get(gradient.tensor.text) == Unusable():
            raise SpecError
        if output is None or max(kinds(output.dtype)) < Kind.REAL:
            message = f"`{gradient.tensor.text}` is not a real or complex output"
            raise fault(gradient.span, message, "`y.grad` is the gradient that arrives at output y")
        return Input(f"{output.name}.grad", output.dtype, output.dims)

    def _unary(self, unary: tree.Unary) -> Node:
        if unary.operator == "-" and isinstance(unary.operand, tree.Number):
            return _literal(-unary.operand.value, unary.span)
        operand = self.node(unary.operand)
        if unary.operator == "-" and isinstance(operand, Const) and type(operand.value) is float:
            return Const(-operand.value)
        return _operate(unary.operator, [(operand, unary.operand.span)])

    def _binary(self, binary: tree.Binary) -> Node:
        """Loops along the left side, so that a long sum is not a deep one."""
        chain = [binary]
        while isinstance(chain[-1].left, tree.Binary):
            chain.append(chain[-1].left)
        result, *rights = each_of(self.node, [chain[-1].left, *(c.right for c in reversed(chain))])
        for link, right in zip(reversed(chain), rights, strict=True):
            if link.operator == "^" and max(kinds(result.type) | kinds(right.type)) > Kind.INT:
                message = "`^` is the exclusive or of integers, and takes no real"
                raise advice.respelled(link, "**", message, "a power is written `**`")
            result = _operate(link.operator, [(result, link.left.span), (right, link.right.span)])
        return result

    def _comparison(self, comparison: tree.Comparison) -> Node:
        for inner in comparison.operands[1:-1]:
            self._refuse_joined_reals(inner)
        values = each_of(self.value, comparison.operands)
        operands = [
            (value, each.span) for value, each in zip(values, comparison.operands, strict=True)
        ]
        links = [
            _compare(operator, *operands[at : at + 2])
            for at, operator in enumerate(comparison.operators)
        ]
        return reduce(lambda a, b: apply("bitwise_and", a, b), links)

    def _refuse_joined_reals(self, inner: tree.Expression) -> None:
        """`x > 0 & x < 1`, which compares `0 & x`."""
        if not isinstance(inner, tree.Binary) or inner.operator not in ("&", "|"):
            return
        named = (
            self.values.get(name.text)
            for name in (inner.left, inner.right)
            if isinstance(name, tree.Name)
        )
        if any(isinstance(value, Node) and max(kinds(value.type)) > Kind.INT for value in named):
            word = "and" if inner.operator == "&" else "or"
            message = f"`{inner.operator}` binds more tightly than the comparisons around it"
            raise advice.respelled(inner, word, message, f"join conditions with `{word}`")

    def _call(self, call: tree.Call) -> Value:
        name = call.callee.text
        if name in RESERVED or (name in BUILTINS and name not in self.scope.callees.own):
            return BUILTINS[name](self, call)
        callee = self.scope.callee(call, BUILTINS)
        if isinstance(callee, Op):
            return inline(self, call, callee)
        given = match_arguments(call, [each.text for each in callee.parameters])
        values = dict(zip(given, each_of(self.value, given.values()), strict=True))
        # Only the outermost call is shown, which is the one in the op.
        notes = (Note(call.span, f"in this call of `{call.callee.text}`"),)
        sites, first = self.scope.sites, len(self.scope.sites)
        try:
            value = Lowering(self.scope, values, self.depth).value(callee.body)
        except SpecError as error:
            raise SpecError(*(replace(d, notes=notes) for d in error.diagnostics)) from None
        sites[first:] = [replace(site, notes=notes) for site in sites[first:]]
        return value

    def _subscript(self, subscript: tree.Subscript) -> Node:
        value, arguments = self.value(subscript.value), subscript.arguments
        if isinstance(value, Several):
            return self._element(value, subscript)
        if arguments.positional or not arguments.keywords:
            raise advice.unnamed_positions(self, subscript, value)
        along = self.dimensions([keyword.name for keyword in arguments.keywords], batch=False)
        positions = tuple(each_of(self.position, [each.value for each in arguments.keywords]))
        fallback = self.node(arguments.otherwise.value) if arguments.otherwise else None
        read = Read(as_node(value, subscript.value.span), along, positions, fallback)
        spans = (keyword.value.span for keyword in arguments.keywords)
        self.scope.sites.append(Site(read, subscript.span, dict(zip(along, spans, strict=True))))
        return read

    def _element(self, several: Several, subscript: tree.Subscript) -> Node:
        length = len(several.items)
        match subscript.arguments:
            case tree.Arguments(positional=(place,), keywords=(), otherwise=None):
                at = self.node(place)
                if isinstance(at, Const) and type(at.value) is int:
                    if -length <= at.value < length:
                        return several.items[at.value]
                    raise fault(place.span, f"a tuple of {length} has no element {at.value}")
        raise fault(subscript.span, "a tuple is read at a literal integer, as in `stride[0]`")

    def position(self, expression: tree.Expression) -> Node:
        return self.whole(expression, self.node(expression), "a position")

    def whole(self, expression: tree.Expression, node: Node, user: str) -> Node:
        """The expression's node, which must be an integer."""
        if max(kinds(node.type)) > Kind.INT:
            for each in expression.walk():
                if isinstance(each, tree.Binary) and each.operator == "/":
                    message = f"{user} needs an integer, but `/` gives a real"
                    raise advice.respelled(each, "//", message, "`//` rounds down to an integer")
        return integer(node, expression.span, user)

    def dimensions(self, expressions: Sequence[tree.Expression], batch: bool) -> tuple[str, ...]:
        """The dimensions that the expressions name, which must differ."""
        found: dict[str, Span] = {}
        for expression in expressions:
            dim = self.dimension(expression, batch)
            if dim in found:
                note = Note(found[dim], "it is first named here")
                raise fault(expression.span, f"the dimension `{dim}` is named twice", None, note)
            found[dim] = expression.span
        return tuple(found)


def check_fn(fn: tree.FnDefinition, callees: Callees) -> None:
    """Finds the faults in a fn that do not depend on how it is called."""
    faults = Faults()
    scope = Scope(callees, faults)
    for parameter in fn.parameters:
        with faults.gathering():
            scope.define(parameter, Unusable())
    with faults.gathering():
        names.check_name(fn.name)
    for node in fn.body.walk():
        if isinstance(node, tree.Call) and node.callee.text not in (*BUILTINS, "wide"):
            with faults.gathering():
                scope.callee(node, BUILTINS)
    known = {*scope.values, *CONSTANTS, *DType.__members__, *habits.DTYPES, "skip"}
    for name in advice.value_names(fn.body):
        if name.text not in known:
            faults.add(_unknown(name, scope.values, "a fn sees only its own parameters"))
    faults.raise_any()


def _unknown(name: tree.Name, known: Iterable[str], otherwise: str | None = None) -> SpecError:
    text, message = name.text, f"`{name.text}` is not defined"
    if text in BUILTINS:
        return fault(name.span, message, f"to use the built-in, call it: {text}(...)")
    if text == "None":
        return fault(name.span, "there is no `None`", habits.NO_NONE)
    if meant := habits.CONSTANTS.get(text):
        return fault(name.span, message, f"did you mean `{meant}`?", fix=[Edit(name.span, meant)])
    if text in ("i", "j"):
        return fault(name.span, message, "the position along a dimension is index(N)")
    return misspelled(name.span, message, text, [*CONSTANTS, *known], otherwise)


def _literal(value: Number, span: Span) -> Const:
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise fault(span, "this integer does not fit in i64", "a real is written 1e20")
    return Const(value)


def _operate(operator: str, operands: Sequence[tuple[Node, Span]]) -> Node:
    if operator in _LOGICAL:
        for node, span in operands:
            at_most(Kind.BOOL, node, span, f"`{operator}`")
    primitive = _OPERATORS[_LOGICAL.get(operator, operator), len(operands)]
    return pointwise(primitive, operands)


def _compare(operator: str, *operands: tuple[Value, Span]) -> Node:
    (left, left_span), (right, right_span) = operands
    if not (isinstance(left, Text) and isinstance(right, Text) and operator in ("==", "!=")):
        return _operate(operator, [(as_node(value, span), span) for value, span in operands])
    shared = [case for case in left.cases if case in right.cases]
    if not shared and len(left.cases) + len(right.cases) > 2:
        switch = max(left.cases, right.cases, key=len)
        hint = f"the choices are {', '.join(map(quoted, switch))}"
        raise fault(left_span.through(right_span), "these are never equal", hint)
    matches = [_both(left.cases[case], right.cases[case]) for case in shared] or [Const(False)]
    equal = reduce(lambda a, b: apply("bitwise_or", a, b), matches)
    return equal if operator == "==" else apply("invert", equal)


def _both(a: Node, b: Node) -> Node:
    return b if a is Const(True) else a if b is Const(True) else apply("bitwise_and", a, b)
