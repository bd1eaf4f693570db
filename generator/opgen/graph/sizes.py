"""Names a graph's dimensions, and collects what the host must work out and check about them."""

from collections.abc import Iterable, Mapping

from opgen.graph.axes import Axis
from opgen.graph.placement import Span
from opgen.ir.nodes import Const, Node, Read, Size, apply
from opgen.ir.op import Define, Require, Step
from opgen.ir.substitution import row_major, size_of
from opgen.schedule.names import Namer


class Sizes:
    """For use once no more axes will be joined."""

    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._names: dict[Axis, str] = {}
        self._known: dict[str, Node | None] = {}
        """What each dimension that has a size by now was defined as; None if an input gives it."""
        self._steps: dict[object, Step] = {}

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._steps.values())

    def dim(self, axis: Axis) -> str:
        if (root := axis.root) not in self._names:
            self._names[root] = self._namer.claim(root.hint)
        return self._names[root]

    def dims(self, span: Iterable[Axis]) -> tuple[str, ...]:
        return tuple(map(self.dim, span))

    def count(self, span: Span) -> Node:
        return size_of(self.dims(span))

    def given(self, dim: str, size: int | None) -> None:
        """Notes that an input has the dimension, perhaps with a size that it must have."""
        self._known.setdefault(dim, None)
        if size is not None:
            step = Define(dim, Const(size))
            self._steps[step] = step

    def define(self, dim: str, size: Node, message: str) -> None:
        """Gives the dimension its size or, if it has one already, checks that they agree."""
        if dim not in self._known:
            self._known[dim] = size
            self._steps[dim] = Define(dim, size)
        elif size not in (Size(dim), self._known[dim]):
            self.require(Require(apply("equal", Size(dim), size), message))

    def require(self, step: Require) -> None:
        self._steps.setdefault(step.condition, step)

    def positions(self, span: Span, flat: Node) -> dict[Axis, Node]:
        """The position along each axis of the span, from that in all of them together."""
        found = {}
        for axis in reversed(span[1:]):
            size = Size(self.dim(axis))
            found[axis], flat = apply("remainder", flat, size), apply("floor_divide", flat, size)
        return found | dict.fromkeys(span[:1], flat)

    def flat(self, span: Span) -> Node:
        return row_major(self.dims(span))

    def moved(self, node: Node, positions: Mapping[Axis, Node]) -> Node:
        """The node at these positions, which the steps keep in bounds."""
        at = {
            dim: position
            for axis, position in positions.items()
            if (dim := self.dim(axis)) in node.dims and position is not self.flat((axis,))
        }
        return Read(node, tuple(at), tuple(at.values()), checked=False, inside=True) if at else node
