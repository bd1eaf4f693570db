"""Sums each gradient over the axes along which its input is repeated.

Which those are is known only at the call. They are one more dimension, which tiling fills in, and
the kernels of these sums run in place of those that write the gradients as they are.
"""

from dataclasses import replace

from opgen.core.signature import BATCH, Signature, Tensor, repeats_dim
from opgen.ir.nodes import Fold, Node, Reduce
from opgen.passes.graph import Graph


def sum_over_repeats(graph: Graph, signature: Signature) -> Graph:
    """Of just the gradients whose inputs can be repeated."""
    inputs = {x.name: x for x in signature.inputs if x.like is None}

    def can_repeat(x: Tensor) -> bool:
        batched = sum(BATCH in each.dims for each in inputs.values()) + signature.takes_shape
        return bool(x.repeatable) or (BATCH in x.dims and not x.exact and batched > 1)

    names = [y.name for y in signature.outputs if y.like and can_repeat(inputs[y.like])]
    outputs = {name: _summed(graph.outputs[name], repeats_dim(name)) for name in names}
    return replace(graph, outputs=outputs, faults={})


def _summed(node: Node, dim: str) -> Reduce:
    """One sum serves for both, so that a batch of matrix products is not stored first."""
    if isinstance(node, Reduce) and node.fold is Fold.SUM:
        return Reduce(Fold.SUM, node.value, (*node.over, dim))
    return Reduce(Fold.SUM, node, (dim,))
