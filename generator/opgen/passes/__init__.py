"""Rewrites of the expression graph, between the checker and the schedule."""

from opgen.ir.op import Op
from opgen.passes.contract import contract
from opgen.passes.faults import make_faults_values
from opgen.passes.graph import Graph
from opgen.passes.reads import push_reads_down
from opgen.passes.simplify import simplify

PIPELINE = (simplify, contract, make_faults_values, push_reads_down)
"""Contraction comes before reads are pushed down, which copies values and so hides their uses."""


def prepare(op: Op) -> Graph:
    graph = Graph(op.outputs, op.names)
    for step in PIPELINE:
        graph = step(graph)
    return graph
