"""Writes out the sums of a few terms that would otherwise fill a temporary larger than the job.

The distance between each pair of points in space is one: as arithmetic, it needs no memory at all.
"""

from itertools import product
from math import prod

from opgen.ir.nodes import Const, Fold, Input, Node, Read, Reduce, Size, apply
from opgen.ir.walk import postorder
from opgen.passes.contract import folded
from opgen.passes.cuts import Stage
from opgen.passes.graph import Graph
from opgen.passes.simplify.facts import Facts

MOST_TERMS = 4
MOST_NODES = 64
"""In one term. It keeps sums of such sums from growing exponentially."""


def unroll_short_sums(graph: Graph) -> Graph:
    facts, nodes = Facts(graph.steps, graph.tensor_dims), list(postorder(graph.roots))
    tensors = [*graph.outputs.values(), *(node for node in nodes if isinstance(node, Input))]
    shapes = {tensor.dims for tensor in tensors}
    # These would be computed again at each position that they are read at.
    moved = set(postorder(node.value for node in nodes if isinstance(node, Read)))

    def rule(old: Node, new: Node) -> Node:
        if not isinstance(new, Reduce) or new.fold is not Fold.SUM or old in moved:
            return new
        ranges = [facts.range(Size(dim)) for dim in new.over]
        sizes = [int(least) if least == most else 0 for least, most in ranges]
        if not 0 < prod(sizes) <= MOST_TERMS or any(new.dims <= shape for shape in shapes):
            return new
        return _written_out(new, sizes) if _is_small_arithmetic(new) else new

    return graph.rewritten(rule)


def _is_small_arithmetic(total: Reduce) -> bool:
    def moves(node: Node) -> bool:
        return not node.dims.isdisjoint(total.over)

    parts = postorder([total.value], lambda node: node.children if moves(node) else ())
    moving = list(filter(moves, parts))
    return len(moving) <= MOST_NODES and not any(isinstance(node, Stage) for node in moving)


def _written_out(total: Reduce, sizes: list[int]) -> Node:
    result: Node = Const(0)
    for at in product(*map(range, sizes)):
        positions = tuple(map(Const, at))
        term = [Read(each, total.over, positions, None, False, True) for each in folded(total)]
        result = apply("fma" if len(term) == 2 else "add", *term, result)
    return result
