"""Expands an op in its caller's terms, once dimensions, dtypes and arguments are bound.

A spec that calls an op and a graph that holds one both come through here.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from opgen.core.dtypes import DType, Kind
from opgen.core.signature import Numeric, Parameter, Switch, Tensor, carries_gradient
from opgen.core.terms import Promoted, Term, bindings, kinds, resolve
from opgen.ir.marks import Arriving, Inlined, Result, Withheld
from opgen.ir.nodes import Cast, Input, Node
from opgen.ir.op import Define, Op, Require
from opgen.ir.parameters import leaves, literals
from opgen.ir.substitution import Substitution, substitute_term
from opgen.ir.widening import widened

Admit = Callable[[str, Node, Term], Node]
"""Takes a parameter's name, a value for it and its dtype. Gives the value in that dtype's kind."""


class Expansion(NamedTuple):
    steps: list[Define | Require]
    results: tuple[Node, ...]
    names: dict[Node, str]


def expand(
    op: Op, substitute: Substitution, passed: Mapping[str, tuple[Node, ...]], admit: Admit
) -> Expansion:
    """`passed` has a node for each of the `leaves` of each parameter that the caller gives."""
    signature = op.signature
    parameters = {each.name: each for each in signature.parameters}

    def enter(parameter: Parameter, values: tuple[Node, ...]) -> None:
        if isinstance(parameter, Tensor | Numeric):
            dtype = substitute_term(parameter.dtype, substitute.dtypes)
            values = tuple(admit(parameter.name, value, dtype) for value in values)
        substitute.done.update(zip(leaves(parameter), values, strict=False))

    for name, parameter in parameters.items():
        if name in passed:
            enter(parameter, passed[name])
        elif isinstance(parameter, Tensor | Numeric | Switch) and parameter.default is not None:
            enter(parameter, literals(parameter, parameter.default))

    steps: list[Define | Require] = []
    for step in op.steps:
        if isinstance(step, Define):
            steps.append(Define(substitute.dim(step.dim), substitute(step.size)))
        elif isinstance(step, Require):
            message = f"in {signature.name}: {step.message}"
            steps.append(Require(substitute(step.condition), message))
        elif step.parameter not in passed:
            enter(parameters[step.parameter], tuple(map(substitute, step.values)))

    stated = [x for x in signature.inputs if x.name in op.gradients]
    arguments = {x: substitute.done[leaves(x)[0]] for x in stated}
    arguments = {x: node for x, node in arguments.items() if _may_vary(node)}
    substitute.done.update({leaves(x)[0]: Withheld(node) for x, node in arguments.items()})

    for node in op.outputs.values():  # These are the nodes that have names.
        substitute(node)
    names: dict[Node, str] = {}
    for node, name in op.names.items():
        if node in substitute.done and node.children:
            names.setdefault(substitute.done[node], name)
    results = tuple(
        _returned(
            substitute(op.differentiable[y.name]), substitute_term(y.dtype, substitute.dtypes)
        )
        for y in signature.outputs
    )
    if arguments:
        results = _with_gradients(op, substitute, results, arguments)
    return Expansion(steps, results, names)


def _may_vary(node: Node) -> bool:
    return not node.uniform and max(kinds(node.type)) >= Kind.REAL


def _with_gradients(
    op: Op, substitute: Substitution, results: tuple[Node, ...], arguments: Mapping[Tensor, Node]
) -> tuple[Node, ...]:
    outputs = op.signature.outputs
    for which, y in enumerate(outputs):
        arriving = substitute(Arriving(which, y.dtype, y.dims))
        substitute.done[Input(f"{y.name}.grad", y.dtype, y.dims)] = arriving
    call = Inlined(
        (substitute.site,),
        results,
        tuple(substitute.shape(y.dims) for y in outputs),
        tuple(arguments.values()),
        tuple(substitute.shape(x.dims) for x in arguments),
        tuple(substitute(op.gradients[x.name]) for x in arguments),
    )
    return tuple(
        Result(call, which) if carries_gradient(y) else results[which]
        for which, y in enumerate(outputs)
    )


def _returned(node: Node, dtype: Term) -> Node:
    """An output is widened to its kind and, if it is a narrow integer, wraps."""
    if not isinstance(dtype, Promoted) and node.storage != dtype:
        possible = {resolve(dtype, binding, DType.f32) for binding in bindings(dtype)}
        if any(each.kind is Kind.INT and each is not DType.i64 for each in possible):
            return Cast(node, dtype, rounds=False)
    return widened(node, dtype)
