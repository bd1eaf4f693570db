"""Draws cases that an op accepts, whatever its signature and its `require`s."""

import math
from collections.abc import Mapping
from dataclasses import replace
from random import Random
from typing import Any, TypeGuard

from opgen.core.dtypes import DType, Kind, limits
from opgen.core.signature import BATCH, Axis, Numeric, Shape, Switch, Tensor, is_required
from opgen.core.terms import resolve, variables
from opgen.ir.nodes import Attribute, Const, Size
from opgen.ir.op import Define, Op, Require
from opgen.ir.walk import postorder
from opgen.testing.cases import Call, Case, Refusal, Resolver
from opgen.testing.convention import is_placed
from opgen.testing.memory import Layout

Knob = tuple[str, int | None]
"""What sets a size: a dimension and one of its axes, or an integer parameter and None."""

SMALL = (2, 3, 4, 5, 7, 8, 13)
MIDDLING = (16, 37, 64, 97, 128, 263, 301, 512, 1000, 1001)
LONG = (1024, 1031, 4096, 4099, 20_011, 50_257, 131_072, 131_101)

_INTEGERS = (1, 2, 3, 1, 2, 0, 5, -1)
_REALS = (0.25, 0.3, 0.75)
_REPAIRS = 80
_MANY_AXES = 6
"""With more, even small sizes multiply to a call that is too large to test."""


class Sampler:
    def __init__(self, op: Op, seed: int | None = None) -> None:
        self.op, self.signature = op, op.signature
        self.random = Random(op.signature.name if seed is None else seed)
        self._resolver = Resolver(op)
        self._tensors = (*self.signature.inputs, *self.signature.outputs)
        self._dims = dict.fromkeys(dim for x in self.signature.inputs for dim in x.dims)
        rules = [s.size if isinstance(s, Define) else s.condition for s in op.steps if _is_rule(s)]
        literals = [node.value for node in postorder(rules) if isinstance(node, Const)]
        self._literals = [each for each in literals if isinstance(each, int | float)]
        # An integer that alone makes a size, as in `dim N = length`, is varied as sizes are.
        sizes = [list(postorder([step.size])) for step in op.steps if isinstance(step, Define)]
        self._lengths = sorted(
            {
                node.name
                for nodes in sizes
                if not any(isinstance(node, Size) for node in nodes)
                for node in nodes
                if isinstance(node, Attribute) and node.element is None and node.dtype is DType.i64
            }
        )

    def plain(self) -> Call | None:
        """A call as most callers make it: contiguous, in f32 or the like, with every tensor."""
        dtypes = {v.name: usual_dtype(v.choices) for v in self.signature.variables}
        return self.settle(self._sized(self._frame(dtypes, defaults=True)))

    def unusual(self) -> Call | None:
        dtypes = {v.name: self.random.choice(v.choices) for v in self.signature.variables}
        case = self._frame(dtypes, defaults=False)
        optional = [x.name for x in self.signature.inputs if not is_required(x)]
        case = replace(
            case,
            omitted=frozenset(name for name in optional if self._chance(0.4)),
            layouts=self._layouts() if self._chance(0.6) else {},
            keepdims=self.signature.takes_keepdims and self._chance(0.3),
        )
        if not self._all_bound(case):
            case = replace(case, omitted=frozenset())
        return self.settle(self._sized(self.thinned(case) if self._chance(0.4) else case))

    def knobs(self, case: Case) -> list[Knob]:
        axes = [(dim, axis) for dim, sizes in case.axes.items() for axis in range(len(sizes))]
        return [*axes, *((name, None) for name in self._lengths)]

    def settle(self, case: Case, repairs: int = _REPAIRS) -> Call | None:
        """The case or, if the op refuses it, one nearby, by changes that lose no ground."""
        result = self._resolver.resolve(case)
        for _ in range(repairs):
            if isinstance(result, Call):
                break
            changed = self._changed(case)
            attempt = self._resolver.resolve(changed)
            if (
                isinstance(attempt, Call)
                or attempt.passed > result.passed
                or (attempt.passed == result.passed and self._chance(0.3))
            ):
                case, result = changed, attempt
        return None if isinstance(result, Refusal) else result

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def _frame(self, dtypes: Mapping[str, DType], *, defaults: bool) -> Case:
        """A case with its ranks, its axis and its attributes, and with small sizes."""
        batched = any(BATCH in tensor.dims for tensor in self._tensors)
        ranks = dict.fromkeys(self._dims, 1)
        ranks[BATCH] = self.random.choice((0, 1, 1, 1, 2, 2, 3)) if batched else 0
        if not any(BATCH in x.dims for x in self.signature.inputs) and not self._takes_shape():
            ranks[BATCH] = 0
        attributes = {
            each.name: self._attribute(each, dtypes)
            for each in self.signature.attributes
            if isinstance(each, Numeric | Switch)
            and (is_required(each) or not (defaults or self._chance(0.25)))
        }
        placed = None
        if axis := self.signature.axis:
            dims = {tensor.dims[1] for tensor in self._tensors if is_placed(tensor)}
            elsewhere = {dim for t in self._tensors if not is_placed(t) for dim in t.dims}
            free = len(dims) == 1 and dims <= set(ranks) - elsewhere
            count = self.random.choice((1, 1, 1, 2, 3)) if axis.several and free else 1
            ranks |= {dim: count for dim in dims if dim in ranks}
            rank = ranks[BATCH] + count
            placed = tuple(sorted(self.random.sample(range(rank), count)))
            attributes[axis.name] = self._spell(axis, placed, rank)
        small = SMALL if sum(ranks.values()) <= _MANY_AXES else SMALL[:2]
        axes = {dim: tuple(self.random.choices(small, k=rank)) for dim, rank in ranks.items()}
        return Case(dtypes, axes, attributes, placed)

    def _takes_shape(self) -> bool:
        return any(isinstance(each, Shape) for each in self.signature.attributes)

    def _spell(self, axis: Axis, placed: tuple[int, ...], rank: int) -> Any:
        spelled = tuple(each - rank * self._chance(0.5) for each in placed)
        if axis.several and len(placed) == rank and self._chance(0.5):
            return None
        return spelled if len(spelled) > 1 else spelled[0]

    def _attribute(self, parameter: Numeric | Switch, dtypes: Mapping[str, DType]) -> Any:
        if isinstance(parameter, Switch):
            return self.random.choice(parameter.choices)
        dtype = resolve(parameter.dtype, dtypes, DType.f32)
        values = tuple(self._number(dtype) for _ in range(parameter.length or 1))
        return values if parameter.length else values[0]

    def _number(self, dtype: DType, *, anywhere: bool = False) -> Any:
        near = self.random.choice([0, *self._literals]) if anywhere else 0
        if dtype.kind is Kind.BOOL:
            return self._chance(0.5)
        if dtype.kind is Kind.INT:
            low, high = limits(dtype)
            return min(max(_whole(near) + self.random.choice(_INTEGERS), low), high)
        real = near + self.random.choice((*_REALS, 0, -0.25, 2.5) if anywhere else _REALS)
        return complex(real, -1.5) if dtype.kind is Kind.COMPLEX else float(real)

    def _sized(self, case: Case) -> Case:
        knobs = self.knobs(case)
        pools = self.random.choice(
            [(), (MIDDLING,), (MIDDLING,), (LONG,), (LONG,), (MIDDLING, MIDDLING), (LONG, MIDDLING)]
        )
        self.random.shuffle(knobs)
        for knob, pool in zip(knobs, pools, strict=False):
            case = turned(case, knob, self.random.choice(pool))
        return case

    def _layouts(self) -> dict[str, Layout]:
        layout = self.random.choice(list(Layout)[1:])
        names = [x.name for x in self.signature.inputs]
        if names and self._chance(0.3):
            names = [self.random.choice(names)]
        elif layout is not Layout.BROADCAST and (not names or self._chance(0.5)):
            names += [y.name for y in self.signature.outputs]
        return dict.fromkeys(names, layout)

    def _all_bound(self, case: Case) -> bool:
        """Whether the arrays that are passed tell the op every size and dtype of the case."""
        absent = case.omitted | case.numbers
        given = [x for x in self.signature.inputs if x.name not in absent]
        missing = [x for x in self.signature.inputs if x.name in absent]
        thin = {name: dim for name, (dim, _) in case.repeated.items()}
        known = {dim for x in given for dim in x.dims if thin.get(x.name) != dim}
        placing = self.signature.axis is None or any(map(is_placed, given)) or not missing
        return (
            placing
            and known >= set(self._dims)
            and set(variables(*(x.dtype for x in given)))
            >= set(variables(*(x.dtype for x in missing)))
        )

    def thinned(self, case: Case) -> Case:
        """The case with one input repeated along an axis, or as a number, if the op allows it."""
        options = [
            replace(case, repeated={x.name: (dim, axis)})
            for x in self.signature.inputs
            for dim in _repeatable(x)
            for axis in range(len(case.axes[dim]))
        ]
        scalars = (x for x in self.signature.inputs if x.dims in ((), (BATCH,)) and not x.exact)
        options += [replace(case, numbers=frozenset({x.name}) - case.omitted) for x in scalars]
        return self.random.choice([each for each in options if self._all_bound(each)] or [case])

    def _changed(self, case: Case) -> Case:
        """One size or number changed, in a way that often meets a `require`."""
        settings = [a for a in self.signature.attributes if isinstance(a, Numeric | Switch)]
        knobs = self.knobs(case)
        if settings and (not knobs or self._chance(0.35)):
            chosen = self.random.choice(settings)
            value = self._attribute(chosen, case.dtypes)
            if isinstance(chosen, Numeric) and not chosen.length and self._chance(0.5):
                value = self._number(resolve(chosen.dtype, case.dtypes, DType.f32), anywhere=True)
            return replace(case, attributes={**case.attributes, chosen.name: value})
        if not knobs:
            return case
        knob = self.random.choice(knobs)
        passed = [value for value in case.attributes.values() if type(value) is int]
        known = [*SMALL, *passed, *map(_whole, self._literals), *(setting(case, k) for k in knobs)]
        a, b = (max(abs(each), 1) for each in self.random.choices(known, k=2))
        size = setting(case, knob)
        return turned(case, knob, self.random.choice([a, a, a + b, a * b, *[size + -size % a] * 3]))


def usual_dtype(choices: tuple[DType, ...]) -> DType:
    return next(dtype for dtype in (DType.f32, DType.i64, DType.i32, *choices) if dtype in choices)


def setting(case: Case, knob: Knob) -> int:
    name, axis = knob
    return int(case.attributes.get(name, 1)) if axis is None else case.axes[name][axis]


def turned(case: Case, knob: Knob, size: int) -> Case:
    name, axis = knob
    if axis is None:
        return replace(case, attributes={**case.attributes, name: size})
    sizes = case.axes[name]
    return replace(case, axes={**case.axes, name: (*sizes[:axis], size, *sizes[axis + 1 :])})


def _is_rule(step: object) -> TypeGuard[Define | Require]:
    return isinstance(step, Define | Require)


def _whole(number: float) -> int:
    return int(number) if math.isfinite(number) else 0


def _repeatable(tensor: Tensor) -> tuple[str, ...]:
    return (*tensor.repeatable, *((BATCH,) if BATCH in tensor.dims and not tensor.exact else ()))
