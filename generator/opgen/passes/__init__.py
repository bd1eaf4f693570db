"""Rewrites of the expression graph, between the checker and the schedule."""

from opgen.ir.op import Op
from opgen.passes.contract import contract
from opgen.passes.faults import make_faults_values
from opgen.passes.graph import Graph
from opgen.passes.reads import push_reads_down
from opgen.passes.simplify import cheapen, simplify

PIPELINE = (simplify, contract, cheapen, make_faults_values, push_reads_down)
"""Contraction comes before reads are pushed down, which copies values and so hides their uses."""


def graph_of(op: Op) -> Graph:
    tensors = (*op.signature.inputs, *op.signature.outputs)
    dims = frozenset(dim for tensor in tensors for dim in tensor.dims)
    return Graph(op.outputs, op.names, steps=op.steps, tensor_dims=dims)


def prepare(op: Op) -> Graph:
    graph = graph_of(op)
    for step in PIPELINE:
        graph = step(graph)
    return graph
