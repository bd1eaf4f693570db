"""Finds costly values that a kernel would compute again and again, and offers them kernels.

Whether a value repeats inside `...` is known only at the call, and whether another launch pays
depends on the sizes. So each such kernel is optional, and tiling turns it on.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from opgen.core.signature import BATCH
from opgen.ir.nodes import Apply, Cast, Index, Input, Node
from opgen.ir.walk import postorder
from opgen.passes.contract import folded
from opgen.passes.cuts import Stored
from opgen.passes.reads import Load, computed_with, is_costly, operands
from opgen.schedule.stages import Dims, Group, Sink, is_contraction, loop_dims

Sources = frozenset[str] | None


def batch_sources(values: Iterable[Node]) -> Sources:
    """The inputs through whose `...` these values vary; None if they vary along all of it."""
    nodes = list(postorder(values, lambda node: node.children if BATCH in node.dims else ()))
    if any(map(_counts_batch, nodes)):
        return None
    return frozenset(n.name for n in nodes if isinstance(n, Input) and BATCH in n.dims)


def _counts_batch(node: Node) -> bool:
    shifts = isinstance(node, Load) and any(index == BATCH for _, index in node.terms)
    return shifts or node is Index(BATCH)


def group_sources(group: Group) -> Sources:
    """Those of a kernel that stores only in the workspace, where a repeated axis needs no room."""
    public = any(sink.output or sink.fault for sink in group.sinks)
    if public or any(BATCH in loop_dims(stage) for stage in group.local):
        return None
    return batch_sources(sink.value for sink in group.sinks)


def with_hoists(groups: list[Group], batched: frozenset[str]) -> list[Group]:
    """`batched` names the inputs that have `...`."""
    result = []
    for group in groups:
        sinks: dict[tuple[Dims, Sources, Dims], list[Sink]] = defaultdict(list)
        for node, loop in () if group.sums else _repeated(group, batched):
            if node not in group.hoisted:
                group.hoisted.append(node)
                sinks[node.dims, batch_sources([node]), loop].append(Sink(node, node.dims))
        result += [Group(dims, each, serves=loop) for (dims, _, loop), each in sinks.items()]
        result.append(group)
    return result


def _does_arithmetic(value: Node) -> bool:
    """A `conj` does not count, since it costs a real nothing."""
    steps = (node for node in computed_with([value]) if not node.uniform)
    return any(isinstance(node, Apply) and node.primitive.name != "conj" for node in steps)


def _repeated(group: Group, batched: frozenset[str]) -> Iterator[tuple[Node, Dims]]:
    """The largest values worth hoisting, each with the dimensions of the loop that it is in."""
    sites = [(sink.value, sink.dims) for sink in group.sinks if not sink.fault]
    for stage in group.local:
        loop = stage.dims if isinstance(stage, Stored) else group.outer | loop_dims(stage)
        sites += [(value, loop) for value in folded(stage)]
    sweeps = any(loop != group.outer for _, loop in sites)
    varying = group_sources(group) or batched
    # A contraction is quick only while it does nothing else, so its cheap factors count too.
    pairs = (folded(stage) for stage in group.reductions if is_contraction(stage))
    factors = {factor for pair in pairs for factor in pair if _does_arithmetic(factor)}

    def repeats(node: Node, loop: Dims) -> bool:
        if (
            not isinstance(node, Apply | Cast | Load)
            or node.uniform
            or (sweeps and node.dims <= group.outer)
        ):
            return False
        sources = batch_sources([node])
        if not (node.dims < loop or (BATCH in loop and sources is not None and sources < varying)):
            return False
        return (is_costly(node) or node in factors) and not any(
            n in group.local for n in computed_with([node])
        )

    def largest(value: Node, loop: Dims) -> Iterator[Node]:
        nodes = postorder([value], lambda node: () if repeats(node, loop) else operands(node))
        return (node for node in nodes if repeats(node, loop))

    return ((node, loop) for value, loop in sites for node in largest(value, loop))
