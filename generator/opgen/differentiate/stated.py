"""What an inlined call sends to the arguments whose gradients its op states."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce

from opgen.core.dtypes import DType, Kind
from opgen.core.terms import kinds
from opgen.differentiate.cotangent import ZERO, Cotangent, Factor, Message
from opgen.ir.marks import Arriving, Inlined, Result, Withheld, unmarked
from opgen.ir.nodes import Apply, Cast, Const, Fold, Node, Reduce, apply
from opgen.ir.walk import crossed, postorder, rewrite
from opgen.ir.widening import widened

Mask = Node | None
"""A bool value, or None for everywhere."""

_NOWHERE = Cotangent.of(ZERO, Const(False))
_KEEP_ZERO = ("negative", "conj", "real", "imag", "divide")
"""Primitives that give 0 for a first operand of 0."""


class StatedGradients:
    """`order` has the graph's nodes in postorder, and `active` those that can take a gradient."""

    def __init__(self, roots: Sequence[Node], order: Sequence[Node], active: Collection[Node]):
        self._plain = unmarked(roots)
        self._chosen: dict[Node, Mask] = dict.fromkeys(roots)
        """Where no `where` rules a value out. A cotangent is also dead where it is merely 0."""
        for node in reversed(order):
            if node in self._chosen and node in active:
                for child, mask in self._chosen_below(node, self._chosen[node]):
                    self._chosen[child] = _either([mask, self._chosen.get(child, mask)])

    def through(self, call: Inlined, cotangents: Mapping[Node, Cotangent]) -> Iterator[Message]:
        """`cotangents` is complete for each of the call's results."""
        results = [Result(call, which) for which in range(len(call.results))]
        if not any(result in cotangents for result in results):
            return
        arriving = [cotangents.get(result, _NOWHERE) for result in results]
        for at, argument in enumerate(call.arguments):
            value, live = _filled(self._plain[call.gradients[at]], arriving)
            g = Cotangent((Factor(widened(value, DType.f32)),), live)
            if (chosen := self._chosen_argument(call, at, self._chosen[call])) is not None:
                g = g.where(chosen)
            yield argument, g, frozenset(call.argument_shapes[at])

    def _chosen_below(self, node: Node, mask: Mask) -> Iterator[tuple[Node, Mask]]:
        match node:
            case Apply() if node.primitive.conditions:
                condition, chosen, other = node.arguments
                for child, holds in ((chosen, condition), (other, apply("invert", condition))):
                    yield child, _within(_both(mask, holds), child.dims)
            case Inlined():
                for at, argument in enumerate(node.arguments):
                    yield argument, _within(self._chosen_argument(node, at, mask), argument.dims)
            case Result():
                yield node.value, _within(mask, node.value.dims)
                yield node.call, mask
            case Withheld():
                pass
            case Apply() if node.primitive.name == "detach":
                pass
            case _:
                for child in node.children:
                    yield child, _within(mask, child.dims.difference(crossed(node)))

    def _chosen_argument(self, call: Inlined, at: int, results: Mask) -> Mask:
        """An element counts if any result does that its stated gradient can draw on."""
        drawing: set[Node] = set()
        for node in postorder([self._plain[call.gradients[at]]]):
            if isinstance(node, Arriving) or not drawing.isdisjoint(node.children):
                drawing.add(node)
        return _within(results, set(call.argument_shapes[at]).difference(*map(crossed, drawing)))


def _filled(gradient: Node, arriving: Sequence[Cotangent]) -> tuple[Node, Mask]:
    """The gradient of what arrives, and where it can be other than 0.

    As in a derived gradient, a product with a dead cotangent is 0, whatever its other factor is.
    """
    lives: dict[Node, Node] = {}

    def fill(old: Node, new: Node) -> Node:
        if isinstance(old, Arriving):
            g = arriving[old.which]
            if g.live is not None:
                lives[old] = g.live
            return widened(g.value, old.dtype)
        if (live := _live(old, lives)) is None:
            return new
        lives[old] = live
        is_product = isinstance(old, Apply) and old.primitive.name in ("multiply", "divide")
        return apply("where", live, new, ZERO) if is_product else new

    return rewrite([gradient], fill)[gradient], lives.get(gradient)


def _live(node: Node, lives: Mapping[Node, Node]) -> Mask:
    known = [lives.get(child) for child in node.children]
    name = node.primitive.name if isinstance(node, Apply) else None
    if name == "multiply":
        return _both(*known)
    if name in ("add", "subtract"):
        return _either(known)
    if name in _KEEP_ZERO or (isinstance(node, Cast) and min(kinds(node.type)) >= Kind.REAL):
        return known[0]
    if isinstance(node, Reduce) and node.fold is Fold.SUM:
        return _within(known[0], node.dims)
    return None


def _both(a: Mask, b: Mask) -> Mask:
    return apply("bitwise_and", a, b) if a and b and a is not b else a or b


def _either(masks: Iterable[Mask]) -> Mask:
    distinct = dict.fromkeys(masks)
    nodes = [mask for mask in distinct if mask is not None]
    return None if None in distinct else reduce(partial(apply, "bitwise_or"), nodes)


def _within(mask: Mask, dims: Iterable[str]) -> Mask:
    """Whether it holds anywhere along the other dimensions."""
    if mask is None or not (others := mask.dims.difference(dims)):
        return mask
    return Reduce(Fold.MAX, mask, tuple(sorted(others)))
