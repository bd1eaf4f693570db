"""Completes a call that is given in part, with sizes such as real work has."""

import math
from collections.abc import Collection
from dataclasses import replace

from opgen.core.dtypes import DType
from opgen.core.errors import ShapeError
from opgen.core.signature import BATCH, Numeric, Switch, is_required
from opgen.ir.nodes import Index, Read, Reduce
from opgen.ir.op import Op
from opgen.ir.walk import postorder
from opgen.testing.cases import Call, Case, Resolver
from opgen.testing.convention import is_placed
from opgen.testing.sampling import Knob, Sampler, setting, turned

_SHAPES = ((), (256_000,), (256, 1000), (8, 128, 256), (8, 32, 32, 32), (4, 8, 16, 16, 32))
"""By rank: each about 1 MB of f32."""
_WINDOW, _OTHER = 3, 8
_MOST_ELEMENTS = 1 << 25
"""In any value, since a reference may hold each in memory."""
_MOST_RESULTS = 1 << 21
_REPAIRS = 2000


def typical_call(op: Op, given: Case, axis: tuple[int, ...] | None) -> Call:
    """Keeps all that is `given`. `axis` is the value of such a parameter, if the op has one."""
    filler = _Filler(op, given)
    case = filler.start(axis)
    call = filler.nearby(case) or filler.settle(case, _REPAIRS) or filler.unsettled(case)
    while _is_too_large(call) and (smaller := filler.shrunk(call)):
        call = smaller
    return call


def _is_too_large(call: Call) -> bool:
    results = sum(math.prod(slot.shape) for slot in call.outputs.values())
    return call.elements > _MOST_ELEMENTS or results > _MOST_RESULTS


class _Filler(Sampler):
    """A sampler that changes only what was left open."""

    def __init__(self, op: Op, given: Case) -> None:
        super().__init__(op)
        self._given, self._resolver = given, Resolver(op, reach=math.inf)
        settings = (a for a in op.signature.attributes if isinstance(a, Numeric | Switch))
        self._open = [a for a in settings if is_required(a) and a.name not in given.attributes]

    def knobs(self, case: Case) -> list[Knob]:
        names = [each.name for each in self._open]
        return [
            (name, axis)
            for name, axis in super().knobs(case)
            if (name in names if axis is None else name not in self._given.axes)
        ]

    def start(self, axis: tuple[int, ...] | None) -> Case:
        given, signature = self._given, self.signature
        ranks = dict.fromkeys(self._dims, 1)
        ranks[BATCH] = 0
        if BATCH in self._dims or signature.takes_shape:
            named = max((len(x.dims) - 1 for x in self._tensors if BATCH in x.dims), default=0)
            ranks[BATCH] = 1 if named else 2
        placed = None
        if signature.axis:
            dims = {x.dims[1] for x in self._tensors if is_placed(x)}
            known = (len(given.axes[dim]) for dim in dims if dim in given.axes)
            width = next(known, 1) if axis is None else len(axis)
            least = max((each + 1 if each >= 0 else -each for each in axis or ()), default=0)
            ranks |= {dim: width for dim in dims if dim in ranks}
            ranks[BATCH] = 0 if axis is None else max(2, least, width) - width
            rank = width + (len(given.axes[BATCH]) if BATCH in given.axes else ranks[BATCH])
            placed = tuple(sorted(each % rank for each in (range(rank) if axis is None else axis)))
        ranks |= {dim: len(sizes) for dim, sizes in given.axes.items()}
        numbers = {each.name: self._first_value(each) for each in self._open}
        attributes = {**numbers, **given.attributes}
        return replace(given, axes=self._sizes(ranks), attributes=attributes, placed=placed)

    def nearby(self, case: Case) -> Call | None:
        """The case or, if that is enough, the case with one size made to match or halve another."""
        sizes = dict.fromkeys(size for each in case.axes.values() for size in each)
        tried = [each for size in sizes for each in (size, size // 2, size * 2) if each]
        others = (turned(case, knob, size) for knob in self.knobs(case)[::-1] for size in tried)
        return next(filter(None, (self.settle(each, 0) for each in (case, *others))), None)

    def shrunk(self, call: Call) -> Call | None:
        """The call with the largest open size halved that can be."""
        case = call.case
        for knob in sorted(self.knobs(case), key=lambda knob: -setting(case, knob)):
            half = setting(case, knob) // 2
            smaller = self.settle(turned(case, knob, half), 0) if half >= _OTHER else None
            if smaller and smaller.elements < call.elements:
                return smaller
        return None

    def unsettled(self, case: Case) -> Call:
        """Raises the op's own objection to a case that no repair has helped."""
        result = self._resolver.resolve(case)
        if isinstance(result, Call):
            return result
        sizes = (f"{dim} = {math.prod(each)}" for dim, each in case.axes.items() if dim != BATCH)
        known = ", ".join([*sizes, *(f"{name} = {v!r}" for name, v in case.attributes.items())])
        raise ShapeError(f"{result.reason} (here {known})")

    def _first_value(self, parameter: Numeric | Switch) -> object:
        if isinstance(parameter, Numeric) and not (self._dims or self.signature.takes_shape):
            return _SHAPES[1][0]  # Nothing else can give the result its size.
        if isinstance(parameter, Numeric) and parameter.dtype is DType.i64:
            return _SHAPES[2][-1] if parameter.name in self._lengths else 2
        return self._attribute(parameter, self._given.dtypes)

    def _sizes(self, ranks: dict[str, int]) -> dict[str, tuple[int, ...]]:
        """A dimension is sized by the first tensor of highest rank that has it."""
        axes = {dim: (_WINDOW,) * ranks[dim] for dim in _windows(self.op, ranks)}
        axes |= self._given.axes
        tensors = self.signature.inputs or self.signature.outputs
        spans = [[dim for dim in x.dims if dim in ranks] for x in tensors]
        for dims in sorted(spans, key=lambda dims: -sum(ranks[dim] for dim in dims)):
            rank = sum(ranks[dim] for dim in dims)
            sizes = iter(_SHAPES[rank] if rank < len(_SHAPES) else (_OTHER,) * rank)
            for dim in dims:
                axes.setdefault(dim, tuple([next(sizes) for _ in range(ranks[dim])]))
        return {dim: axes.get(dim, (_OTHER,) * rank) for dim, rank in ranks.items()}

    def _changed(self, case: Case) -> Case:
        changed = super()._changed(case)
        numbers = {each.name: changed.attributes[each.name] for each in self._open}
        return replace(changed, attributes={**case.attributes, **numbers})


def _windows(op: Op, dims: Collection[str]) -> list[str]:
    """Those of `dims` that are folded after they move a read, as the taps of a filter are."""
    nodes = list(postorder(op.outputs.values()))
    folded = {dim for node in nodes if isinstance(node, Reduce) for dim in node.over}
    moving = {
        node.dim
        for read in nodes
        if isinstance(read, Read)
        for position in read.positions
        for node in postorder([position])
        if isinstance(node, Index) and len(position.dims) > 1 and node.dim not in read.value.dims
    }
    return [dim for dim in dims if dim in folded & moving]
