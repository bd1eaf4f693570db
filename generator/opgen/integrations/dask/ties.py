"""Finds, in an op's IR, the dimensions along which a call cannot be cut into smaller calls."""

from collections.abc import Iterator

from opgen.core.signature import BATCH, Shape
from opgen.ir.nodes import Index, Node, Read, Reduce, Scan, Scatter, Size
from opgen.ir.op import Define, Op, nodes_of
from opgen.ir.walk import crossed, postorder

_USES: dict[type[Node], str] = {
    Reduce: "reduces over it",
    Scan: "scans along it",
    Scatter: "scatters along it",
    Read: "reads at other positions in it",
    Index: "uses the position in it",
    Size: "uses its size",
}


def ties(op: Op) -> dict[str, str]:
    """For each such dimension, the first reason. Along any other, a slice gives a slice."""
    return dict(reversed(list(_reasons(op))))


def _reasons(op: Op) -> Iterator[tuple[str, str]]:
    signature = op.signature
    roots = [*op.outputs.values(), *(node for step in op.steps for node in nodes_of(step))]
    for node in reversed(list(postorder(roots))):
        dims = (node.dim,) if isinstance(node, Index | Size) else crossed(node)
        yield from ((dim, f"the op {_USES[type(node)]}") for dim in dims)
    for step in op.steps:
        if isinstance(step, Define):
            yield step.dim, "the op fixes its size"
    for parameter in signature.attributes:
        if isinstance(parameter, Shape):
            yield BATCH, f"`{parameter.name}` gives its size"
    for tensor in (*signature.inputs, *signature.outputs):
        for dim in tensor.dims:
            yield from (
                (dim, f"`{y.name}` lacks it") for y in signature.outputs if dim not in y.dims
            )
