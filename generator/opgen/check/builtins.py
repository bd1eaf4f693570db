"""The built-in functions: what each takes, and the nodes that it becomes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from opgen.check.advice import integer_of, refuse_numbered_axes
from opgen.check.arguments import match_arguments, refuse_else
from opgen.check.sites import Site
from opgen.check.widening import at_most
from opgen.core.dtypes import DType, Kind
from opgen.core.primitives import PRIMITIVES, Primitive
from opgen.ir.nodes import Apply, Cast, Fold, Index, Node, Reduce, Scan, Scatter, Size, apply
from opgen.ir.op import Require
from opgen.ir.substitution import size_of
from opgen.ir.widening import widened
from opgen.syntax import Edit, Span, tree
from opgen.syntax.diagnostics import each_of, fault

if TYPE_CHECKING:
    from opgen.check.expressions import Lowering

_PARAMETERS = {1: ("x",), 2: ("a", "b"), 3: ("condition", "a", "b")}
_EXTREMES = {"max": "greater", "min": "lesser"}


def pointwise(primitive: Primitive, operands: Sequence[tuple[Node, Span]]) -> Node:
    user = f"`{primitive.symbol or primitive.name}`"
    for at, (node, span) in enumerate(operands):
        if at < primitive.conditions:
            at_most(Kind.BOOL, node, span, f"the condition of {user}")
        else:
            at_most(primitive.ceiling, node, span, user)
    return Apply(primitive, tuple(node for node, _ in operands))


def _function(primitive: Primitive, lower: Lowering, call: tree.Call) -> Node:
    parameters = _PARAMETERS[primitive.arity]
    given = [*map(match_arguments(call, parameters).__getitem__, parameters)]
    nodes = each_of(lower.node, given)
    return pointwise(
        primitive, [(node, each.span) for node, each in zip(nodes, given, strict=True)]
    )


def _index(lower: Lowering, call: tree.Call) -> Node:
    return Index(lower.dimension(match_arguments(call, ["N"])["N"], batch=True))


def _cast(lower: Lowering, call: tree.Call) -> Node:
    given = match_arguments(call, ["x", "dtype"])
    return Cast(lower.node(given["x"]), lower.scope.dtype(given["dtype"]))


def _folded(fold: Fold, lower: Lowering, call: tree.Call, operand: tree.Expression) -> Node:
    """The operand of a fold. Complex numbers have no order."""
    ceiling = Kind.COMPLEX if fold in (Fold.SUM, Fold.PROD) else Kind.REAL
    return at_most(ceiling, lower.node(operand), operand.span, f"`{call.callee.text}`")


def _reduction(fold: Fold, lower: Lowering, call: tree.Call) -> Reduce:
    name, arguments = call.callee.text, call.arguments
    refuse_else(arguments)
    if name == fold and fold in (Fold.MAX, Fold.MIN):
        _refuse_two_values(lower, call)
    refuse_numbered_axes(lower, call, several=True)
    if arguments.keywords or len(arguments.positional) < 2:
        hint = f"write {name}(x, N), or {name}(x, M, N) or {name}(x, ...) for several"
        raise fault(call.span, f"`{name}` takes a value and then dimensions", hint)
    operand, *over = arguments.positional
    return Reduce(fold, _folded(fold, lower, call, operand), lower.dimensions(over, batch=True))


def _refuse_two_values(lower: Lowering, call: tree.Call) -> None:
    name, arguments = call.callee.text, call.arguments
    if len(arguments.positional) != 2 or arguments.keywords:
        return
    second = arguments.positional[1]
    if isinstance(second, tree.Name) and second.text == lower.scope.axis:
        return
    if integer_of(second) != -1 and isinstance(lower.value(second), Node):
        hint = (
            f"`{name}` reduces along a dimension; the {_EXTREMES[name]} of two is {name}imum(a, b)"
        )
        fix = [Edit(call.callee.span, f"{name}imum")]
        raise fault(second.span, "expected the name of a dimension", hint, fix=fix)


def _quantifier(fold: Fold, lower: Lowering, call: tree.Call) -> Node:
    result = _reduction(fold, lower, call)
    at_most(Kind.BOOL, result.value, call.arguments.positional[0].span, f"`{call.callee.text}`")
    return result


def _mean(lower: Lowering, call: tree.Call) -> Node:
    plain = _reduction(Fold.SUM, lower, call)
    total = Reduce(Fold.SUM, widened(plain.value, DType.f32), plain.over)
    return apply("divide", total, size_of(plain.over))


def _search(fold: Fold, lower: Lowering, call: tree.Call) -> Node:
    refuse_numbered_axes(lower, call, several=False)
    given = match_arguments(call, ["x", "N"])
    value, along = _folded(fold, lower, call, given["x"]), lower.dimension(given["N"])
    nonempty = Require(apply("greater", Size(along), 0), f"{fold} needs {along} to be at least 1")
    lower.scope.steps.append((nonempty, call.span))
    return Reduce(fold, value, (along,))


def _scan(fold: Fold, lower: Lowering, call: tree.Call) -> Node:
    refuse_numbered_axes(lower, call, several=False)
    given = match_arguments(call, ["x", "N"], named=["decay"] if fold is Fold.SUM else [])
    value, along = _folded(fold, lower, call, given["x"]), lower.dimension(given["N"])
    return Scan(fold, value, along, lower.node(given["decay"]) if "decay" in given else None)


def _scatter(fold: Fold, lower: Lowering, call: tree.Call) -> Node:
    name, arguments = call.callee.text, call.arguments
    if not arguments.positional or len(arguments.keywords) != 1:
        message = f"`{name}` takes a value, the dimensions to fold and one position"
        raise fault(call.span, message, f"write {name}(x, K, N = i)")
    match arguments.otherwise:
        case None | tree.Otherwise(value=tree.Name(text="skip")):
            pass
        case other:
            raise fault(other.span, "a scatter's only `else` is `else skip`")
    (operand, *folded), (target,) = arguments.positional, arguments.keywords
    value, over = _folded(fold, lower, call, operand), lower.dimensions(folded, batch=True)
    into, position = lower.dimension(target.name), lower.position(target.value)
    for node, span in ((value, operand.span), (position, target.value.span)):
        if into in node.dims and into not in over:
            message = f"this already has the dimension `{into}` that it is scattered into"
            raise fault(span, message, f"fold it too: {name}(x, {into}, {into} = i)")
    scatter = Scatter(fold, value, over, into, position, checked=arguments.otherwise is None)
    lower.scope.sites.append(Site(scatter, call.span, {into: target.value.span}))
    return scatter


_ORDINARY = (Fold.SUM, Fold.PROD, Fold.MAX, Fold.MIN)

BUILTINS: dict[str, Callable[[Lowering, tree.Call], Node]] = {
    **{p.name: partial(_function, p) for p in PRIMITIVES.values() if p.in_specs and not p.symbol},
    **{fold.value: partial(_reduction, fold) for fold in _ORDINARY},
    **{f"cum{fold}": partial(_scan, fold) for fold in _ORDINARY},
    "any": partial(_quantifier, Fold.MAX),
    "all": partial(_quantifier, Fold.MIN),
    "mean": _mean,
    "argmax": partial(_search, Fold.ARGMAX),
    "argmin": partial(_search, Fold.ARGMIN),
    "scatter_add": partial(_scatter, Fold.SUM),
    "scatter_max": partial(_scatter, Fold.MAX),
    "scatter_min": partial(_scatter, Fold.MIN),
    "index": _index,
    "cast": _cast,
}
RESERVED = BUILTINS.keys() - {"specialize"}
"""A built-in that is newer than a release yields to a spec's own definition, so that specs last."""
