"""Guards against timing the wrong computation. The ops' own tests judge their accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod, sqrt
from typing import Any

import numpy as np

from benchmarks.case import Case
from benchmarks.formulas import as_tuple

_SAMPLED, _AT_EACH_END = 4096, 128
_TOLERANCES = {"f16": 1e-2, "bf16": 5e-2, "f64": 1e-6}
_SINGLE_TOLERANCE = 2e-4
_LENIENT_TOLERANCE = 5e-3
"""A peer whose long sums drift is still timed."""
_F16_STEP = float(np.finfo(np.float16).smallest_subnormal)
_STRAY_SHARE = 0.02


@dataclass(frozen=True)
class Sample:
    """Enough of a result to check it in another process: both ends, and places at random."""

    shape: tuple[int, ...]
    dtype: str
    nbytes: int
    values: np.ndarray


def samples(results: Any) -> list[Sample]:
    return [_sample(each) for each in as_tuple(results)]


def _sample(result: Any) -> Sample:
    is_torch = hasattr(result, "detach")
    x = result.detach() if is_torch else np.asarray(result)
    shape, size = tuple(x.shape), prod(x.shape)
    if size > _SAMPLED:
        ends = np.arange(-_AT_EACH_END, _AT_EACH_END) % size
        places = np.concatenate([ends, np.random.default_rng(0).integers(size, size=_SAMPLED)])
        x = x[np.unravel_index(places, shape)]
    values = np.array(x.reshape(-1).tolist()) if is_torch else x.reshape(-1)
    wide = values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)
    return Sample(shape, str(x.dtype).removeprefix("torch."), size * x.itemsize, wide)


def fault(
    case: Case, found: Sequence[Sample], expected: Sequence[Sample], lenient: bool = False
) -> str | None:
    """What is wrong with a contender's results, if anything."""
    if [x.shape for x in found] != [x.shape for x in expected]:
        return f"gives shapes {[x.shape for x in found]}, not {[x.shape for x in expected]}"
    for at, (got, right) in enumerate(zip(found, expected, strict=True)):
        if wrong := _differences(case, got, right.values, lenient):
            return f"result {at} differs in {wrong} of {len(got.values)} sampled elements"
    return None


def _differences(case: Case, got: Sample, right: np.ndarray, lenient: bool) -> int:
    workload, values = case.workload, got.values
    tolerance = workload.slack * max(
        _TOLERANCES.get(dtype, _SINGLE_TOLERANCE)
        for dtype in (case.dtype, case.attributes.get("dtype", case.dtype))
    )
    tolerance = max(tolerance, _LENIENT_TOLERANCE * lenient)
    if "int" in got.dtype or got.dtype == "bool":
        tolerance = 0
    if got.dtype == "float16":
        right = np.where(abs(right) >= 65520, np.copysign(np.inf, right), right)
    finite = abs(right[np.isfinite(right)])
    least = tolerance * finite.sum() / max(len(finite), 1) + _F16_STEP * (got.dtype == "float16")
    close = np.isclose(values, right, tolerance, least)
    if workload.dropped:
        zeroed, expected = (values == 0) & ~close, workload.dropped * len(values)
        if abs(zeroed.sum() - expected) > 6 * sqrt(expected):
            return len(values)
        close |= zeroed
    wrong = int((~close).sum())
    return 0 if workload.jumps and wrong <= _STRAY_SHARE * len(values) + 1 < len(values) else wrong
