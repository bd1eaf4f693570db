"""The reverse of reductions, scans and scatters."""

from collections.abc import Iterator

from opgen.differentiate.cotangent import ONE, ZERO, Cotangent
from opgen.differentiate.slopes import conjugate
from opgen.ir.nodes import Const, Fold, Index, Node, Read, Reduce, Scan, Scatter, Size, apply

Sent = Iterator[tuple[Node, Cotangent]]


def through_reduction(node: Reduce, g: Cotangent) -> Sent:
    x = node.value
    if node.fold is Fold.SUM:
        yield x, g
    elif node.fold is Fold.PROD:
        yield x, g.times(conjugate(_product_of_others(node)))
    else:
        chosen = _is_chosen(x, node)
        ties = Reduce(Fold.SUM, apply("where", chosen, ONE, ZERO), node.over)
        yield x, g.times(ties, divides=True).where(chosen)


def through_scatter(node: Scatter, g: Cotangent) -> Sent:
    def at_position(value: Node, outside: Node | None) -> Node:
        return Read(value, (node.into,), (node.position,), outside, checked=outside is None)

    # Unless a position outside is an error, the value that has it is not used.
    live = None if node.checked and g.live is None else at_position(g.live or _TRUE, _FALSE)
    sent = Cotangent.of(at_position(g.value, None if live is None else ZERO), live)
    if node.fold is not Fold.SUM:
        chosen = _is_chosen(node.value, at_position(node, ZERO))
        ones = apply("where", chosen, ONE, ZERO)
        ties = Scatter(Fold.SUM, ones, node.over, node.into, node.position, checked=False)
        sent = sent.times(at_position(ties, ONE), divides=True).where(chosen)
    yield node.value, sent


def through_scan(node: Scan, g: Cotangent) -> Sent:
    """Each scan is `h = slope * h + rest` to first order, whose reverse is such a scan too."""
    x, dim = node.value, node.along
    if node.fold is Fold.SUM:
        back = _backwards(g, node.decay and conjugate(node.decay), dim)
        yield x, back
        if node.decay:
            later = apply("greater", Index(dim), 0)
            yield node.decay, back.times(conjugate(_shifted(node, dim, -1, ZERO))).where(later)
    elif node.fold is Fold.PROD:
        yield x, _backwards(g, conjugate(x), dim).times(conjugate(_shifted(node, dim, -1, ONE)))
    else:
        # As in torch, the latest of equal elements is the one that is chosen.
        chosen = _is_chosen(x, node)
        yield x, _backwards(g, apply("where", chosen, ZERO, ONE), dim).where(chosen)


_TRUE, _FALSE = Const(True), Const(False)


def _is_chosen(x: Node, extreme: Node) -> Node:
    return apply("bitwise_or", apply("equal", x, extreme), apply("isnan", x))


def _product_of_others(node: Reduce) -> Node:
    """Without dividing by a zero."""
    is_zero = apply("equal", node.value, 0)
    nonzero = apply("where", is_zero, ONE, node.value)
    others = apply("subtract", Reduce(Fold.SUM, is_zero, node.over), is_zero)
    quotient = apply("divide", Reduce(Fold.PROD, nonzero, node.over), nonzero)
    return apply("where", apply("equal", others, 0), quotient, ZERO)


def _backwards(g: Cotangent, slope: Node | None, dim: str) -> Cotangent:
    live = g.live and _flipped(Scan(Fold.MAX, _flipped(g.live, dim), dim), dim)
    if slope is not None:
        slope = slope if live is None else apply("where", live, slope, ZERO)
        slope = _flipped(_shifted(slope, dim, 1, ZERO), dim)
    return Cotangent.of(_flipped(Scan(Fold.SUM, _flipped(g.value, dim), dim, slope), dim), live)


def _flipped(value: Node, dim: str) -> Node:
    mirror = apply("subtract", apply("subtract", Size(dim), 1), Index(dim))
    return Read(value, (dim,), (mirror,), checked=False, inside=True)


def _shifted(value: Node, dim: str, by: int, outside: Node) -> Node:
    return Read(value, (dim,), (apply("add", Index(dim), by),), outside, checked=False)
