"""Expands one operation of a graph into nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgen.core.dtypes import DType, Kind, is_double, limits
from opgen.core.signature import Numeric, Switch, Tensor
from opgen.core.terms import Term, kinds, resolve
from opgen.graph.axes import Axis
from opgen.graph.placement import Placement, Span
from opgen.graph.reals import Real
from opgen.graph.sizes import Sizes
from opgen.graph.values import Value
from opgen.ir.inline import expand
from opgen.ir.nodes import Apply, Cast, Const, Fold, Node, Read, Reduce, Scan, Scatter, apply
from opgen.ir.op import Define
from opgen.ir.parameters import literals
from opgen.ir.substitution import Substitution, size_of
from opgen.ir.walk import crossed
from opgen.ir.widening import widened


def inline(
    placement: Placement, nodes: Mapping[Value, Node], sizes: Sizes, work: DType
) -> tuple[list[Node], dict[Node, str]]:
    """The operation's results, and the names that its spec gives to values on the way."""
    operation, op = placement.operation, placement.op
    where = f"in {op.signature.name}"
    _define_axes(placement, sizes, where)
    passed = {
        p.name: _argument(p, argument, nodes)
        for p in op.signature.parameters
        if isinstance(p, Tensor | Numeric | Switch)
        and (argument := operation.arguments[p.name]) is not None
    }
    for name, pairs in placement.operands.items():
        at = {axis: _position(placement, span, sizes) for axis, span in pairs}
        passed[name] = (sizes.moved(passed[name][0], at),)

    dims = {dim: sizes.dims(each.inner) for dim, each in placement.dims.items()}
    substitute = _Substitution(
        placement.call.dtypes,
        dims,
        site=len(nodes),
        sizes=sizes,
        spans={dim: each.inner for dim, each in placement.dims.items()},
        doubles=placement.call.work is not work,
    )
    steps, results, names = expand(op, substitute, passed, _admit)
    for step in steps:
        if isinstance(step, Define):
            sizes.define(step.dim, step.size, f"{where}: {step.dim} is not the size that it needs")
        else:
            sizes.require(step)

    returned = []
    for node, y, value in zip(results, op.signature.outputs, operation.results, strict=True):
        axes = placement.output_axes(y.name, value.ndim)
        lines = (placement.dims[dim] for dim in y.dims)
        at = {d.line: sizes.flat(d.spread) for d in lines if d.line and d.line not in axes}
        returned.append(_rounded(sizes.moved(node, at), value.dtype))
    return returned, names


def _define_axes(placement: Placement, sizes: Sizes, where: str) -> None:
    """Gives sizes to the operation's axes, but for those that its op or its `shape` defines."""
    spans = [(name, *pair) for name, pairs in placement.operands.items() for pair in pairs]
    for name, axis, span in sorted(spans, key=lambda each: len(each[2]) != 1):
        value = placement.operation.arguments[name].name
        message = f"{where}: the shape of `{value}` does not fit the other shapes"
        if len(span) == 1:
            sizes.define(sizes.dim(span[0]), sizes.count((axis,)), message)
        else:
            sizes.define(sizes.dim(axis), sizes.count(span), message)
    for dimension in placement.dims.values():
        if dimension.line:
            sizes.define(sizes.dim(dimension.line), sizes.count(dimension.spread), where)


def _position(placement: Placement, span: tuple[Axis, ...], sizes: Sizes) -> Node:
    """The position in the span, in terms of the axes that the op's nodes have."""
    for dimension in placement.dims.values():
        if dimension.line and span and span[0] in dimension.spread:
            flat = sizes.flat((dimension.line,))
            return flat if len(span) > 1 else sizes.positions(dimension.spread, flat)[span[0]]
    return sizes.flat(span)


def _argument(
    parameter: Tensor | Numeric | Switch, argument: Any, nodes: Mapping[Value, Node]
) -> tuple[Node, ...]:
    if isinstance(argument, tuple):
        return tuple(node for each in argument for node in _argument(parameter, each, nodes))
    if isinstance(argument, Value):
        return (nodes[argument],)
    if isinstance(argument, Real):
        return (argument.node,)
    return literals(parameter, argument.item() if isinstance(argument, np.generic) else argument)


def _admit(name: str, value: Node, dtype: Term) -> Node:
    """Arguments are checked already. A literal stays one: the op's precision is seen to below."""
    singles: dict[Term, DType] = {DType.f64: DType.f32, DType.c128: DType.c64}
    return widened(value, singles.get(dtype, dtype))


def _rounded(node: Node, dtype: DType) -> Node:
    """Fused values stay unrounded, except where rounding is free or makes what follows cheaper."""
    if dtype.kind < Kind.REAL or is_double(dtype) or not (node.uniform or _is_double(node)):
        return node
    return Cast(node, dtype)


@dataclass(frozen=True, kw_only=True)
class _Substitution(Substitution):
    sizes: Sizes
    spans: Mapping[str, Span]
    doubles: bool
    """Whether the op works in f64, and the rest of its program does not."""

    def _rebuild(self, node: Node) -> Node:
        if dim := next((each for each in _walked(node) if len(self.spans[each]) > 1), None):
            return self._along_one_axis(node, dim)
        new = super()._rebuild(node)
        # No solver runs on a graph, so a proof of bounds is kept as long as its premises are.
        if isinstance(node, Read) and isinstance(new, Read) and node.inside:
            premises = all(self.done[each].uniform for each in self.done if each.uniform)
            new = replace(new, inside=premises and new.dims == set(self.shape(tuple(node.dims))))
        if isinstance(new, Reduce) and new.value.uniform and Kind.COMPLEX not in kinds(new.type):
            new = _without_loop(new)
        return _in_double(new) if self.doubles and not new.uniform else new

    def _along_one_axis(self, node: Node, dim: str) -> Node:
        """For a stated gradient that walks a dimension which the outputs take as several axes."""
        sizes, span = self.sizes, self.spans[dim]
        line = Axis(f"{dim}_flat", 0)
        sizes.define(sizes.dim(line), sizes.count(span), "")
        positions = sizes.positions(span, sizes.flat((line,)))
        operands = {child: sizes.moved(self.done[child], positions) for child in node.children}
        flat = replace(
            self,
            dims={**self.dims, dim: sizes.dims((line,))},
            spans={**self.spans, dim: (line,)},
            done=self.done | operands,
        )
        return sizes.moved(flat._rebuild(node), {line: sizes.flat(span)})


def _walked(node: Node) -> tuple[str, ...]:
    """The dimensions that it needs as one axis each."""
    if isinstance(node, Reduce) and node.fold not in (Fold.ARGMAX, Fold.ARGMIN):
        return ()
    return (node.into,) if isinstance(node, Scatter) else crossed(node)


def _without_loop(fold: Reduce) -> Node:
    """A fold of one number is a number, which the host can work out."""
    count, (least, greatest) = size_of(fold.over), limits(resolve(fold.storage, {}, DType.f32))
    match fold.fold:
        case Fold.SUM:
            # Adding 0 makes -0.0 into 0.0, as a sum does.
            total = apply("add", apply("multiply", fold.value, count), 0)
            return apply("where", apply("greater", count, 0), total, 0)
        case Fold.MAX | Fold.MIN:
            empty = least if fold.fold is Fold.MAX else greatest
            return apply("where", apply("greater", count, 0), fold.value, empty)
    return fold


def _is_double(node: Node) -> bool:
    return is_double(resolve(node.type, {}, DType.f32))


def _in_double(node: Node) -> Node:
    """The node with any real arithmetic of its own done in f64."""
    met = resolve(node.type, {}, DType.f32)
    match node:
        case Apply():
            types = [resolve(each.type, {}, DType.f32) for each in node.arguments]
            met = node.primitive.operand_type(types, DType.f32)
            operands = range(node.primitive.conditions, len(types))
        case Read(fallback=Node()):
            operands = range(len(node.children) - 1, len(node.children))
        case Scan(fold=Fold.SUM | Fold.PROD):
            operands = range(len(node.children))
        case Cast(rounds=False) | Reduce(fold=Fold.SUM | Fold.PROD) | Scatter(fold=Fold.SUM):
            operands = range(1)
        case _:
            return node
    if met.kind < Kind.REAL:
        return node
    children = list(node.children)
    # A literal keeps its digits until it meets a value.
    for at in [at for at in operands if not isinstance(children[at], Const)] or operands:
        if not _is_double(children[at]):
            children[at] = Cast(children[at], DType.f64, rounds=False)
    return node.with_children(children)
