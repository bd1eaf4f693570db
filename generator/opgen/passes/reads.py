"""Pushes reads down through arithmetic, until each is a read of something in memory."""

from collections.abc import Mapping

from opgen.core.terms import Term
from opgen.ir.nodes import Apply, Index, Input, Node, Read, Reduce, Scan, Scatter
from opgen.ir.walk import postorder, users
from opgen.passes.graph import Graph


class Stored(Node):
    """A value that is computed once into memory, because it is read at several positions."""

    value: Node

    @property
    def storage(self) -> Term:
        return self.value.storage

    def _type(self) -> Term:
        return self.value.type


Stage = Reduce | Scan | Scatter | Stored
"""What has loops of its own. Every other node is computed where it is used."""


def operands(node: Node) -> tuple[Node, ...]:
    """The children that are computed at the same point of the same loop as the node itself."""
    if isinstance(node, Stage):
        return ()
    return node.positions if isinstance(node, Read) and not node.fallback else node.children


def is_costly(node: Node) -> bool:
    """Whether computing it again, from inputs and stages, costs more than loading it."""
    return any(
        isinstance(each, Read) or (isinstance(each, Apply) and each.primitive.costly)
        for each in postorder([node], lambda parent: () if parent.uniform else operands(parent))
        if not each.uniform
    )


def push_reads_down(graph: Graph) -> Graph:
    used_by = users(graph.roots)

    def worth_storing(node: Node) -> bool:
        """Copying it to each place would repeat costly work, and in a chain, exponentially."""
        readers = set(used_by[node])
        moved = any(isinstance(user, Read) and user.value is node for user in readers)
        return moved and len(readers) > 1 and is_costly(node)

    def rule(old: Node, new: Node) -> Node:
        if isinstance(new, Read):
            new = _substitute(new.value, dict(zip(new.along, new.positions, strict=True)))
        return Stored(new) if worth_storing(old) and not new.uniform else new

    return graph.rewritten(rule)


def _substitute(value: Node, positions: Mapping[str, Node]) -> Node:
    """`value`, whose own reads are already pushed down, at these positions."""

    def moves(node: Node) -> bool:
        return not node.dims.isdisjoint(positions)

    def read(source: Node, placed: Mapping[str, Node]) -> Node:
        placed = {dim: at for dim, at in positions.items() if dim in source.dims} | dict(placed)
        return Read(source, tuple(placed), tuple(placed.values()), checked=False)

    done: dict[Node, Node] = {}
    for node in postorder([value], lambda parent: operands(parent) if moves(parent) else ()):
        if not moves(node):
            done[node] = node
        elif isinstance(node, Index):
            done[node] = positions[node.dim]
        elif isinstance(node, Input | Stage):
            done[node] = read(node, {})
        elif isinstance(node, Read):
            done[node] = read(
                node.value,
                dict(zip(node.along, map(done.__getitem__, node.positions), strict=True)),
            )
        else:
            done[node] = node.with_children([done[child] for child in node.children])
    return done[value]
