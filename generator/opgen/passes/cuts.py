"""Marks the computed values that must be stored because they are read at several positions."""

from opgen.core.terms import Term
from opgen.ir.nodes import Apply, Input, Node, Read, Reduce, Scan, Scatter
from opgen.ir.walk import postorder, users
from opgen.passes.affine import as_exact_quotient
from opgen.passes.contract import is_fused_product
from opgen.passes.graph import Graph


class Stored(Node):
    """A value that is computed once, into memory."""

    value: Node

    @property
    def storage(self) -> Term:
        return self.value.storage

    def _type(self) -> Term:
        return self.value.type


Stage = Reduce | Scan | Scatter | Stored
"""What has loops of its own. Every other node is computed where it is used."""


def cut_at_shared_reads(graph: Graph) -> Graph:
    used_by = users(graph.roots)

    def is_convolved(read: Read) -> bool:
        """Whether it is a padded window times a filter, which takes each element many times."""
        window = read.fallback is not None and any(len(at.dims) > 1 for at in read.positions)
        return window and any(map(is_fused_product, used_by[read]))

    def worth_storing(node: Node) -> bool:
        """Copying it to each place would repeat costly work, and in a chain, exponentially."""
        readers = set(used_by[node])
        reads = [user for user in readers if isinstance(user, Read) and user.value is node]
        if not reads or node.uniform:
            return False
        # Only a load can leave such a division to tiling. Arithmetic would make it in each lane.
        divided = any(as_exact_quotient(at) for read in reads for at in read.positions)
        if divided or any(map(is_convolved, reads)):
            return not isinstance(node, Input | Stage)
        if len(readers) == 1:
            return False
        parts = postorder([node], lambda each: () if isinstance(each, Stage) else each.children)
        return any(isinstance(each, Read) or is_costly_step(each) for each in parts)

    return graph.rewritten(lambda old, new: Stored(new) if worth_storing(old) else new)


def is_costly_step(node: Node) -> bool:
    return isinstance(node, Apply) and node.primitive.costly and not node.uniform
