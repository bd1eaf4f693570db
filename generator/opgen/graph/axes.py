"""Decides which axes of a graph's values are one dimension.

Two axes are joined only because an op lines them up, and never because their sizes are equal. Axes
that one op or one input tells apart stay apart: in `x + matrix_transpose(x)` the second operand
keeps its own dimensions, and is read at the positions of the first.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field


@dataclass(eq=False)
class Axis:
    """One axis whose size is not a literal 1. A disjoint-set forest joins it with others."""

    hint: str
    """A name for its dimension."""
    rank: int
    """Of joined axes, the one with the least gives the name."""
    owners: set[Hashable] = field(default_factory=set)
    """The inputs and the operations that have it as an axis of their own."""
    parent: "Axis | None" = None

    @property
    def root(self) -> "Axis":
        root = self
        while root.parent is not None:
            root = root.parent
        return root

    def join(self, other: "Axis") -> None:
        """Makes the two one dimension, unless some owner has both."""
        small, large = sorted((self.root, other.root), key=lambda axis: len(axis.owners))
        if small.owners.isdisjoint(large.owners):
            small.parent = large
            large.owners |= small.owners
            large.rank, large.hint = min((small.rank, small.hint), (large.rank, large.hint))


Axes = tuple[Axis | None, ...]
"""Those of a value, with None for each of size 1: the value is repeated along it for free."""
