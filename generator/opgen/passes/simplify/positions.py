"""Reads, scatters and reductions.

The checker's solver settles most bounds first. These rules settle the rest that ranges can: bit
arithmetic on two variables, and positions that only other rules have made plain.
"""

from collections.abc import Callable
from dataclasses import replace

from opgen.ir.nodes import Const, Fold, Index, Node, Read, Reduce, Scatter, Size, apply
from opgen.passes.simplify.facts import Facts
from opgen.passes.simplify.rules import rule


def _placed(read: Read) -> list[tuple[str, Node]]:
    return list(zip(read.along, read.positions, strict=True))


def _without(read: Read, idle: Callable[[str, Node], bool]) -> Node:
    kept = {dim: position for dim, position in _placed(read) if not idle(dim, position)}
    return replace(read, along=tuple(kept), positions=tuple(kept.values())) if kept else read.value


@rule(before="x[N = index(N)]", after="x")
def read_in_place(node: Node, _: Facts) -> Node | None:
    """A read at a dimension's own index moves nothing."""
    return _without(node, lambda dim, at: at is Index(dim)) if isinstance(node, Read) else None


@rule(before="x[C = u % 4]", after="x", discards=True)
def read_repeated(node: Node, facts: Facts) -> Node | None:
    """A value that lacks a dimension is the same at each position inside it."""
    if not isinstance(node, Read):
        return None
    lacked = set(node.along) - node.value.dims
    return _without(node, lambda dim, at: dim in lacked and facts.below(at, Size(dim)))


@rule(before="w[C = i & 3 ^ j & 3, else 0]", after="w[C = i & 3 ^ j & 3]")
def drop_settled_bounds(node: Node, facts: Facts) -> Node | None:
    """A read that is always inside needs no `else`, no check and no mask."""
    if isinstance(node, Read) and all(facts.below(at, Size(dim)) for dim, at in _placed(node)):
        return replace(node, fallback=None, checked=False, inside=True)
    return None


@rule(before="x[N = index(N) + N, else y]", after="y", discards=True)
def read_outside(node: Node, facts: Facts) -> Node | None:
    """A read that is never inside is its `else`."""
    if isinstance(node, Read) and node.fallback:
        for dim, at in _placed(node):
            if facts.ordered(at, Const(-1)) or facts.ordered(Size(dim), at):
                return node.fallback
    return None


@rule(
    before="scatter_add(x, N, C = i & 3 ^ j & 3)",
    after="scatter_add(x, N, C = i & 3 ^ j & 3, else skip)",
)
def drop_scatter_check(node: Node, facts: Facts) -> Node | None:
    """A scatter that is always inside has no IndexError to look for."""
    if isinstance(node, Scatter) and facts.below(node.position, Size(node.into)):
        return replace(node, checked=False)
    return None


@rule(before="max(z, U) * sum(z, U)", after="z[U = 0] * (z[U = 0] + 0)")
def reduce_one_element(node: Node, facts: Facts) -> Node | None:
    """A dimension of size 1 needs no loop. A sum keeps its `+ 0`, which makes -0.0 into 0.0."""
    if not isinstance(node, Reduce) or node.fold in (Fold.ARGMAX, Fold.ARGMIN):
        return None
    if any(facts.range(Size(dim)) != (1, 1) for dim in node.over):
        return None
    only = Read(node.value, node.over, (Const(0),) * len(node.over), checked=False)
    if node.fold is Fold.SUM:
        return apply("add", only, 0)
    return apply("multiply", only, 1) if node.fold is Fold.PROD else only
