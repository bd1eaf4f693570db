"""The plain meaning of every node, in NumPy, with no regard to schedules or kernels."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from opgen.core import arithmetic
from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, limits
from opgen.core.errors import ShapeError
from opgen.core.signature import Number, Tensor
from opgen.core.terms import Term, resolve
from opgen.ir.named import Named, Space, ordered, recur, scatter
from opgen.ir.nodes import (
    Apply,
    Attribute,
    Cast,
    Chosen,
    Const,
    Fold,
    Index,
    Input,
    Node,
    Read,
    Reduce,
    Scan,
    Scatter,
    Size,
)
from opgen.ir.op import Op
from opgen.ir.walk import postorder

UFUNCS: Mapping[Fold, np.ufunc] = {
    Fold.SUM: np.add,
    Fold.PROD: np.multiply,
    Fold.MAX: np.maximum,
    Fold.MIN: np.minimum,
}


def evaluate(
    op: Op,
    sizes: Mapping[str, int],
    inputs: Mapping[str, Array],
    attributes: Mapping[str, Any],
    dtypes: Mapping[str, DType],
    work: DType,
) -> dict[str, Array]:
    """The op's outputs, rounded to their dtypes. The arguments are `Interpreter`'s."""
    interpreter = Interpreter(sizes, inputs, attributes, dtypes, work)
    return {y.name: interpreter.stored(op.outputs[y.name], y) for y in op.signature.outputs}


class Interpreter:
    """Evaluates nodes for one call, and keeps their values.

    Inputs and outputs have one axis for each declared dimension, `...` included. `sizes` and
    `attributes` already hold what the op's steps derive, and `work` is the working precision.
    """

    def __init__(
        self,
        sizes: Mapping[str, int],
        inputs: Mapping[str, Array],
        attributes: Mapping[str, Any],
        dtypes: Mapping[str, DType],
        work: DType,
    ) -> None:
        self.space = Space(sizes)
        self.inputs, self.attributes, self.dtypes, self.work = inputs, attributes, dtypes, work
        self.values: dict[Node, Named] = {}
        # Per element, 0 or the number in `_outside`, from 1, of a dimension that was overstepped.
        self._faults: dict[Node, Named] = {}
        self._outside: list[str] = []

    def value(self, root: Node) -> Named:
        def pending(node: Node) -> Iterable[Node]:
            return (child for child in node.children if child not in self.values)

        if root not in self.values:
            with np.errstate(all="ignore"):
                for node in postorder([root], pending):
                    self._visit(node)
        return self.values[root]

    def output(self, node: Node, tensor: Tensor) -> Array:
        """The unrounded value of an output. Raises the IndexError that reaches it, if one does."""
        value = self.space.spread(self.value(node), tensor.dims)
        if fault := self.space.spread(self._fault(node), tensor.dims).max(initial=0):
            dim = self._outside[fault - 1]
            raise IndexError(f"a position is outside {dim}, of size {self.space.sizes[dim]}")
        return value

    def stored(self, node: Node, tensor: Tensor) -> Array:
        return self.rounded(self.output(node, tensor), tensor)

    def rounded(self, value: Array, tensor: Tensor) -> Array:
        dtype = self.dtype(tensor.dtype)
        with np.errstate(all="ignore"):
            return arithmetic.cast(value, dtype, self.work).astype(dtype.numpy)

    def dtype(self, term: Term) -> DType:
        return resolve(term, self.dtypes, self.work)

    def precision(self, node: Node) -> DType:
        return DType.f64 if node.uniform else self.work

    def pointwise(self, node: Apply | Cast, arguments: list[Array]) -> Array:
        """What the node makes of these arguments."""
        work = self.precision(node)
        if isinstance(node, Apply):
            types = [self.dtype(child.type) for child in node.children]
            return node.primitive.evaluate(arguments, types, work)
        dtype = self.dtype(node.dtype)
        wraps = dtype.numpy.kind in "iu" and arguments[0].dtype.kind == "i"
        return arithmetic.cast(arguments[0], dtype, work) if node.rounds or wraps else arguments[0]

    def operand(self, node: Node, child: Node) -> Array:
        """A child's value, over its parent's dimensions."""
        return self.space.spread(self.values[child], ordered(node.dims))

    def gather(self, node: Read, source: Named) -> Array:
        """`source`, which stands for the node's value, at the node's positions."""
        at = {dim: self.values[p] for dim, p in zip(node.along, node.positions, strict=True)}
        return self.space.gather(source, at, ordered(node.dims))

    def outside(self, node: Read) -> dict[str, Array]:
        """For each dimension that the node reads along, where its position is outside it."""
        positions = (self.operand(node, position) for position in node.positions)
        return {
            dim: (position < 0) | (position >= self.space.sizes[dim])
            for dim, position in zip(node.along, positions, strict=True)
        }

    def lines(self, node: Reduce | Scan | Scatter, source: Named) -> Array:
        """`source`, with all that one result of the node folds along the last axis."""
        over = (node.along,) if isinstance(node, Scan) else node.over
        return self.space.lines(source, _kept(node), over)

    def from_lines(self, node: Scan | Scatter, lines: Array) -> Array:
        """Lines along the dimension that the node scans or fills, in the order of its own axes."""
        last = node.along if isinstance(node, Scan) else node.into
        return self.space.spread(Named((*_kept(node), last), lines), ordered(node.dims))

    def scatter(self, node: Scatter, fold: np.ufunc, identity: Number, source: Named) -> Array:
        values, positions = self.lines(node, source), self.lines(node, self.values[node.position])
        size = self.space.sizes[node.into]
        return self.from_lines(node, scatter(fold, identity, values, positions, size))

    def _visit(self, node: Node) -> None:
        dims = ordered(node.dims)
        held = resolve(node.type, self.dtypes, self.precision(node)).numpy
        self.values[node] = Named(dims, np.asarray(self._compute(node)).astype(held, copy=False))
        checked = isinstance(node, Read | Scatter) and node.checked
        if checked or any(child in self._faults for child in node.children):
            faults = np.broadcast_to(self._flow(node), self.space.shape(dims))
            if faults.any():
                self._faults[node] = Named(dims, faults)

    def _compute(self, node: Node) -> Array | Number:
        match node:
            case Const():
                return node.value
            case Size():
                return self.space.sizes[node.dim]
            case Attribute():
                given = self.attributes[node.name]
                return np.asarray(given if node.element is None else given[node.element])
            case Chosen():
                return bool(self.attributes[node.name] == node.choice)
            case Input():
                array = np.broadcast_to(self.inputs[node.name], self.space.shape(node.shape))
                return self.space.spread(Named(node.shape, array), ordered(node.dims))
            case Index():
                return self.space.index(node.dim).array
            case Apply() | Cast():
                return self.pointwise(node, [self.operand(node, c) for c in node.children])
            case Read():
                fallback = self.operand(node, node.fallback) if node.fallback else False
                outside = reduce(np.logical_or, self.outside(node).values())
                return np.where(outside, fallback, self.gather(node, self.values[node.value]))
            case Reduce():
                return self._reduce(node)
            case Scan():
                return self.from_lines(node, self._scan(node))
            case Scatter():
                source = self._widened(node.value, node)
                return self.scatter(node, UFUNCS[node.fold], self._identity(node), source)
        raise TypeError(f"{node!r} has no meaning")

    def _widened(self, child: Node, like: Node) -> Named:
        value = self.values[child]
        return Named(value.dims, value.array.astype(self.dtype(like.type).numpy, copy=False))

    def _identity(self, node: Reduce | Scatter) -> Number:
        least, greatest = limits(self.dtype(node.value.storage))
        return {Fold.SUM: 0, Fold.PROD: 1, Fold.MAX: least, Fold.MIN: greatest}[node.fold]

    def _reduce(self, node: Reduce) -> Array:
        if node.fold in UFUNCS:
            lines = self.lines(node, self._widened(node.value, node))
            return np.asarray(UFUNCS[node.fold].reduce(lines, -1, initial=self._identity(node)))
        lines = self.lines(node, self._widened(node.value, node.value))
        if lines.shape[-1] == 0:
            raise ShapeError(f"{node.fold} along {', '.join(node.over)}, which is empty")
        return np.asarray(lines.argmax(-1) if node.fold is Fold.ARGMAX else lines.argmin(-1))

    def _scan(self, node: Scan) -> Array:
        lines = self.lines(node, self._widened(node.value, node))
        if node.decay:
            return recur(self.lines(node, self._widened(node.decay, node)), lines)
        return UFUNCS[node.fold].accumulate(lines, -1)

    def _fault(self, node: Node) -> Named:
        return self._faults.get(node, Named((), np.zeros((), np.int64)))

    def _new_fault(self, dim: str, outside: Array) -> Array:
        self._outside.append(dim)
        return np.where(outside, len(self._outside), 0)

    def _flow(self, node: Node) -> Array:
        """A fault goes where the value that it spoils goes."""

        def of(child: Node) -> Array:
            return self.space.spread(self._fault(child), ordered(node.dims))

        match node:
            case Apply() if node.primitive.conditions:
                condition, chosen, other = node.children
                taken = np.where(self.operand(node, condition), of(chosen), of(other))
                return _worst([of(condition), taken])
            case Read():
                outside = self.outside(node)
                instead = [of(node.fallback)] if node.fallback else []
                if node.checked and not node.fallback:
                    instead = [self._new_fault(dim, where) for dim, where in outside.items()]
                read = self.gather(node, self._fault(node.value))
                read = np.where(reduce(np.logical_or, outside.values()), _worst(instead), read)
                return _worst([read, *map(of, node.positions)])
            case Reduce():
                return np.asarray(self.lines(node, self._fault(node.value)).max(-1, initial=0))
            case Scan():
                lines = _worst(self.lines(node, self._fault(child)) for child in node.children)
                return self.from_lines(node, np.maximum.accumulate(lines, -1))
            case Scatter():
                return self._flow_scatter(node)
        return _worst(map(of, node.children))

    def _flow_scatter(self, node: Scatter) -> Array:
        """A bad position has no place of its own, so it spoils the whole line that it aims at."""
        stray = self.lines(node, self._fault(node.position))
        if node.checked:
            positions = self.lines(node, self.values[node.position])
            outside = (positions < 0) | (positions >= self.space.sizes[node.into])
            stray = _worst([stray, self._new_fault(node.into, outside)])
        spoiled = self.from_lines(node, stray.max(-1, initial=0, keepdims=True))
        return _worst([spoiled, self.scatter(node, np.maximum, 0, self._fault(node.value))])


def _kept(node: Reduce | Scan | Scatter) -> tuple[str, ...]:
    if isinstance(node, Reduce):
        return ordered(node.dims)
    return ordered(node.dims - {node.along if isinstance(node, Scan) else node.into})


def _worst(faults: Iterable[Array]) -> Array:
    greater: Callable[[Array, Array], Array] = np.maximum
    return reduce(greater, faults, np.zeros((), np.int64))
