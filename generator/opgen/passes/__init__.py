"""Rewrites of the expression graph, between the checker and the schedule."""

from opgen.ir.op import Op
from opgen.passes.contract import contract
from opgen.passes.cuts import cut_at_shared_reads
from opgen.passes.faults import make_faults_values
from opgen.passes.graph import Graph
from opgen.passes.reads import make_loads, push_reads_down
from opgen.passes.simplify import simplify

PIPELINE = (simplify, contract, cut_at_shared_reads, make_faults_values, cut_at_shared_reads, push_reads_down)
"""Contraction comes before reads are pushed down, which copies values and so hides their uses.

The second cut is for the faults, which are read wherever their values are.
"""


def prepare(op: Op) -> Graph:
    graph = Graph(op.outputs, op.names)
    for step in PIPELINE:
        graph = step(graph)
    return make_loads(graph, op.signature)
