"""Lines up the axes of an operation's tensors with the dimensions of its op."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from opgen.core.signature import BATCH
from opgen.graph.axes import Axes, Axis
from opgen.graph.definitions import definition
from opgen.graph.statements import Operation
from opgen.graph.values import Value
from opgen.ir.nodes import Fold, Read, Reduce, Scan, Scatter
from opgen.ir.op import Define, Op
from opgen.ir.walk import postorder

Span = tuple[Axis, ...]
"""Axes taken together, in row-major order. None at all have one position."""


@dataclass(frozen=True)
class Dimension:
    """One of the op's dimensions."""

    axes: Axes
    """One for each axis that the call gives it."""
    line: Axis | None
    """One axis that stands in for them, where the op needs exactly one and they are not."""

    @property
    def spread(self) -> Span:
        return tuple(axis for axis in self.axes if axis)

    @property
    def inner(self) -> Span:
        """What the op's own nodes have in the dimension's place."""
        return (self.line,) if self.line else self.spread


class Placement:
    """Joins the operands' axes to the operation's as it is made."""

    def __init__(
        self, operation: Operation, known: Mapping[Value, Axes], new: Callable[[str, object], Axis]
    ) -> None:
        """`new` makes an axis, given a hint and an owner."""
        self.operation, self.call = operation, operation.bind()
        self.op = definition(operation.operator)
        self.dims: dict[str, Dimension] = {}
        for dim, sizes in self.call.sizes.items():
            hint = f"{operation.results[0].name}_{'axis' if dim == BATCH else dim}"
            axes = tuple(None if size == 1 else new(hint, operation) for size in sizes)
            count = len(axes) - axes.count(None)
            lined = dim != BATCH and (not count or (count > 1 and self._needs_line(dim)))
            self.dims[dim] = Dimension(axes, new(hint, operation) if lined else None)

        self.operands = {
            x.name: list(self._lined_up(x.name, known[value]))
            for x in self.op.signature.inputs
            if isinstance(value := operation.arguments[x.name], Value)
        }
        """For each axis of each operand, the operation's axes that it runs along."""
        # The largest operand goes first, so that it is a smaller one that moves, if any must.
        for pairs in sorted(self.operands.values(), key=len, reverse=True):
            for axis, span in pairs:
                if len(span) == 1:
                    axis.join(span[0])

    def output_axes(self, name: str, rank: int) -> Axes:
        axes: list[Axis | None] = [None] * rank
        for dim, places in self.call.places(name).items():
            dimension = self.dims[dim]
            flat = dimension.inner[:1] if dimension.spread else (None,)
            own = dimension.axes if len(places) == len(dimension.axes) else flat
            for place, axis in zip(places, own, strict=True):
                axes[place] = axis
        return tuple(axes)

    def _lined_up(self, name: str, axes: Axes) -> Iterator[tuple[Axis, Span]]:
        for dim, places in self.call.places(name).items():
            dimension = self.dims[dim]
            flat = dim != BATCH and len(places) != len(dimension.axes)
            spans = [dimension.spread] if flat else [(a,) if a else () for a in dimension.axes]
            for place, span in zip(reversed(places), reversed(spans), strict=False):
                if place >= 0 and (axis := axes[place]):
                    yield axis, span

    def _needs_line(self, dim: str) -> bool:
        outputs = (self.call.places(y.name).get(dim) for y in self.op.signature.outputs)
        return dim in _walked(self.op) or any(each and len(each) == 1 for each in outputs)


def _walked(op: Op) -> set[str]:
    """The dimensions whose positions matter to the op. A plain fold takes any number as one."""
    dims = {step.dim for step in op.steps if isinstance(step, Define)}
    for node in postorder(op.outputs.values()):
        match node:
            case Read(along=along) | Reduce(fold=Fold.ARGMAX | Fold.ARGMIN, over=along):
                dims.update(along)
            case Scan(along=dim) | Scatter(into=dim):
                dims.add(dim)
    return dims
