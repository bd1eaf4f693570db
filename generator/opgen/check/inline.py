"""Inlines a call of an op: binds its parameters, dimensions and dtypes to the caller's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from opgen.check import advice
from opgen.check.arguments import match_arguments
from opgen.check.parameters import parameter_values
from opgen.check.sites import Site, aims
from opgen.check.values import Several, Value
from opgen.check.widening import WIDEST, fitted
from opgen.core import signature as sig
from opgen.core.dtypes import DType, Kind
from opgen.core.signature import BATCH, inferred_dtype
from opgen.core.terms import (
    Mapped,
    Term,
    Variable,
    kinds,
    mapped,
    promoted,
)
from opgen.ir.inline import expand
from opgen.ir.nodes import Node, Read, Scatter
from opgen.ir.op import Define, Op
from opgen.ir.substitution import Substitution
from opgen.ir.widening import excess, widened
from opgen.syntax import Edit, Span, SpecError, tree
from opgen.syntax.diagnostics import each_of, fault

if TYPE_CHECKING:
    from opgen.check.expressions import Lowering

Given = Mapping[str, tree.Expression]
Passed = Mapping[str, tuple[Node, ...]]


def inline(lower: Lowering, call: tree.Call, op: Op) -> Value:
    signature, scope = op.signature, lower.scope
    tensors = (*signature.inputs, *signature.outputs)
    public = list(dict.fromkeys(dim for each in tensors for dim in each.dims if dim != BATCH))
    given, axis = _match(call, signature, public)
    valued = [
        p
        for p in signature.parameters
        if p.name in given and isinstance(p, sig.Tensor | sig.Numeric | sig.Switch)
    ]
    passed = dict(each_of(partial(_passed, lower, given), valued))
    if axis or any(dim not in given for dim in public):
        raise _unbound(lower, call, signature, [d for d in public if d not in given], axis, passed)
    dims = _bind_dimensions(lower, call, op, {dim: given[dim] for dim in public})
    dims[BATCH] = _rest(lower, signature, dims, given, passed)
    dtypes = {
        v.name: _bind_variable(lower, v, signature, given, passed) for v in signature.variables
    }
    scope.calls += 1
    substitute = Substitution(dtypes, dims, site=scope.calls)

    def admit(name: str, value: Node, dtype: Term) -> Node:
        span = given[name].span if name in given else call.span
        return widened(fitted(value, dtype, span, f"`{name}`"), dtype)

    steps, results, names = expand(op, substitute, passed, admit)
    scope.steps += [(step, call.span) for step in steps]
    for node, name in names.items():
        scope.names.setdefault(node, name)
    for old, new in substitute.done.items():
        if isinstance(old, Read | Scatter) and isinstance(new, Read | Scatter):
            spans = dict.fromkeys(aims(new), call.span)
            scope.sites.append(Site(new, call.span, spans, signature.name))
    scope.spend(len(substitute.done) + len(op.steps), call.span)
    return results[0] if len(results) == 1 else Several(results)


def _passed(
    lower: Lowering, given: Given, parameter: sig.Tensor | sig.Numeric | sig.Switch
) -> tuple[str, tuple[Node, ...]]:
    return parameter.name, parameter_values(lower, parameter, given[parameter.name])


def _match(
    call: tree.Call, signature: sig.Signature, public: list[str]
) -> tuple[Given, list[tree.Expression | tree.Keyword]]:
    """The arguments by name, and apart from them those that only a call from Python can have."""
    placing = [p.name for p in signature.parameters if isinstance(p, sig.Axis | sig.Shape)]
    optional = [p.name for p in signature.parameters if not sig.is_required(p)]
    names = [p.name for p in signature.parameters]
    words = {*advice.AXIS_WORDS, *advice.KEEP_WORDS} - {*names, *public} if signature.axis else ()
    foreign = [k for k in call.arguments.keywords if k.name.text in (*words, *placing)]
    keywords = tuple(k for k in call.arguments.keywords if k not in foreign)
    plain = replace(call, arguments=replace(call.arguments, keywords=keywords))
    given = match_arguments(plain, names, [*optional, *placing], public)
    return given, [*(given[name] for name in placing if name in given), *foreign]


def _unbound(
    lower: Lowering,
    call: tree.Call,
    signature: sig.Signature,
    missing: list[str],
    placing: list[tree.Expression | tree.Keyword],
    passed: Passed,
) -> SpecError:
    """Its fix binds dimensions as a call from Python would: by `axis`, or else by position."""
    name = signature.name
    axes = [
        each.value if isinstance(each, tree.Keyword) else each
        for each in placing
        if not isinstance(each, tree.Keyword) or each.name.text not in advice.KEEP_WORDS
    ]
    meant: dict[str, str | None] = {}
    for tensor in (x for x in signature.inputs if x.name in passed):
        shape = advice.shape_of(lower, passed[tensor.name][0])
        if axes and tensor.dims[:1] == (BATCH,) and len(tensor.dims) == 2:
            picked = advice.dimensions_meant(lower, shape, axes[0]) or []
            meant.setdefault(tensor.dims[1], picked[0] if len(picked) == 1 else None)
        for dim, to in zip(reversed(tensor.dims), reversed(shape), strict=False):
            if BATCH in (dim, to):
                break
            meant.setdefault(dim, to)

    span, message = call.span, f"this call must say what `{name}`'s {', '.join(missing)} stands for"
    if placing:
        span, message = placing[0].span, f"`{name}` takes this only in a call from Python"
    hint = "bind each named dimension to one of this op's; `...` takes the rest"
    bound = [meant.get(dim) for dim in missing]
    if None in bound or BATCH in bound or len(set(bound)) < len(bound):
        return fault(span, message, f"{hint}: {', '.join(f'{dim} = ?' for dim in missing)}")
    arguments = (*call.arguments.positional, *call.arguments.keywords)
    kept = [each.span.text for each in arguments if each not in placing]
    kept += [f"{dim} = {meant[dim]}" for dim in missing]
    return fault(span, message, hint, fix=[Edit(call.span, f"{name}({', '.join(kept)})")])


def _bind_dimensions(
    lower: Lowering, call: tree.Call, op: Op, given: Given
) -> dict[str, tuple[str, ...]]:
    name, scope = op.signature.name, lower.scope
    defined = [step.dim for step in op.steps if isinstance(step, Define)]
    taken = {dim for tensor in op.signature.inputs for dim in tensor.dims}
    # The callee works these sizes out, so the caller need only name them.
    for argument in (given[dim] for dim in defined if dim in given and dim not in taken):
        if isinstance(argument, tree.Name) and argument.text not in {*lower.values, *scope.dims}:
            scope.declare_dimension(argument)
    bound = lower.dimensions(list(given.values()), batch=False)
    dims: dict[str, tuple[str, ...]] = {dim: (to,) for dim, to in zip(given, bound, strict=True)}
    for dim in defined:
        if dim not in dims:
            dims[dim] = (scope.private_dimension(f"{name}_{dim}", call.span),)
    return dims


def _rest(
    lower: Lowering,
    signature: sig.Signature,
    dims: Mapping[str, tuple[str, ...]],
    given: Given,
    passed: Passed,
) -> tuple[str, ...]:
    """The caller's dimensions that the callee's `...` stands for."""
    bound = {to: dim for dim, (to,) in dims.items()}
    rest: set[str] = set()
    for tensor in signature.inputs:
        for node in passed.get(tensor.name, ()):
            for dim in lower.scope.in_order(node.dims):
                if dim not in bound and BATCH in tensor.dims:
                    rest.add(dim)
                elif bound.get(dim) not in tensor.dims:
                    declared = f"{tensor.name}: [{', '.join(tensor.dims)}]"
                    message = f"this has the dimension `{dim}`, for which `{declared}` has no place"
                    hint = f"the call binds it to {bound[dim]}" if dim in bound else None
                    raise fault(given[tensor.name].span, message, hint)
    return lower.scope.in_order(rest)


def _stand_in(parameter: sig.Attribute, given: Given, passed: Passed) -> float | None:
    """A Python number of the kind that is passed for it, if any is."""
    if not (isinstance(parameter, sig.Numeric) and parameter.name in given):
        return None
    return 0.0 if any(Kind.REAL in kinds(node.type) for node in passed[parameter.name]) else 0


def _bind_variable(
    lower: Lowering, variable: Variable, signature: sig.Signature, given: Given, passed: Passed
) -> Term:
    """As in a call from Python: a dtype that is given, else the tensors', else the numbers'."""
    choosers = [p for p in signature.parameters if isinstance(p, sig.DTypeChoice)]
    chooser = next((p for p in choosers if p.variable == variable), None)
    if chooser and chooser.name in given:
        argument = given[chooser.name]
        return _allowed(lower.scope.dtype(argument), variable, signature.name, argument.span)

    stored: list[tuple[Term, Span]] = []
    numbers: list[tuple[Term, Span]] = []
    for p in signature.parameters:
        if isinstance(p, sig.Tensor | sig.Numeric):
            for node in passed.get(p.name, ()):
                found = numbers if node.uniform else stored
                if p.dtype == variable:
                    found.append((node.storage, given[p.name].span))
                elif p.dtype == Mapped("complex", variable):
                    found.append((mapped("real", node.storage), given[p.name].span))
    if not stored and chooser and chooser.default:
        return chooser.default
    if not stored and chooser and chooser.computed:
        return inferred_dtype(
            signature, (_stand_in(p, given, passed) for p in signature.attributes)
        )
    if not stored and not numbers:
        return DType.f32 if DType.f32 in variable.choices else variable.choices[0]
    terms = {_allowed(term, variable, signature.name, span) for term, span in stored or numbers}
    return terms.pop() if len(terms) == 1 else promoted(*terms)


def _allowed(term: Term, variable: Variable, op: str, span: Span) -> Term:
    """The term, widened until the variable can be it."""
    allowed = kinds(variable)
    if found := excess(term, WIDEST[max(allowed)]):
        choices = " | ".join(dtype.name for dtype in variable.choices)
        raise fault(span, f"`{op}` takes {variable}: {choices}, but this is {found}")
    if len(variable.choices) == 1:
        return variable.choices[0]
    while missing := kinds(term) - allowed:
        term = promoted(term, WIDEST[min(kind for kind in allowed if kind > max(missing))])
    return term
