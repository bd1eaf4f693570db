"""NumPy, with SciPy."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.case import Case
from benchmarks.data import DTYPES, HALVES
from benchmarks.formulas import as_tuple, formula_of, function

_ONE_STEP = ("pointwise", "layout", "indexing")


def arrays(case: Case) -> list[np.ndarray]:
    return [x.view(x.stored(seed)) for seed, x in enumerate(case.tensors.values())]


def prepare(case: Case) -> Callable[[], Any]:
    import scipy.ndimage
    import scipy.signal
    import scipy.sparse
    import scipy.spatial
    import scipy.special

    np.seterr(all="ignore")
    words = SimpleNamespace(
        np=np,
        scipy=scipy,
        rng=np.random.default_rng(0),
        windows=np.lib.stride_tricks.sliding_window_view,
        rsqrt=lambda x: 1 / np.sqrt(x),
        sigmoid=lambda x: 1 / (1 + np.exp(-x)),
        silu=lambda x: x / (1 + np.exp(-x)),
        gelu=lambda x: x * scipy.special.ndtr(x),
        softmax=_softmax,
        polar=_polar,
        recurrence=_recurrence,
    )
    vocabulary = [words, np, scipy.special]
    formula = function(case, formula_of(case, "numpy"), vocabulary, DTYPES.__getitem__)
    if case.dtype in HALVES and case.workload.group not in _ONE_STEP:
        formula = partial(_in_single_precision, formula, DTYPES[case.dtype])
    return partial(formula, *arrays(case))


def _softmax(x: np.ndarray, axis: int) -> np.ndarray:
    e = x - x.max(axis, keepdims=True)
    np.exp(e, out=e)
    e *= 1 / e.sum(axis, keepdims=True)
    return e


def _polar(r: np.ndarray, angle: np.ndarray) -> np.ndarray:
    y = np.empty(r.shape, np.result_type(r, 1j))
    np.multiply(r, np.cos(angle), out=y.real)
    np.multiply(r, np.sin(angle), out=y.imag)
    return y


def _recurrence(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the first axis, a step for each position."""
    a, h = np.ascontiguousarray(a), b.copy()
    for at in range(1, len(h)):
        h[at] += a[at] * h[at - 1]
    return h


def _in_single_precision(formula: Callable[..., Any], half: np.dtype, *inputs: Any) -> list[Any]:
    """NumPy has no BLAS for 16-bit floats, and would round them at every step."""
    results = formula(*(x.astype(np.float32) if x.dtype == half else x for x in inputs))
    return [y.astype(half) if y.dtype == np.float32 else y for y in as_tuple(results)]
