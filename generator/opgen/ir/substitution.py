"""Rewrites an op's graph in the terms of its caller."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import assert_never

from opgen.core.dtypes import DType
from opgen.core.terms import Mapped, Promoted, Term, Variable, mapped, promoted
from opgen.ir import marks, nodes
from opgen.ir.nodes import Node, apply
from opgen.ir.walk import postorder
from opgen.ir.widening import widened


def substitute_term(term: Term, dtypes: Mapping[str, Term]) -> Term:
    match term:
        case DType():
            return term
        case Variable():
            return dtypes[term.name]
        case Mapped():
            return mapped(term.function, substitute_term(term.argument, dtypes))
        case Promoted():
            return promoted(*(substitute_term(member, dtypes) for member in term.members))
        case _:
            assert_never(term)


@dataclass(frozen=True)
class Substitution:
    """Replaces everything at once, so a name that both ops use is never mistaken."""

    dtypes: Mapping[str, Term]
    dims: Mapping[str, tuple[str, ...]]
    """One of the caller's dimensions for each of the callee's, and any number for `...`."""
    done: dict[Node, Node] = field(default_factory=dict)
    """The nodes rewritten so far. The caller enters those that stand for parameters."""
    site: int = 0
    """Differs for each call that the caller makes."""

    def __call__(self, root: Node) -> Node:
        for node in postorder([root], lambda each: () if each in self.done else each.children):
            if node not in self.done:
                self.done[node] = self._rebuild(node)
        return self.done[root]

    def dim(self, name: str) -> str:
        (only,) = self.dims[name]
        return only

    def shape(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dim for name in names for dim in self.dims[name])

    def _rebuild(self, node: Node) -> Node:
        new = self.done
        match node:
            case nodes.Size():
                return size_of(self.dims[node.dim])
            case nodes.Index():
                return row_major(self.dims[node.dim])
            case nodes.Cast():
                dtype = substitute_term(node.dtype, self.dtypes)
                return nodes.Cast(new[node.value], dtype, node.rounds)
            case nodes.Read():
                positions = tuple(new[position] for position in node.positions)
                fallback = new[node.fallback] if node.fallback else None
                along = self.shape(node.along)
                return nodes.Read(new[node.value], along, positions, fallback, node.checked)
            case nodes.Reduce():
                if over := self.shape(node.over):
                    return nodes.Reduce(node.fold, new[node.value], over)
                return widened(new[node.value], node.fold.result_term(DType.bool))
            case nodes.Scan():
                decay = new[node.decay] if node.decay else None
                return nodes.Scan(node.fold, new[node.value], self.dim(node.along), decay)
            case nodes.Scatter():
                value, position = new[node.value], new[node.position]
                over, into = self.shape(node.over), self.dim(node.into)
                return nodes.Scatter(node.fold, value, over, into, position, node.checked)
            case marks.Arriving():
                dtype = substitute_term(node.dtype, self.dtypes)
                return marks.Arriving(node.which, dtype, self.shape(node.shape))
            case marks.Inlined():
                return replace(
                    node.with_children([new[child] for child in node.children]),
                    site=(self.site, *node.site),
                    result_shapes=tuple(map(self.shape, node.result_shapes)),
                    argument_shapes=tuple(map(self.shape, node.argument_shapes)),
                )
        return node.with_children([new[child] for child in node.children])


def size_of(dims: Iterable[str]) -> Node:
    """How many elements the dimensions span together."""
    sizes: list[Node] = [nodes.Size(dim) for dim in dims]
    return reduce(lambda a, b: apply("multiply", a, b), sizes or [nodes.Const(1)])


def row_major(dims: Sequence[str]) -> Node:
    """The position in the dimensions, taken together."""
    if not dims:
        return nodes.Const(0)
    position: Node = nodes.Index(dims[0])
    for dim in dims[1:]:
        position = apply("add", apply("multiply", position, nodes.Size(dim)), nodes.Index(dim))
    return position
