"""The checks that a generated test file runs on its op's gradient."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from opgen.core.dtypes import DType, Kind
from opgen.core.signature import Switch
from opgen.core.terms import resolve
from opgen.ir.op import Op
from opgen.testing import data
from opgen.testing.battery import Battery, raise_any
from opgen.testing.budget import chosen_budget
from opgen.testing.cases import Call, Slot
from opgen.testing.convention import take_step, with_defaults
from opgen.testing.differences import Differences, Slope, stated_inputs
from opgen.testing.memory import Layout
from opgen.testing.plan import Probe
from opgen.testing.sampling import Sampler, setting, turned
from opgen.testing.targets import Target
from opgen.testing.trials import Trials, arguments

_DRAWS = 60
_SMALL, _MIDDLING = 200, 5_000
"""Elements in a call for differences, and in one for the kernels."""


def gradient_call(gradient: Op, call: Call, unwanted: Collection[str] = ()) -> Call:
    """The call of the gradient that goes with one of its op. `unwanted` names inputs."""
    signature, dtypes = gradient.signature, call.case.dtypes
    cotangents = {g.name: call.outputs[str(g.like)] for g in signature.cotangents}
    outputs, wishes = {}, {}
    for y, wish in zip(signature.outputs, signature.wishes, strict=True):
        x = None if y.like in call.case.numbers else call.inputs.get(str(y.like))
        wishes[wish.name] = y.like not in unwanted
        given = x is not None and x.dtype.kind >= Kind.REAL and wishes[wish.name]
        shape = x.shape if x and given else (0,)
        outputs[y.name] = Slot(shape, resolve(y.dtype, dtypes, DType.f32), Layout.CONTIGUOUS)
    inputs, attributes = {**cotangents, **call.inputs}, {**call.attributes, **wishes}
    sizes = dict(call.sizes)
    values = with_defaults(signature, {**dict.fromkeys(inputs, 0), **attributes})
    for step in gradient.steps:
        take_step(step, sizes, values, dtypes)
    return replace(call, sizes=sizes, inputs=inputs, outputs=outputs, attributes=attributes)


def slopes(
    op: Op, gradient: Op, call: Call, style: data.Style, skipped: Collection[str] = ()
) -> list[Slope]:
    """Of a call of the gradient. There are none if its data has a position out of bounds."""
    inputs = Trials(gradient, None).single(call, style).inputs
    try:
        return list(Differences(op, gradient, arguments(call, inputs)).slopes(skipped))
    except IndexError:
        return []


class GradientBattery:
    def __init__(self, op: Op, gradient: Op, function: Callable[..., Any], builder: Any) -> None:
        self._op, self._gradient = op, gradient
        self._battery = Battery(gradient, function, builder)
        self._sampler = Sampler(op)

    def check_kernels(self, target: Target) -> None:
        """Against the interpreter: a plain call, an awkward one, and sizes that they also serve."""
        plain = _nearest(self._plain, _MIDDLING)
        probes = list(self._family(plain, target))
        if chosen_budget().alone:
            probes += self._family(self._repeating or plain, target, awkward=True)
        self._battery.check_probes(probes, target)

    def check_formula(self, *, stated: bool = False) -> None:
        """The gradient's graph against differences of the op's, for each setting of a switch.

        A stated gradient may be anything. With `stated`, it too must be the true one.
        """
        skipped = set() if stated else stated_inputs(self._op)
        name, found = self._op.signature.name, set()
        for forward in self._settings():
            call = gradient_call(self._gradient, forward)
            wanted = {y.like for y in self._gradient.signature.outputs if _is_given(call, y.name)}
            left = wanted - skipped
            for style in data.FALLBACKS:
                measured = slopes(self._op, self._gradient, call, style, skipped)
                title = f"{name}_grad{call}, with {style.name} data"
                raise_any([str(each) for each in measured if each.wrong], title)
                found |= {each.input for each in measured}
                left -= {each.input for each in measured}
                if not left:
                    break
            if blind := sorted(map(str, left - found)):
                raise AssertionError(f"no data was found where {name} is smooth in {blind[0]}")

    @cached_property
    def _plain(self) -> list[Call]:
        return _filled(self._sampler.plain() for _ in range(_DRAWS))

    @cached_property
    def _repeating(self) -> Call | None:
        """A call in which an input that has a gradient is repeated, if there can be one."""
        having = {y.like for y in self._gradient.signature.outputs}
        cases = (self._sampler.thinned(call.case) for call in self._plain)
        calls = [self._sampler.settle(c, repairs=0) for c in cases if c.repeated.keys() & having]
        return _nearest(_filled(iter(calls)), _MIDDLING) if any(calls) else None

    def _settings(self) -> list[Call]:
        """Small calls, no two of which have the same switches."""
        switches = [p.name for p in self._op.signature.attributes if isinstance(p, Switch)]
        unusual = (self._sampler.unusual() for _ in range(_DRAWS * bool(switches)))
        groups: dict[object, list[Call]] = {}
        for call in (*self._plain, *(each for each in unusual if each and not each.empty)):
            groups.setdefault(tuple(map(call.attributes.get, switches)), []).append(call)
        return [_nearest(each, _SMALL) for each in groups.values()]

    def _family(self, forward: Call, target: Target, awkward: bool = False) -> Iterator[Probe]:
        case, keys = forward.case, None
        changed = (
            turned(case, knob, size)
            for knob in self._sampler.knobs(case)
            for size in (setting(case, knob) + 2, 2 * setting(case, knob) + 1)
        )
        for each in filter(None, (forward, *(self._sampler.settle(c, 0) for c in changed))):
            call = self._awkward(each) if awkward else gradient_call(self._gradient, each)
            probe = Probe(call, self._battery.tiling(call, target))
            keys = keys or probe.keys
            if probe.keys <= keys:
                yield probe

    def _awkward(self, forward: Call) -> Call:
        """One gradient of several is unwanted, and a cotangent has a stride of 0."""
        signature = self._gradient.signature
        spare = [str(y.like) for y in signature.outputs if y.like not in forward.case.repeated]
        call = gradient_call(self._gradient, forward, spare[-1:] * (len(signature.outputs) > 1))
        name = signature.cotangents[0].name
        spread = replace(call.inputs[name], layout=Layout.BROADCAST)
        return replace(call, inputs={**call.inputs, name: spread})


def _is_given(call: Call, gradient: str) -> bool:
    return call.outputs[gradient].shape != (0,)


def _filled(calls: Iterator[Call | None]) -> list[Call]:
    found = [call for call in calls if call]
    return [call for call in found if not call.empty] or found


def _nearest(calls: Sequence[Call], elements: int) -> Call:
    """To that size, of those with the fewest sizes that are 1, or that leave no tail."""

    def distance(call: Call) -> float:
        dull = sum(size == 1 or size % 4 == 0 for size in call.sizes.values())
        return dull + abs(math.log2(call.elements / elements))

    return min(calls, key=distance)
