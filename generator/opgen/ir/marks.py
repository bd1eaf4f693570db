"""The nodes that keep an inlined op's stated gradients. Only the reverse pass gives them meaning.

An `Op` takes them out of its outputs as it is made, so nothing on the way to a kernel meets one.
"""

from collections.abc import Iterable
from dataclasses import replace

from opgen.core.dtypes import DType
from opgen.core.terms import Term
from opgen.ir.nodes import Node, Read
from opgen.ir.walk import rewrite

Dims = tuple[str, ...]


class _Alias(Node):
    """Stands for another node's value."""

    @property
    def value(self) -> Node:
        raise NotImplementedError

    @property
    def storage(self) -> Term:
        return self.value.storage

    def _type(self) -> Term:
        return self.value.type


class Withheld(_Alias):
    """An argument, as the op's outputs use it. Its gradient is stated, so none is derived."""

    argument: Node

    @property
    def value(self) -> Node:
        return self.argument


class Arriving(Node):
    """In the stated gradients of a call, what arrives at one of its results."""

    which: int
    dtype: Term
    shape: Dims

    def _dims(self) -> frozenset[str]:
        return frozenset(self.shape)

    def _type(self) -> Term:
        return self.dtype


class Inlined(Node):
    """One call. Shapes are those that the op declares, in the dimensions of its caller."""

    site: tuple[int, ...]
    """Tells equal calls apart, at each level of inlining: a stated gradient need not be linear."""
    results: tuple[Node, ...]
    result_shapes: tuple[Dims, ...]
    arguments: tuple[Node, ...]
    """Those with a stated gradient."""
    argument_shapes: tuple[Dims, ...]
    gradients: tuple[Node, ...]

    def _type(self) -> Term:
        return DType.f32


class Result(_Alias):
    """It has each dimension that the op declares, since what arrives may differ along any."""

    call: Inlined
    which: int

    @property
    def value(self) -> Node:
        return self.call.results[self.which]

    def _dims(self) -> frozenset[str]:
        return frozenset(self.call.result_shapes[self.which])


MARKS = (Withheld, Arriving, Inlined, Result)


def unmarked(roots: Iterable[Node]) -> dict[Node, Node]:
    """Maps each node to what it would be if no inlined op stated a gradient."""

    def rule(old: Node, new: Node) -> Node:
        if isinstance(new, _Alias):
            return new.value
        # A proof of bounds may rest on any dimension of the read not being empty.
        if isinstance(new, Read) and new.inside and new.dims != old.dims:
            return replace(new, inside=False)
        return new

    return rewrite(roots, rule)
