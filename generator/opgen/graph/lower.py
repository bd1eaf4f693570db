"""Turns a graph into one checked op, such as a spec would give."""

from collections.abc import Sequence
from itertools import count

from opgen.core.dtypes import DType
from opgen.core.signature import BATCH, Numeric, Shape, Signature, Tensor
from opgen.graph.axes import Axes, Axis
from opgen.graph.inlining import inline
from opgen.graph.placement import Placement
from opgen.graph.reals import Real
from opgen.graph.sizes import Sizes
from opgen.graph.statements import Constant, Statement
from opgen.graph.values import Value
from opgen.ir.nodes import Cast, Const, Input, Node, apply
from opgen.ir.op import Op
from opgen.runtime.tensor_type import Size
from opgen.schedule.names import Namer


def lower(
    name: str,
    parameters: Sequence[Value | Real],
    statements: Sequence[Statement],
    outputs: Sequence[Value],
    *,
    any_size: bool = False,
) -> Op:
    """With `any_size`, the op takes inputs of other sizes too, as long as the 1s are the same."""
    lowering = _Lowering(parameters, statements)
    declared = tuple(
        lowering.declare(each, any_size)
        if isinstance(each, Value)
        else Numeric(repr(each), DType.f32)
        for each in parameters
    )
    for statement in statements:
        lowering.expand(statement)
    returned = tuple(map(lowering.output, outputs))
    return Op(
        Signature(name, (), declared, returned, lowering.work),
        lowering.sizes.steps,
        {y.name: lowering.nodes[value] for y, value in zip(returned, outputs, strict=True)},
        lowering.names,
    )


class _Lowering:
    """Joins all the axes as it is made, since only then do dimensions have names."""

    def __init__(self, parameters: Sequence[Value | Real], statements: Sequence[Statement]) -> None:
        self._ranks = count(1)
        self._axes: dict[Value, Axes] = {}
        self._placements: dict[Statement, Placement] = {}
        for value in (each for each in parameters if isinstance(each, Value)):
            self._axes[value] = self._own_axes(value)
        for statement in statements:
            if isinstance(statement, Constant):
                self._axes[statement.results[0]] = self._own_axes(statement.results[0])
                continue
            placement = self._placements[statement] = Placement(statement, self._axes, self._new)
            for y, value in zip(placement.op.signature.outputs, statement.results, strict=True):
                self._axes[value] = placement.output_axes(y.name, value.ndim)

        single = any(each.call.work is DType.f32 for each in self._placements.values())
        self.work = DType.f32 if single else DType.f64
        self._namer = Namer(e.name if isinstance(e, Value) else repr(e) for e in parameters)
        self.sizes = Sizes(self._namer)
        self.nodes: dict[Value, Node] = {}
        self.names: dict[Node, str] = {}
        self._symbols: dict[Size, Axis] = {}
        """An axis that has each symbolic size."""

    def declare(self, value: Value, any_size: bool) -> Tensor:
        sizes, axes = self.sizes, self._with_ones(value)
        for axis, size in zip(axes, value.shape, strict=True):
            fixed = isinstance(size, int) and (size == 1 or not any_size)
            sizes.given(sizes.dim(axis), int(size) if fixed else None)
            if isinstance(size, str):
                first = self._symbols.setdefault(size, axis)
                message = f"{size} must be one size wherever it stands"
                sizes.define(sizes.dim(axis), sizes.count((first,)), message)
        dims = sizes.dims(axes)
        ones = {axis: Const(0) for axis in axes if axis not in self._axes[value]}
        self.nodes[value] = sizes.moved(Input(value.name, value.dtype, dims), ones)
        return Tensor(value.name, value.dtype, dims)

    def expand(self, statement: Statement) -> None:
        names: dict[Node, str] = {}
        if isinstance(statement, Constant):
            nodes = [self._constant(statement)]
        else:
            placement = self._placements[statement]
            self._define_shapes(placement)
            nodes, names = inline(placement, self.nodes, self.sizes, self.work)
        for value, node in zip(statement.results, nodes, strict=True):
            self.nodes[value] = node
            if node.children and not node.uniform:
                names[node] = value.name
            for size, axis in zip(value.shape, self._axes[value], strict=True):
                if axis and isinstance(size, str):
                    self._symbols.setdefault(size, axis)
        self.names |= {node: name for node, name in names.items() if node not in self.names}

    def output(self, value: Value) -> Tensor:
        axes = self._with_ones(value)
        for axis in axes:
            if axis not in self._axes[value]:
                self.sizes.define(self.sizes.dim(axis), Const(1), "")
        return Tensor(self._namer.claim(value.name), value.dtype, self.sizes.dims(axes))

    def _new(self, hint: str, owner: object) -> Axis:
        return Axis(hint, next(self._ranks), {owner})

    def _own_axes(self, value: Value) -> Axes:
        def axis(at: int, size: Size) -> Axis:
            if isinstance(size, str) and size.isascii() and size.isidentifier() and size[0] != "_":
                return Axis(size, 0, {value})
            return self._new(f"{value.name}_axis_{at}", value)

        return tuple(None if size == 1 else axis(at, size) for at, size in enumerate(value.shape))

    def _with_ones(self, value: Value) -> tuple[Axis, ...]:
        """A signature needs a dimension for every axis."""
        axes = enumerate(self._axes[value])
        return tuple(axis or self._new(f"{value.name}_axis_{at}", value) for at, axis in axes)

    def _define_shapes(self, placement: Placement) -> None:
        signature = placement.op.signature
        for name in (each.name for each in signature.attributes if isinstance(each, Shape)):
            shape, message = placement.operation.arguments[name], f"in {signature.name}: `{name}`"
            for size, axis in zip(shape[::-1], placement.dims[BATCH].axes[::-1], strict=False):
                known = (
                    Const(size)
                    if isinstance(size, int)
                    else self.sizes.count((self._symbols[size],))
                )
                if axis:
                    self.sizes.define(self.sizes.dim(axis), known, f"{message} must be {shape}")

    def _constant(self, constant: Constant) -> Node:
        """A selection by position among literals."""
        (value,) = constant.results
        span = tuple(axis for axis in self._axes[value] if axis)
        for axis, size in zip(span, (n for n in constant.data.shape if n != 1), strict=True):
            message = f"an axis that meets `{value.name}` must have size {size}"
            self.sizes.define(self.sizes.dim(axis), Const(size), message)
        elements = constant.data.ravel().tolist() or [False]
        *others, last = (Cast(Const(each), value.dtype) for each in elements)
        node: Node = last
        for at, other in reversed(list(enumerate(others))):
            node = apply("where", apply("equal", self.sizes.flat(span), at), other, node)
        return Cast(node, value.dtype, rounds=False)
