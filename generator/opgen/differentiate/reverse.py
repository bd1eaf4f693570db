"""Carries cotangents from a graph's results back to all that they depend on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from opgen.core.dtypes import Kind
from opgen.core.terms import kinds
from opgen.differentiate.cotangent import Cotangent, Message, total
from opgen.differentiate.dimensions import Dimensions
from opgen.differentiate.folds import through_reduction, through_scan, through_scatter
from opgen.differentiate.reads import through_read
from opgen.differentiate.slopes import may_be_complex, through_primitive
from opgen.differentiate.stated import StatedGradients
from opgen.ir.marks import Inlined, Result
from opgen.ir.nodes import Apply, Cast, Const, Input, Node, Read, Reduce, Scan, Scatter, apply
from opgen.ir.walk import postorder


def propagate(seeds: Iterable[Message], dimensions: Dimensions) -> dict[Node, Cotangent]:
    seeds = list(seeds)
    roots = [node for node, _, _ in seeds]
    order = list(postorder(roots))
    active: set[Node] = set()
    for node in order:
        varies = isinstance(node, Input) or not active.isdisjoint(node.children)
        if varies and max(kinds(node.type)) >= Kind.REAL:
            active.add(node)

    arrived: dict[Node, list[Cotangent]] = defaultdict(list)

    def deliver(messages: Iterable[Message]) -> None:
        for node, g, dims in messages:
            if node in active:
                if may_be_complex(g.product) and not may_be_complex(node):
                    g = g.replaced(apply("real", g.product))
                arrived[node].append(g.summed(dims - node.dims))

    deliver(seeds)
    stated = StatedGradients(roots, order, active)
    cotangents: dict[Node, Cotangent] = {}
    for node in reversed(order):
        if isinstance(node, Inlined):
            deliver(stated.through(node, cotangents))
        elif node in arrived:
            cotangents[node] = total(arrived[node])
            deliver(_through(node, cotangents[node], dimensions))
    return cotangents


def _through(node: Node, g: Cotangent, dimensions: Dimensions) -> Iterator[Message]:
    match node:
        case Apply():
            sent, dims = through_primitive(node, g), node.dims
        case Cast():
            sent, dims = iter([(node.value, _through_cast(node, g))]), node.dims
        case Result():
            sent, dims = iter([(node.value, g)]), node.dims
        case Reduce():
            sent, dims = through_reduction(node, g), node.dims.union(node.over)
        case Scan():
            sent, dims = through_scan(node, g), node.dims
        case Scatter():
            sent, dims = through_scatter(node, g), (node.dims - {node.into}).union(node.over)
        case Read():
            yield from through_read(node, g, dimensions)
            return
        case _:
            return
    yield from ((child, each, dims) for child, each in sent)


def _through_cast(node: Cast, g: Cotangent) -> Cotangent:
    """Nothing passes in a call that makes it a cast to an integer or a bool."""
    if not node.rounds or min(kinds(node.dtype)) >= Kind.REAL:
        return g
    return g.where(apply("equal", Cast(Const(0.5), node.dtype), 0.5))
