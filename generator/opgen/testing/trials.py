"""Gives a call its data, in a style under which a wrong kernel would show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opgen.core import arithmetic
from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, Kind, limits, promote
from opgen.ir.op import Op
from opgen.testing import data, tolerance
from opgen.testing.cases import Call
from opgen.testing.data import Style
from opgen.testing.memory import distinct_shape
from opgen.testing.oracle import Expected, Oracle, Reference

Impostor = tuple[str, str]
"""An output, and what a lazy kernel might put there: a copy of an input, or a constant."""

_FEW = 3
"""So few elements may be all alike, or like an input, by chance."""
_TELLING = 0.4
"""The share of an output that must be finite, and known, for a style to be good enough."""


@dataclass(frozen=True)
class Trial:
    call: Call
    style: Style
    inputs: Mapping[str, Array]
    expected: Sequence[Mapping[str, Expected]]
    """By each source, the interpreter first. There is none if the call must raise IndexError."""

    def impostors(self) -> Iterator[tuple[Impostor, Expected, Array]]:
        for name, expected in self.expected[0].items() if self.expected else ():
            if expected.value.size <= _FEW:
                continue
            fakes = {"a constant": np.asarray(expected.value.flat[0])}
            shape = expected.value.shape
            fakes |= {f"a copy of {x}": v for x, v in self.inputs.items() if v.shape == shape}
            for label, fake in fakes.items():
                yield (name, label), expected, np.broadcast_to(_stored(fake, expected.dtype), shape)

    @cached_property
    def exposed(self) -> set[Impostor]:
        """The impostors that this trial would catch."""
        return {each for each, expected, fake in self.impostors() if expected.wrong(fake).any()}

    def unlike(self) -> set[Impostor]:
        """The impostors that differ from the op on this data, whatever the error bounds allow."""

        def differs(expected: Expected, fake: Array) -> bool:
            size = np.abs(expected.value) if expected.dtype.kind >= Kind.REAL else np.zeros(())
            bound = tolerance.COPY_SLACK * np.nan_to_num(size, nan=0, posinf=0)
            return bool(replace(expected, bound=bound).wrong(fake).any())

        return {each for each, expected, fake in self.impostors() if differs(expected, fake)}

    @cached_property
    def merit(self) -> tuple[bool, bool, float]:
        if not self.expected:
            return False, False, 0.0
        outputs = [each for each in self.expected[0].values() if each.value.size]
        known = (np.isfinite(each.value) & np.isfinite(each.bound) for each in outputs)
        share = min((float(np.mean(each)) for each in known), default=1.0)
        caught = all(each in self.exposed for each, _, _ in self.impostors())
        return share >= _TELLING, caught, share


class Trials:
    """Makes the trials of one test, and keeps count of what they could catch."""

    def __init__(self, op: Op, reference: Reference | None) -> None:
        self._op, self._reference = op, reference
        self._aims = data.aims(op)
        self._unlike: set[Impostor] = set()
        self._exposed: set[Impostor] = set()

    def single(self, call: Call, style: Style) -> Trial:
        return self._interpreted(call, style)[0]

    def telling(self, call: Call, opening: Style) -> list[Trial]:
        """The first style that is good enough or else the best, and one that the reference sees.

        A reference may refuse data outside its domain, but it must accept some style.
        """
        found: list[Trial] = []
        refusals: list[Exception] = []
        for style in dict.fromkeys((opening, *data.FALLBACKS)):
            trial, oracle = self._interpreted(call, style)
            if oracle and self._reference and style.moderate and not call.empty:
                try:
                    expected = [oracle.outputs, oracle.by_reference(self._reference)]
                except Exception as refusal:
                    refusals.append(refusal)
                    continue
                trial = replace(trial, expected=expected)
            found.append(trial)
            if all(trial.merit[:2]):
                break
        moderate = [trial for trial in found if trial.style.moderate]
        if refusals and not moderate:
            raise AssertionError(f"the reference fails on {call}: {refusals[0]!r}") from refusals[0]
        best = max(found, key=lambda trial: trial.merit)
        chosen = [best] if best.style.moderate else [best, *moderate[:1]]
        self._exposed.update(*(trial.exposed for trial in chosen))
        for trial in (trial for trial in found if not trial.exposed <= self._exposed):
            chosen.append(trial)
            self._exposed |= trial.exposed
        self._unlike.update(*(trial.unlike() for trial in found))
        return chosen

    def unexposed(self) -> set[Impostor]:
        """Those that differ from the op on some data, and that no trial would have caught."""
        return self._unlike - self._exposed

    def faulty(self, call: Call) -> Iterator[Trial]:
        """Trials whose last position is just past either end, where that is an IndexError."""
        for name in (name for name in self._aims if name in call.inputs):
            slot, sound = call.inputs[name], self.single(call, data.SIGNED).inputs
            low, high = limits(slot.dtype)
            size = max(call.sizes[aim.dim] for aim in self._aims[name])
            for position in (each for each in (size, -1) if low <= each <= high):
                distinct = tuple(map(slice, distinct_shape(slot.shape, slot.layout)))
                spoiled = np.array(sound[name][distinct])
                spoiled.flat[-1:] = position
                inputs = {**sound, name: np.broadcast_to(spoiled, slot.shape)}
                if self._oracle(call, inputs) is None:
                    yield Trial(call, data.SIGNED, inputs, [])

    def attempts(self, call: Call, style: Style) -> Iterator[dict[str, Array]]:
        """Values for the inputs, each time likelier to hold no position that is out of bounds."""
        rng = np.random.default_rng(list(f"{call}{style.name}".encode()))
        for attempt in range(data.ATTEMPTS if self._aims else 1):
            yield {name: self._values(rng, call, name, style, attempt) for name in call.inputs}

    def _interpreted(self, call: Call, style: Style) -> tuple[Trial, Oracle | None]:
        for inputs in self.attempts(call, style):
            if oracle := self._oracle(call, inputs):
                return Trial(call, style, inputs, [oracle.outputs]), oracle
        return Trial(call, style, inputs, []), None

    def _oracle(self, call: Call, inputs: Mapping[str, Array]) -> Oracle | None:
        try:
            return Oracle(self._op, arguments(call, inputs))
        except IndexError:
            return None

    def _values(
        self, rng: np.random.Generator, call: Call, name: str, style: Style, attempt: int
    ) -> Array:
        slot, aims = call.inputs[name], self._aims.get(name)
        shape = distinct_shape(slot.shape, slot.layout)
        # A real that feeds a position may well be an ordinary value too, so it starts as one.
        ordinary = attempt == 0 and slot.dtype.kind is not Kind.INT
        if aims is None or ordinary:
            values = data.draw(rng, shape, slot.dtype, style, call.longest)
        else:
            size = min(call.sizes[aim.dim] for aim in aims)
            span = data.span(size, all(aim.may_miss for aim in aims), attempt)
            values = data.positions(rng, shape, slot.dtype, span)
        return np.broadcast_to(values, slot.shape)


def arguments(call: Call, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments of the call, given an array for each input."""
    numbers = {name: inputs[name].item() for name in call.case.numbers if name in inputs}
    return {**inputs, **numbers, **call.attributes}


def _stored(value: Array, dtype: DType) -> Array:
    wide = value.astype(promote(DType.f64, DType(value.dtype.name)).numpy)
    with np.errstate(all="ignore"):
        return arithmetic.cast(wide, dtype, DType.f64)
