"""One test call of an op, described without its data."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from opgen.core.dtypes import DType
from opgen.core.errors import ShapeError
from opgen.core.signature import BATCH, DTypeChoice, Shape, Tensor
from opgen.core.terms import resolve
from opgen.ir.named import Space
from opgen.ir.nodes import Reduce, Scatter
from opgen.ir.op import Default, Define, Op, Step
from opgen.ir.walk import postorder
from opgen.testing.convention import Axes, Frame, is_placed, take_step, with_defaults
from opgen.testing.memory import Layout, Strides

_BEYOND_REACH = 1 << 26
"""Elements in one value: too many to interpret."""


@dataclass(frozen=True)
class Case:
    dtypes: Mapping[str, DType]
    axes: Axes
    """Of the inputs' dimensions and `...`."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """The numbers, switches and axis that are passed. The others take their defaults."""
    placed: tuple[int, ...] | None = None
    """What the `axis` parameter comes to."""
    omitted: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()
    """The inputs that are passed as Python numbers."""
    repeated: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """For some inputs, a dimension and which axis of it has size 1 there."""
    layouts: Mapping[str, Layout] = field(default_factory=dict)
    """Of the inputs and outputs that are not contiguous."""
    keepdims: bool = False
    wide_indices: bool = False


@dataclass(frozen=True)
class Slot:
    """A tensor argument's place in a call."""

    shape: tuple[int, ...]
    dtype: DType
    layout: Layout | Strides

    def __str__(self) -> str:
        layout = "" if self.layout is Layout.CONTIGUOUS else f" {self.layout}"
        return f"{self.dtype.name}{list(self.shape)}{layout}"


@dataclass(frozen=True)
class Call:
    """A case that the op accepts, with all its sizes worked out."""

    case: Case
    sizes: Mapping[str, int]
    inputs: Mapping[str, Slot]
    outputs: Mapping[str, Slot]
    attributes: Mapping[str, Any]
    """Every other keyword argument."""
    elements: int
    """In the op's largest value, which is what the case costs to interpret."""
    longest: int
    """The most elements that are folded into one."""

    def __str__(self) -> str:
        shown = [
            f"{name}={'a number' if name in self.case.numbers else slot}"
            for name, slot in self.inputs.items()
        ]
        shown += [f"{name}={value!r}" for name, value in self.attributes.items()]
        results = ", ".join(f"{name}={slot}" for name, slot in self.outputs.items())
        return (
            f"({', '.join(shown)}) -> ({results})" + " with wide indices" * self.case.wide_indices
        )

    @property
    def dense(self) -> bool:
        slots = (*self.inputs.values(), *self.outputs.values())
        return not self.case.repeated and all(slot.layout is Layout.CONTIGUOUS for slot in slots)

    @property
    def empty(self) -> bool:
        return 0 in self.sizes.values()


@dataclass(frozen=True)
class Refusal:
    """The op does not accept a case."""

    passed: int
    """How many of its steps the case got through."""
    reason: str = ""


class Resolver:
    """Works out the calls of one op."""

    def __init__(self, op: Op, reach: float = _BEYOND_REACH) -> None:
        self.op, self._reach = op, reach
        nodes = list(postorder(op.outputs.values()))
        folds = [node for node in nodes if isinstance(node, Reduce | Scatter)]
        self._spans = {node.dims for node in nodes}
        self._spans |= {frozenset(t.dims) for t in (*op.signature.inputs, *op.signature.outputs)}
        self._spans |= {node.dims.union(node.over) for node in folds}
        self._folded = {node.over for node in folds}

    def resolve(self, case: Case) -> Call | Refusal:
        signature = self.op.signature
        case = self._obeying_dims(case)
        attributes = self._attributes(case)
        sizes, values = self._start(case, attributes)
        for passed, step in enumerate(self.op.steps):
            try:
                take_step(step, sizes, values, case.dtypes)
            except ShapeError as error:
                return Refusal(passed, str(error))
        axes = {dim: case.axes.get(dim, (size,)) for dim, size in sizes.items()}
        elements = max(math.prod(max(sizes[dim], 1) for dim in dims) for dims in self._spans)
        if elements > self._reach:
            return Refusal(len(self.op.steps))
        inputs = {
            x.name: _slot(x, case, axes) for x in signature.inputs if x.name not in case.omitted
        }
        outputs = {y.name: _slot(y, case, axes, case.keepdims) for y in signature.outputs}
        if case.keepdims:
            attributes["keepdims"] = True
        longest = max((1, *map(Space(sizes).count, self._folded)))
        return Call(case, sizes, inputs, outputs, attributes, elements, longest)

    def _attributes(self, case: Case) -> dict[str, Any]:
        attributes = dict(case.attributes)
        for parameter in self.op.signature.attributes:
            if isinstance(parameter, Shape):
                attributes[parameter.name] = case.axes[BATCH]
            elif isinstance(parameter, DTypeChoice):
                attributes[parameter.name] = case.dtypes[parameter.variable.name].value
        return attributes

    def _start(
        self, case: Case, attributes: Mapping[str, Any]
    ) -> tuple[dict[str, int], dict[str, Any]]:
        tensors = {x.name: 0 for x in self.op.signature.inputs if x.name not in case.omitted}
        sizes = {dim: math.prod(axes) for dim, axes in case.axes.items()}
        return sizes, with_defaults(self.op.signature, {**tensors, **attributes})

    def _obeying_dims(self, case: Case) -> Case:
        """The case, with the size that a `dim` statement asks of an input's dimension."""

        def overrules(step: Step) -> bool:
            return isinstance(step, Define) and step.dim in case.axes

        if not any(map(overrules, self.op.steps)):
            return case
        sizes, values = self._start(case, self._attributes(case))
        for step in self.op.steps:
            with suppress(ShapeError, KeyError):
                if isinstance(step, Default):
                    take_step(step, sizes, values, case.dtypes)
                elif isinstance(step, Define):
                    take_step(replace(step, dim=""), asked := dict(sizes), values, case.dtypes)
                    sizes[step.dim] = asked[""]
        axes = {
            dim: each if math.prod(each) == sizes[dim] else (*(1 for _ in each[1:]), sizes[dim])
            for dim, each in case.axes.items()
        }
        return replace(case, axes=axes)


def _slot(tensor: Tensor, case: Case, axes: Axes, keepdims: bool = False) -> Slot:
    dtype = resolve(tensor.dtype, case.dtypes, DType.f32)
    if tensor.name in case.numbers:
        return Slot((), dtype, Layout.CONTIGUOUS)
    if tensor.name in case.repeated:
        dim, axis = case.repeated[tensor.name]
        # NumPy's rule supplies a leading 1, unless `axis` would then have another meaning.
        leading = (dim, axis) == (BATCH, 0) and not (case.placed and is_placed(tensor))
        axes = {
            **axes,
            dim: (*axes[dim][:axis], *(() if leading else (1,)), *axes[dim][axis + 1 :]),
        }
    shape = Frame(axes, case.placed).shape(tensor, keepdims)
    return Slot(shape, dtype, case.layouts.get(tensor.name, Layout.CONTIGUOUS))
