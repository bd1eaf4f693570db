"""What is timed: each op at each shape, and how a skilled user writes it in NumPy and in torch.

Nothing here knows of a device, and torch is passed in, so that only its own process loads it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

SHAPES = {
    "tiny": (8, 128),
    "medium": (256, 1000),
    "large": (4096, 4096),
    "odd": (1021, 4097),
    "short": (25_600, 10),
}


def _polar(abs, angle):
    result = np.empty(np.broadcast_shapes(abs.shape, angle.shape), np.complex64)
    if angle.size < abs.size:
        return np.multiply(abs, np.cos(angle) + 1j * np.sin(angle), out=result)
    np.multiply(abs, np.cos(angle), out=result.real)
    np.multiply(abs, np.sin(angle), out=result.imag)
    return result


def _softmax(x, axis=-1):
    e = x - x.max(axis, keepdims=True)
    np.exp(e, out=e)
    e *= 1 / e.sum(axis, keepdims=True)
    return e


def _rms_scale(x, eps):
    return 1 / np.sqrt(np.einsum("ij,ij->i", x, x)[:, None] / x.shape[-1] + eps)


def _layer_norm(x, weight, bias):
    d = x - x.mean(-1, keepdims=True)
    d *= _rms_scale(d, 1e-5)
    d *= weight
    d += bias
    return d


def _rms_norm(x, weight):
    y = x * _rms_scale(x, 1e-6)
    y *= weight
    return y


def _gelu(x):
    from scipy.special import ndtr

    y = ndtr(x)
    y *= x
    return y


def _silu(x):
    y = np.negative(x)
    np.exp(y, out=y)
    y += 1
    return np.divide(x, y, out=y)


@dataclass(frozen=True)
class Workload:
    op: str
    """The name in `opgen.ops`."""
    inputs: str
    """A letter for each: M is a matrix of the case's shape, and R is one row of it."""
    numpy: Callable[..., Any]
    torch: Callable[[Any], Callable[..., Any]]
    """Gives the function from the torch module, so that no look-up is timed."""
    keywords: dict[str, Any] = field(default_factory=dict)
    """For the op. The peers' functions have them built in."""


def _reduction(op: str, peer: str, axis: int | None) -> Workload:
    method = getattr(np.ndarray, op)

    def in_torch(torch):
        function = getattr(torch, peer)
        return function if axis is None else lambda x: function(x, axis)

    return Workload(op, "M", lambda x: method(x, axis), in_torch, {"axis": axis})


def _torch_layer_norm(torch):
    return lambda x, weight, bias: torch.layer_norm(x, weight.shape, weight, bias)


def _torch_rms_norm(torch):
    return lambda x, weight: torch.rms_norm(x, weight.shape, weight, 1e-6)


WORKLOADS = {
    "tanh": Workload("tanh", "M", np.tanh, lambda torch: torch.tanh),
    "exp": Workload("exp", "M", np.exp, lambda torch: torch.exp),
    "gelu": Workload("gelu", "M", _gelu, lambda torch: torch.nn.functional.gelu),
    "silu": Workload("silu", "M", _silu, lambda torch: torch.nn.functional.silu),
    "add": Workload("add", "MM", np.add, lambda torch: torch.add),
    "subtract-row": Workload("subtract", "MR", np.subtract, lambda torch: torch.sub),
    "multiply": Workload("multiply", "MM", np.multiply, lambda torch: torch.mul),
    "divide": Workload("divide", "MM", np.divide, lambda torch: torch.div),
    "polar": Workload("polar", "MM", _polar, lambda torch: torch.polar),
    "polar-row": Workload(
        "polar", "MR", _polar, lambda torch: lambda r, t: r * torch.complex(t.cos(), t.sin())
    ),
    "sum-all": _reduction("sum", "sum", None),
    "sum-rows": _reduction("sum", "sum", -1),
    "sum-columns": _reduction("sum", "sum", 0),
    "mean-rows": _reduction("mean", "mean", -1),
    "max-rows": _reduction("max", "amax", -1),
    "max-columns": _reduction("max", "amax", 0),
    "softmax": Workload("softmax", "M", _softmax, lambda torch: lambda x: torch.softmax(x, -1)),
    "softmax-columns": Workload(
        "softmax",
        "M",
        lambda x: _softmax(x, 0),
        lambda torch: lambda x: torch.softmax(x, 0),
        {"axis": 0},
    ),
    "layer_norm": Workload("layer_norm", "MRR", _layer_norm, _torch_layer_norm),
    "rms_norm": Workload("rms_norm", "MR", _rms_norm, _torch_rms_norm),
}


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, int]

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.name]

    def inputs(self) -> list[np.ndarray]:
        """The same float32 arrays in every process."""
        rng = np.random.default_rng(0)
        shapes = {"M": self.shape, "R": self.shape[1:]}
        return [rng.standard_normal(shapes[each], np.float32) for each in self.workload.inputs]

    def check(self, result: np.ndarray) -> None:
        """Guards against timing the wrong computation. The ops' own tests judge their accuracy."""
        exact = [each.astype(np.float64) for each in self.inputs()]
        expected = self.workload.numpy(*exact)
        # Sums cancel, so their error goes by the size of the terms, which is about 1.
        terms = exact[0].size // np.size(expected)
        np.testing.assert_allclose(result, expected, rtol=2e-5, atol=1e-5 * terms**0.5)
        assert result.dtype in (np.float32, np.complex64), f"{self.name} gives {result.dtype}"
