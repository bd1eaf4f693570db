"""Puts an op's defaults, `dim`s and `require`s in an order in which each can run."""

import heapq
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from opgen.check.scope import Scope
from opgen.core.signature import BATCH, Signature, is_required
from opgen.ir.nodes import Attribute, Chosen, Node, Size, apply
from opgen.ir.op import Default, Define, Require, Step
from opgen.ir.walk import postorder
from opgen.syntax import Note, Span
from opgen.syntax.diagnostics import Faults, fault, misspelled


def ordered_steps(signature: Signature, scope: Scope) -> tuple[Step, ...]:
    """In source order, except that a step waits for those whose results it uses."""
    given = _given(signature)
    steps, spans = _distinct(scope.steps, given)
    makers = {_made(step): at for at, step in enumerate(steps) if not isinstance(step, Require)}
    makers = {name: at for name, at in makers.items() if name not in given}
    check_sizes(signature, scope, set(makers))

    needs = {at: {makers[n] for n in _used(s) if n in makers} for at, s in enumerate(steps)}
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        first, *rest, _ = error.args[1][::-1]
        notes = [Note(spans[at], f"by way of `{_made(steps[at])}`") for at in rest]
        message = f"`{_made(steps[first])}` depends on itself"
        raise fault(spans[first], message, None, *notes) from None
    order: list[int] = []
    ready: list[int] = []
    while sorter.is_active():
        for at in sorter.get_ready():
            heapq.heappush(ready, at)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return tuple(steps[at] for at in order)


def _distinct(found: Sequence[tuple[Step, Span]], given: set[str]) -> tuple[list[Step], list[Span]]:
    """Drops repeats, and makes each later definition of a size a check of the first."""
    kept: dict[object, tuple[Step, Span]] = {}
    sizes: dict[str, Node] = {}
    for step, span in found:
        if (
            isinstance(step, Define)
            and step.dim not in given
            and sizes.setdefault(step.dim, step.size) is not step.size
        ):
            agree = apply("equal", Size(step.dim), step.size)
            step = Require(agree, f"{step.dim} must also be the size given by `{span.one_line}`")
        kept.setdefault(step.condition if isinstance(step, Require) else step, (step, span))
    return [step for step, _ in kept.values()], [span for _, span in kept.values()]


def _made(step: Step) -> str:
    assert not isinstance(step, Require)
    return step.dim if isinstance(step, Define) else step.parameter


def _used(step: Step) -> Iterator[str]:
    if isinstance(step, Default):
        roots = step.values
    else:
        roots = (step.size if isinstance(step, Define) else step.condition,)
    for node in postorder(roots):
        if isinstance(node, Size):
            yield node.dim
        elif isinstance(node, Attribute | Chosen):
            yield node.name


def _given(signature: Signature) -> set[str]:
    return {BATCH, *(dim for x in signature.inputs if is_required(x) for dim in x.dims)}


def check_sizes(signature: Signature, scope: Scope, defined: set[str]) -> None:
    faults, given = Faults(), _given(signature)
    for dim, span in scope.dims.items():
        # The dimensions that are private to inlined ops have no name in the spec.
        if dim not in given and dim not in defined and scope.is_dimension(dim):
            message = f"nothing gives the size of `{dim}`"
            if holder := next((x for x in signature.inputs if dim in x.dims), None):
                message += f" when `{holder.name}` is left out"
            hint = f"use it in the shape of a required input, or define it: dim {dim} = ..."
            faults.add(misspelled(span, message, dim, given, hint))
    faults.raise_any()
