"""Calls that between them launch every kind of CUDA kernel, each with a NumPy reference."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from ml_dtypes import bfloat16, finfo
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from gpu import forms
from opgen import ops
from opgen.runtime.cuda.launcher import ptx_of
from opgen.runtime.tiling.record import Launch


@dataclass(frozen=True)
class Call:
    op: str
    arguments: tuple[Any, ...]
    """Tensors are arrays, or `TensorType`s for a call that is only compiled."""

    @property
    def package(self) -> ModuleType:
        return forms if self.op in forms.__all__ else ops

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(self.package, self.op)

    @property
    def launches(self) -> tuple[Launch, ...]:
        builder = getattr(self.package, self.op.title().replace("_", "") + "Op")
        return builder.tiling(*self.arguments, device="cuda").launches

    def ptx(self, launch: Launch) -> str:
        return ptx_of(f"{self.package.__name__}._{self.op}", launch)

    @property
    def kernels(self) -> list[str]:
        return [self.ptx(launch) for launch in self.launches]

    def check(self, results: Any) -> None:
        """Raises unless the results are the reference's, but for a few roundings."""
        with np.errstate(invalid="ignore"):
            expected = _REFERENCES[self.op](*map(_widened, self.arguments))
        for got, wanted in zip(as_tuple(results), as_tuple(expected), strict=True):
            assert got.shape == np.shape(wanted)
            if got.dtype.kind in "biu":
                assert_array_equal(got, wanted)
                continue
            # Sums cancel, so their error goes by the size of the largest results.
            eps, scale = float(finfo(got.dtype).eps), np.abs(wanted[np.isfinite(wanted)]).max()
            rtol, atol = (eps, 1e-6 * scale) if got.itemsize == 2 else (16 * eps, 8 * eps * scale)
            assert_allclose(_widened(got), wanted, rtol, atol)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _widened(x: Any) -> Any:
    real = isinstance(x, np.ndarray) and x.dtype.kind not in "biuc"
    return x.astype(np.float64) if real else x


def _layer_norm(x, weight, bias):
    deviation = np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return (x - x.mean(-1, keepdims=True)) / deviation * weight + bias


def _max_plus(a, b):
    sums = a[:, :, None] + b
    return sums.max(1), sums.argmax(1)


def _correlate(x, taps):
    length = taps.shape[1]
    return taps @ np.lib.stride_tricks.sliding_window_view(np.pad(x, (1, length - 2)), length).T


def _decaying(x, rate, axis):
    y = x.copy()
    steps, rates = np.moveaxis(y, axis, 0), np.moveaxis(rate, axis, 0)
    for n in range(1, len(steps)):
        steps[n] += rates[n] * steps[n - 1]
    return y


def _totals(x, to, size):
    y = np.zeros((size, x.shape[1]), np.result_type(x, np.int64))
    np.add.at(y, to, x)
    return y


def _differences(u):
    below = np.pad(u[1:], ((0, 1), (0, 0)))
    return below - np.pad(u[:, :-1], ((0, 0), (1, 0)), constant_values=2) + u


_REFERENCES: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "matmul")},
    **{name: getattr(np, name) for name in ("tanh", "sum", "mean", "max")},
    "polar": lambda magnitude, angle: magnitude * np.exp(1j * angle),
    "softmax": softmax,
    "layer_norm": _layer_norm,
    "max_plus": _max_plus,
    "correlate": _correlate,
    "extremes": lambda x: (x.argmin(0), x.argmax(0), abs(x).argmin(0), abs(x).argmax(0)),
    "running_sum": np.cumsum,
    "decaying": _decaying,
    "totals": _totals,
    "peaks": lambda x, to, size: np.array([x[to == at].max() for at in range(size)]),
    "differences": _differences,
    "take": lambda table, ids: table[ids],
    "embed": lambda table, ids: table[ids],
}


def noise(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def whole(stop: int, *shape: int, dtype: Any = np.int64) -> np.ndarray:
    return np.random.default_rng([stop, *shape]).integers(stop, size=shape).astype(dtype)


def _peaks_with_nan() -> np.ndarray:
    """Positions 0 and 1 get only negative numbers, and position 2 gets a NaN."""
    x = noise(3000)
    x[_TO < 2] = -np.abs(x[_TO < 2])
    x[np.argmax(_TO == 2)] = -np.nan
    return x


def _overflowing_decays() -> tuple[np.ndarray, np.ndarray]:
    """The product of the first two overflows, but no result does."""
    x, rate = noise(2, 300), np.tanh(noise(2, 300))
    x[:, 0], rate[:, :2] = 2.0**-100, 2.0**100
    return x, rate


def _call(op: str, *arguments: Any) -> Call:
    return Call(op, arguments)


_TO = whole(11, 3000)

CALLS = {
    "aligned": _call("add", noise(40, 64), noise(2560).reshape(40, 64)),
    "bytes": _call("add", whole(256, 5003, dtype=np.uint8), whole(99, 5003, dtype=np.uint8)),
    "halves": _call("tanh", noise(5003, dtype=np.float16)),
    "offset and number": _call("subtract", noise(2100)[1:], 0.25),
    "shifted with a row": _call("multiply", noise(5, 1001), noise(1001)),
    "divided by a column": _call("divide", noise(9, 520), noise(9, 1)),
    "transposed with a column": _call("add", noise(70, 33).T, noise(33, 1)),
    "transposed in groups": _call("tanh", noise(72, 100, dtype=np.float16).T),
    "no read in groups": _call("tanh", noise(9, 301)[:, ::-1]),
    "not hoisted": _call("polar", noise(3, 100), noise(100)),
    "short rows": _call("softmax", noise(300, 10), 1),
    "rows in registers": _call("softmax", noise(5, 1024), 1),
    "shifted rows": _call("softmax", noise(5, 1001, dtype=bfloat16), 1),
    "rows of five warps": _call("layer_norm", noise(5, 3840), noise(3840), noise(3840)[::-1]),
    "rows for a whole block": _call("softmax", noise(129, 24_601), 1),
    "split rows": _call("softmax", noise(2, 50257), 1),
    "columns": _call("softmax", noise(7, 260), 0),
    "odd columns": _call("max", noise(40, 101), 0),
    "columns with much state": _call("extremes", noise(40, 136, dtype=float)),
    "split columns": _call("sum", noise(300, 64), 0),
    "long columns": _call("mean", noise(9000, 32), 0),
    "blocked": _call("matmul", noise(133, 37), noise(37, 68)),
    "blocked, long and transposed": _call("matmul", noise(300, 40).T, noise(33, 300).T),
    "blocked in f64": _call("matmul", noise(70, 16, dtype=float), noise(16, 36, dtype=float)),
    "blocked with positions": _call("max_plus", noise(40, 19), noise(19, 70)),
    "blocked with bounds": _call("correlate", noise(150), noise(40, 5)),
    "scan in a warp": _call("running_sum", noise(9, 124), 1),
    "scan in a block": _call("decaying", noise(2, 2500), np.tanh(noise(2500, 2)).reshape(2, -1), 1),
    "scan in order": _call("decaying", *_overflowing_decays(), 1),
    "long scan": _call("running_sum", noise(20_001), 0),
    "scan of columns": _call("running_sum", noise(50, 72), 0),
    "atomic sum": _call("totals", noise(3000, 12), _TO, 11),
    "atomic sum of integers": _call("totals", whole(200, 3000, 1, dtype=np.uint8), _TO, 11),
    "atomic maximum": _call("peaks", _peaks_with_nan(), _TO, 11),
    "scatter of bools": _call("peaks", whole(8, 90) == 0, _TO[:90], 11),
    "shifted reads": _call("differences", noise(9, 132)),
    "gathered lanes": _call("take", noise(50), whole(50, 7, 100)),
    "gathered rows": _call("embed", noise(50, 136, dtype=bfloat16), whole(50, 21)),
}
