"""The checks that every generated test file runs on its op."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import cycle
from typing import Any

import numpy as np
import pytest

from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType
from opgen.ir.op import Op
from opgen.runtime.arrays.numpy import HOST
from opgen.runtime.tiling.record import Tiling
from opgen.testing import data, verdict
from opgen.testing.budget import chosen_budget
from opgen.testing.cases import Call
from opgen.testing.memory import Guarded, Layout, allocate
from opgen.testing.oracle import Expected, Oracle, Reference
from opgen.testing.plan import Planner, Probe
from opgen.testing.targets import Host, Target, entered
from opgen.testing.trials import Trial, Trials, arguments

_NO_COMPILER = pytest.mark.skipif(
    find_spec("numba_cuda") is None, reason="compiling CUDA kernels needs opgen[cuda]"
)
TARGETS = ("cpu", pytest.param("cuda", marks=_NO_COMPILER))


class Battery:
    """Each check raises an AssertionError that gives the call, its tiling and what went wrong."""

    def __init__(
        self, op: Op, function: Callable[..., Any], builder: Any, reference: Reference | None = None
    ) -> None:
        self._op, self._function, self._builder = op, function, builder
        self._reference = reference
        self._plans: dict[Target, list[Probe]] = {}

    def plan(self, target: Target) -> list[Probe]:
        """The calls that the checks make, the same on every run."""
        if target not in self._plans:
            planner = Planner(self._op, lambda call: self.tiling(call, target), chosen_budget())
            self._plans[target] = planner.plan(wide_indices=target == "cuda")
        return self._plans[target]

    def check_shapes(self, target: Target) -> None:
        """Contiguous arrays: empty, and of sizes around each vector, tile and block."""
        self.check_probes([p for p in self.plan(target) if p.call.dense], target)

    def check_layouts(self, target: Target) -> None:
        """Views, and inputs that are repeated."""
        self.check_probes([p for p in self.plan(target) if not p.call.dense], target)

    def check_special_values(self, target: Target) -> None:
        """NaN, infinities, both zeros, the limits of integers, and positions out of bounds."""
        trials = Trials(self._op, None)
        groups: dict[object, list[Probe]] = {}
        for probe in sorted(self.plan(target), key=lambda probe: abs(probe.call.elements - 2000)):
            groups.setdefault(probe.keys, []).append(probe)
        for probe in (each for group in groups.values() for each in group[:2]):
            for style in (data.FEW_SPECIALS, data.MANY_SPECIALS):
                self.check(trials.single(probe.call, style), probe.tiling, target)
            for trial in trials.faulty(probe.call):
                self.check(trial, probe.tiling, target)

    def check_example(self, number: int, target: Target) -> None:
        example = self._op.examples[number]
        oracle = Oracle(self._op, example.arguments)
        passed = dict(example.arguments)
        with entered(target) as host:
            # Lists are host data, so a GPU is given arrays of the dtypes that they would take.
            for x in self._op.signature.inputs if type(host) is not Host else ():
                if passed.get(x.name) is not None:
                    passed[x.name] = _guarded(passed[x.name], oracle.call.dtype(x.dtype))
            results = host.call(self._function, passed | self._placing(target))
        problems = self._wrong(results, [oracle.outputs, oracle.by_example(example.results)])
        raise_any(problems, f"{self._op.signature.name}, example {number + 1}, on {target}")

    def check_probes(self, probes: Sequence[Probe], target: Target) -> None:
        """Each on ordinary data, which must between them be able to show a lazy kernel."""
        trials = Trials(self._op, self._reference)
        seen = set()
        for probe, opening in zip(probes, cycle(data.OPENINGS)):
            for trial in trials.telling(probe.call, opening):
                first = probe.call.dense and probe.keys not in seen
                self.check(trial, probe.tiling, target, every_way=first)
                seen.add(probe.keys)
        blind = [f"{output} from {impostor}" for output, impostor in sorted(trials.unexposed())]
        if blind:
            raise AssertionError(
                f"the test data of {self._op.signature.name} cannot tell {' or '.join(blind)}: "
                "they differ by less than the rounding error that the spec's formula allows"
            )

    def check(self, trial: Trial, tiling: Tiling, target: Target, every_way: bool = False) -> None:
        """One call. With `every_way`, also with no `out=` and with an input as `out=`."""
        call = trial.call
        title = f"{self._op.signature.name}{call} on {target}, with {trial.style.name} data"
        title = "\n".join([title, *verdict.describe(tiling)])
        try:
            with entered(target, call.case.wide_indices) as host:
                problems = list(self._into_guarded(trial, host))
                if every_way and trial.expected and not problems:
                    problems = [*self._into_fresh(trial, host), *self._into_input(trial, host)]
        except Exception as error:
            error.add_note(title)
            raise
        raise_any(problems, title)

    def _into_guarded(self, trial: Trial, host: Host) -> Iterator[str]:
        inputs, outputs = _laid_out(trial.call, trial.inputs)
        before = {name: each.memory.copy() for name, each in inputs.items()}
        try:
            results = self._call(host, trial, inputs, tuple(outputs.values()))
        except IndexError:
            if trial.expected:
                raise
        else:
            if trial.expected:
                yield from self._wrong(results, trial.expected)
            else:
                yield "a position is out of bounds, but no IndexError was raised"
            yield from verdict.stray_writes(outputs)
            yield from verdict.changed_inputs(inputs, before)

    def _into_fresh(self, trial: Trial, host: Host) -> Iterator[str]:
        inputs, _ = _laid_out(trial.call, trial.inputs)
        problems = self._wrong(self._call(host, trial, inputs, ()), trial.expected)
        yield from (f"with no out=: {each}" for each in problems)
        inferred = self._builder.infer(**arguments(trial.call, trial.inputs))
        outputs = trial.call.outputs
        for name, got in zip(outputs, inferred if len(outputs) > 1 else [inferred], strict=True):
            if (got.shape, got.dtype) != (outputs[name].shape, outputs[name].dtype):
                yield f"infer gives {got} for {name}"

    def _into_input(self, trial: Trial, host: Host) -> Iterator[str]:
        """An output overwrites the first input that it fits."""
        call = trial.call
        inputs, outputs = _laid_out(call, trial.inputs)
        fits = ((x, y) for x in inputs for y in outputs if call.inputs[x] == call.outputs[y])
        if pair := next(fits, None):
            outputs[pair[1]] = inputs[pair[0]]
            results = self._call(host, trial, inputs, tuple(outputs.values()))
            problems = self._wrong(results, trial.expected)
            yield from (f"with out={pair[0]}: {each}" for each in problems)

    def _call(
        self, host: Host, trial: Trial, inputs: Mapping[str, Guarded], out: tuple[Guarded, ...]
    ) -> tuple[Array, ...]:
        passed = arguments(trial.call, trial.inputs) | dict(inputs) | self._placing(host.device)
        return host.call(self._function, passed, out)

    def _placing(self, target: Target) -> dict[str, Target]:
        return {"device": target} if self._op.signature.takes_device else {}

    def _wrong(
        self, results: Sequence[Array], sources: Sequence[Mapping[str, Expected]]
    ) -> list[str]:
        return [
            line
            for name, got in zip(sources[0], results, strict=True)
            for line in verdict.wrong_values(name, got, [s[name] for s in sources if name in s])
        ]

    def tiling(self, call: Call, target: Target) -> Tiling:
        arrays = {n: allocate(s.shape, s.dtype, s.layout).array for n, s in call.inputs.items()}
        arrays |= {n: np.zeros((), call.inputs[n].dtype.numpy) for n in call.case.numbers}
        passed, signature = arguments(call, arrays), self._op.signature
        outs = (allocate(s.shape, s.dtype, s.layout).array for s in call.outputs.values())
        # The builder's own `tiling` takes no `out`, whose strides also go into the keys.
        with entered(target, call.case.wide_indices):
            tiling: Tiling = self._builder.operator.tiling(
                [passed.get(each.name) for each in signature.inputs],
                [passed.get(each.name) for each in signature.attributes],
                target,
                call.case.keepdims,
                [HOST.library.layout(out, "out") for out in outs],
            )
        return tiling


def _guarded(values: Any, dtype: DType) -> Guarded:
    guarded = allocate(np.shape(values), dtype, Layout.CONTIGUOUS)
    guarded.fill(np.asarray(values, dtype.numpy))
    return guarded


def _laid_out(
    call: Call, values: Mapping[str, Array]
) -> tuple[dict[str, Guarded], dict[str, Guarded]]:
    """The inputs that are arrays, filled, and the outputs, poisoned."""
    slots = {n: s for n, s in {**call.inputs, **call.outputs}.items() if n not in call.case.numbers}
    arrays = {name: allocate(s.shape, s.dtype, s.layout) for name, s in slots.items()}
    for name, guarded in arrays.items():
        guarded.fill(values.get(name))
    outputs = {name: arrays.pop(name) for name in call.outputs}
    return arrays, outputs


def raise_any(problems: Sequence[str], title: str) -> None:
    if problems:
        raise AssertionError("\n".join([*problems, f"in {title}"]))
