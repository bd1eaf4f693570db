"""Rewrites of the expression graph, between the checker and the schedule."""

from collections.abc import Iterator

from opgen.ir.op import Op
from opgen.passes.contract import contract
from opgen.passes.cuts import cut_at_shared_reads
from opgen.passes.faults import make_faults_values
from opgen.passes.graph import Graph
from opgen.passes.reads import make_loads, push_reads_down
from opgen.passes.scatters import free_scatters
from opgen.passes.simplify import cheapen, simplify
from opgen.passes.unroll import unroll_short_sums

PIPELINE = (
    simplify,
    contract,  # Before reads are pushed down, which copies values and so hides their uses.
    cheapen,
    cut_at_shared_reads,
    make_faults_values,
    cut_at_shared_reads,  # For the faults, which are read wherever their values are.
    unroll_short_sums,  # After the cuts, which would store the terms that it reads.
    push_reads_down,
)


def graph_of(op: Op) -> Graph:
    tensors = (*op.signature.inputs, *op.signature.outputs)
    dims = frozenset(dim for tensor in tensors for dim in tensor.dims)
    return Graph(op.outputs, op.names, steps=op.steps, tensor_dims=dims)


def each_pass(op: Op) -> Iterator[tuple[str, Graph]]:
    """The name of each pass, with the graph that it leaves."""
    graph = graph_of(op)
    for step in PIPELINE:
        graph = step(graph)
        yield step.__name__, graph
    for last in (make_loads, free_scatters):
        graph = last(graph, op.signature)
        yield last.__name__, graph


def prepare(op: Op) -> Graph:
    *_, (_, graph) = each_pass(op)
    return graph
