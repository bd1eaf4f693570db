"""Draws cases from a seed. A case depends on the seed and on its place, not on the other cases."""

import math
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random

from benchmarks.case import INPUTS, SIZES, Case
from benchmarks.data import DTYPES
from benchmarks.workload import Span, Workload

FOOTPRINTS = {
    "tiny": (2 << 10, 16 << 10),
    "cache": (256 << 10, 4 << 20),
    "large": (72 << 20, 100 << 20),
}
"""Bytes of inputs and result."""
WORK = {"tiny": (1 << 13, 1 << 15), "cache": (1 << 22, 1 << 26), "large": (1 << 29, 1 << 32)}
"""Multiply-adds. A case grows until it reaches either its footprint or its work."""

_DTYPE_WEIGHTS = {"f32": 70, "bf16": 10, "f64": 8, "f16": 4, "i32": 5, "i64": 5}
_OTHER_DTYPE_WEIGHT = 3
_LAYOUT_WEIGHTS = {"contiguous": 86, "transposed": 6, "sliced": 6, "stepped": 2}
_ODD_SHARE = 0.3
_JITTER = 0.15
"""How far along its span one size may be from the others."""
_STEPS = 512


def draw(workloads: Iterable[Workload], seed: int, draws: int = 1) -> list[Case]:
    """In a random order, so that the start of a run is a fair sample of it."""
    cases = [case for each in workloads for case in _cases_of(each, seed, draws)]
    return sorted(cases, key=lambda case: Random(f"{seed} {case}").random())


def _cases_of(workload: Workload, seed: int, draws: int) -> Iterator[Case]:
    """Each draw is forward at every size and backward at one; twice and at all, if common."""
    forward, backward = (2, len(SIZES)) if workload.common else (1, 1)
    for turn in range(draws * forward):
        yield from (draw_case(workload, size, "forward", f"{seed} {turn}") for size in SIZES)
    first = Random(f"{seed} {workload.name}").randrange(len(SIZES))
    for turn in range(draws * backward * workload.backward):
        size = SIZES[(first + turn) % len(SIZES)]
        yield draw_case(workload, size, "backward", f"{seed} {turn}")


def draw_case(workload: Workload, size: str, direction: str, seed: int | str) -> Case:
    rng, backward = Random(f"{seed} {workload.name} {size} {direction}"), direction == "backward"
    dtypes = [d for d in workload.dtypes if not (backward and DTYPES[d].kind in "biu")]
    (dtype,) = rng.choices(dtypes, [_DTYPE_WEIGHTS.get(d, _OTHER_DTYPE_WEIGHT) for d in dtypes])
    (layout,) = rng.choices(list(_LAYOUT_WEIGHTS), list(_LAYOUT_WEIGHTS.values()))
    inputs = "torch" if backward else rng.choice(INPUTS)
    case = Case(workload.name, workload.settings(rng), size, dtype, inputs, layout, direction)
    case = fit(case, _between(rng, *FOOTPRINTS[size]), _between(rng, *WORK[size]), rng)
    laid_out = any(x.layout == layout for x in case.tensors.values())
    return case if laid_out else replace(case, layout="contiguous")


def fit(case: Case, footprint: float, work: float, rng: Random) -> Case:
    """Puts a size in place of each span: the largest that keep the case within both limits."""
    spans = {name: span for name, span in case.settings.items() if isinstance(span, Span)}
    shifts = {name: rng.uniform(-_JITTER, _JITTER) for name in spans}
    odd = rng.random() < _ODD_SHARE

    def grown(step: int) -> Case:
        along = step / _STEPS * (1 + 2 * _JITTER) - _JITTER
        sizes = {name: _size(span, along + shifts[name], odd) for name, span in spans.items()}
        return replace(case, settings={**case.settings, **sizes})

    def load(step: int) -> float:
        trial = grown(step)
        return max(trial.footprint / footprint, trial.work * case.workload.effort / work)

    return grown(max(bisect(range(_STEPS + 1), 1, key=load) - 1, 0))


def _size(span: Span, along: float, odd: bool) -> int:
    """An odd number, or one such as models use: at most three bits, and then zeros."""
    size = round(span.low * (span.high / span.low) ** min(max(along, 0), 1))
    zeros = max(size.bit_length() - 3, 0)
    return size | 1 if odd else max(size >> zeros << zeros, span.low)


def _between(rng: Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
