"""Pushes reads down through arithmetic, until each is a load of something in memory."""

from collections.abc import Iterable, Mapping

from opgen.core.signature import BATCH, Signature
from opgen.core.terms import Term
from opgen.ir.nodes import Const, Index, Input, Node, Read, Size, apply
from opgen.ir.walk import postorder
from opgen.passes.affine import Affine, Block, as_affine, as_exact_quotient
from opgen.passes.cuts import Stage, is_costly_step
from opgen.passes.graph import Graph
from opgen.passes.simplify.facts import Facts

_ZEROS = (Const(False), Const(0), Const(0.0))
_CHEAP_STEPS = 8


class Load(Node):
    """An input or a stage at other positions than its own. Outside it, `fill`, or else anything.

    A position that is affine in the loop indices is no value: tiling works it into the strides.
    """

    source: Node
    gathered: tuple[str, ...]
    positions: tuple[Node, ...]
    terms: tuple[tuple[str, str | Block | None], ...]
    """A shifted dimension, and the index that adds to its position; None for the constant term."""
    coefficients: tuple[Node, ...]
    divided: tuple[str, ...]
    """The shifted dimensions whose positions are then divided. A remainder is outside."""
    divisors: tuple[Node, ...]
    fill: Node | None
    inside: bool
    """Whether the positions are proved to be in bounds."""

    @property
    def storage(self) -> Term:
        return self.type if self.fill else self.source.storage

    @property
    def moved(self) -> frozenset[str]:
        return frozenset({*self.gathered, *(dim for dim, _ in self.terms)})

    @property
    def integers(self) -> tuple[Node, ...]:
        """Those that tiling needs."""
        sizes = (index.size for _, index in self.terms if isinstance(index, Block))
        return (*self.coefficients, *self.divisors, *sizes)

    def _dims(self) -> frozenset[str]:
        indices = (at.dim if isinstance(at, Block) else at for _, at in self.terms if at)
        return (self.source.dims - self.moved).union(indices, *(p.dims for p in self.positions))

    def _type(self) -> Term:
        return self.source.type


def operands(node: Node) -> tuple[Node, ...]:
    """The children that are computed at the same point of the same loop as the node itself."""
    if isinstance(node, Load):
        # Masked lanes read as zero already.
        return (
            (*node.positions, node.fill)
            if node.fill and node.fill not in _ZEROS
            else node.positions
        )
    return () if isinstance(node, Stage) else node.children


def computed_with(roots: Iterable[Node]) -> list[Node]:
    """The roots and their operands, down to inputs, stages and uniform values."""
    return list(postorder(roots, lambda node: () if node.uniform else operands(node)))


def is_costly(node: Node) -> bool:
    """Whether computing it again costs more than loading it."""
    parts = [each for each in computed_with([node]) if not each.uniform]
    gathers = any(isinstance(each, Load) and each.gathered for each in parts)
    return gathers or len(parts) > _CHEAP_STEPS or any(map(is_costly_step, parts))


def push_reads_down(graph: Graph) -> Graph:
    return graph.rewritten(lambda _, node: _pushed(node) if isinstance(node, Read) else node)


def _pushed(read: Read) -> Node:
    """Its operands' own reads are already pushed down. One with a fallback is as far as it goes."""
    if read.fallback:
        return read
    positions = dict(zip(read.along, read.positions, strict=True))

    def moves(node: Node) -> bool:
        return not node.dims.isdisjoint(positions)

    def below(node: Node) -> tuple[Node, ...]:
        if not moves(node):
            return ()
        return node.positions if isinstance(node, Read) else operands(node)

    def placed(source: Node, own: Mapping[str, Node], fallback: Node | None, inside: bool) -> Node:
        at = {dim: each for dim, each in positions.items() if dim in source.dims} | dict(own)
        return Read(source, tuple(at), tuple(at.values()), fallback, False, inside and read.inside)

    done: dict[Node, Node] = {}
    for node in postorder([read.value], below):
        if not moves(node):
            done[node] = node
        elif isinstance(node, Index):
            done[node] = positions[node.dim]
        elif isinstance(node, Input | Stage):
            done[node] = placed(node, {}, None, True)
        elif isinstance(node, Read):
            own = {dim: done[each] for dim, each in zip(node.along, node.positions, strict=True)}
            done[node] = placed(node.value, own, node.fallback, node.inside)
        else:
            done[node] = node.with_children([done[child] for child in node.children])
    return done[read.value]


def make_loads(graph: Graph, signature: Signature) -> Graph:
    # A dimension that `axes` places may have several strides, so no one stride can be scaled.
    # Only reading it backwards is the same along each of them.
    several = signature.axis is not None and signature.axis.several
    tensors = (*signature.inputs, *signature.outputs) if several else ()
    irregular = {each.dims[-1] for each in tensors if each.dims[:-1] == (BATCH,)}

    # Vectors lie along a tensor's last dimension, and blocks would cut them short.
    shapes = (each.dims for each in (*signature.inputs, *signature.outputs))
    whole = {BATCH, *irregular, *(dims[-1] for dims in shapes if len(dims) > 1)}
    facts, blocks = Facts(graph.steps, graph.tensor_dims), dict[str, Block]()

    def admits(block: Block) -> bool:
        """Tiling makes two axes of a dimension, so its blocks have one size."""
        fits = block.dim not in whole and facts.divides(block.size, block.dim)
        return fits and blocks.setdefault(block.dim, block) == block

    def load(read: Read) -> Load:
        gathered: dict[str, Node] = {}
        divisors: dict[str, Node] = {}
        terms: dict[tuple[str, str | Block | None], Node] = {}
        for dim, position in zip(read.along, read.positions, strict=True):
            dividend, divisor = as_exact_quotient(position) or (position, None)
            if divisor and (dim in irregular or facts.range(divisor).low <= 0):
                dividend, divisor = position, None
            affine = as_affine(dividend, admits)
            if not affine or (dim in irregular and affine != _mirror(dim)):
                gathered[dim] = position
            else:
                terms |= {(dim, by): each for by, each in affine.items()}
                divisors |= {dim: divisor} if divisor else {}
        places = tuple(gathered), tuple(gathered.values()), tuple(terms), tuple(terms.values())
        divided = tuple(divisors), tuple(divisors.values())
        return Load(read.value, *places, *divided, read.fallback, read.inside)

    return graph.rewritten(lambda _, node: load(node) if isinstance(node, Read) else node)


def _mirror(dim: str) -> Affine | None:
    return as_affine(apply("subtract", apply("subtract", Size(dim), 1), Index(dim)))
