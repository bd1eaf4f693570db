"""The call of each example that is timed, and how its work grows with its sizes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Data:
    """An input that is not drawn yet, so that sizes can be studied that no memory would hold."""

    shape: tuple[int, ...]
    low: float = -1
    high: float = 1
    dtype: str = "float32"

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(self.low, self.high, self.shape).astype(self.dtype)


@dataclass(frozen=True)
class Workload:
    sizes: Mapping[str, tuple[int, int]]
    """For each, a usual value and one that suits no vector or tile. Any can change alone."""
    arguments: Callable[[Any], dict[str, Any]]
    """The keywords of the call, given the sizes as attributes."""
    work: Callable[[Any], int]
    """The number of points in the largest sum or map of the op's formula."""


def _attention(s):
    q, k = Data((s.B, s.G * s.sharing, s.L, s.E)), Data((s.B, s.G, s.L, s.E))
    return {"q": q, "k": k, "v": k, "causal": True}


def _int4(s):
    return {
        "packed": Data((s.R, s.G * s.group // 2), 0, 256, "uint8"),
        "scales": Data((s.R, s.G), 0.01, 0.1),
        "zeros": Data((s.R, s.G), 6, 10),
    }


def _convolution(s):
    return {
        "x": Data((s.B, s.C, s.H, s.W)),
        "weight": Data((s.O, s.C, 3, 3)),
        "bias": Data((s.O,)),
        "padding": 1,
    }


def _options(s):
    return {
        "spot": Data((s.N,), 50, 150),
        "strike": Data((s.N,), 50, 150),
        "years": Data((s.N,), 0.1, 5),
        "volatility": Data((s.N,), 0.1, 0.6),
        "rate": 0.03,
    }


def _positions(s):
    return {
        "quantity": Data((s.N,)),
        "sensitivity": Data((s.N, s.F)),
        "book": Data((s.N,), 0, s.B, "int64"),
        "books": s.B,
    }


WORKLOADS = {
    "rope": Workload(
        {"H": (32, 12), "L": (1024, 1021), "P": (64, 40)},
        lambda s: {
            "x": Data((s.H, s.L, 2 * s.P)),
            "cos": Data((s.L, s.P)),
            "sin": Data((s.L, s.P)),
        },
        lambda s: s.H * s.L * 2 * s.P,
    ),
    "grouped_attention": Workload(
        {"B": (1, 3), "G": (4, 2), "sharing": (4, 3), "L": (512, 333), "E": (64, 80)},
        _attention,
        lambda s: s.B * s.G * s.sharing * s.L**2 * s.E,
    ),
    "dequantize_int4": Workload(
        {"R": (1024, 1001), "G": (32, 43), "group": (128, 40)},
        _int4,
        lambda s: s.R * s.G * s.group,
    ),
    "linear_gelu": Workload(
        {"M": (512, 197), "K": (768, 777), "N": (3072, 1001)},
        lambda s: {"x": Data((s.M, s.K)), "weight": Data((s.N, s.K)), "bias": Data((s.N,))},
        lambda s: s.M * s.K * s.N,
    ),
    "add_rms_norm": Workload(
        {"L": (512, 1021), "D": (4096, 1001)},
        lambda s: {"x": Data((s.L, s.D)), "residual": Data((s.L, s.D)), "weight": Data((s.D,))},
        lambda s: s.L * s.D,
    ),
    "cross_entropy": Workload(
        {"N": (256, 127), "V": (32_000, 50_257)},
        lambda s: {"logits": Data((s.N, s.V), -8, 8), "labels": Data((s.N,), 0, s.V, "int64")},
        lambda s: s.N * s.V,
    ),
    "conv2d": Workload(
        {"B": (8, 3), "C": (64, 35), "O": (64, 50), "H": (56, 61), "W": (56, 75)},
        _convolution,
        lambda s: s.B * s.C * s.O * s.H * s.W * 9,
    ),
    "sobel": Workload(
        {"C": (3, 5), "H": (1080, 333), "W": (1920, 777)},
        lambda s: {"image": Data((s.C, s.H, s.W), 0, 1)},
        lambda s: s.C * s.H * s.W,
    ),
    "resize_bilinear": Workload(
        {"B": (2, 7), "H": (360, 375), "W": (640, 499), "P": (720, 299), "Q": (1280, 299)},
        lambda s: {"image": Data((s.B, 3, s.H, s.W), 0, 1), "height": s.P, "width": s.Q},
        lambda s: s.B * 3 * s.P * s.Q,
    ),
    "histogram": Workload(
        {"C": (3, 1), "H": (1080, 1333), "W": (1920, 777)},
        lambda s: {"image": Data((s.C, s.H, s.W), 0, 256, "uint8")},
        lambda s: s.C * s.H * s.W,
    ),
    "black_scholes": Workload({"N": (1 << 20, 300_007)}, _options, lambda s: s.N),
    "moving_average": Workload(
        {"S": (1000, 503), "D": (2520, 1259)},
        lambda s: {"prices": Data((s.S, s.D), 50, 150), "alpha": 0.1},
        lambda s: s.S * s.D,
    ),
    "max_drawdown": Workload(
        {"S": (10_000, 503), "D": (252, 1259)},
        lambda s: {"prices": Data((s.S, s.D), 50, 150)},
        lambda s: s.S * s.D,
    ),
    "rolling_volatility": Workload(
        {"S": (500, 101), "P": (1000, 1259), "K": (20, 63)},
        lambda s: {"returns": Data((s.S, s.P + s.K - 1), -0.05, 0.05), "window": s.K},
        lambda s: s.S * s.P * s.K,
    ),
    "book_exposure": Workload(
        {"N": (100_000, 200_003), "F": (32, 11), "B": (500, 37)}, _positions, lambda s: s.N * s.F
    ),
    "gravity": Workload(
        {"N": (2048, 1001)},
        lambda s: {"position": Data((s.N, 3)), "mass": Data((s.N,), 0, 1), "softening": 0.01},
        lambda s: s.N**2 * 3,
    ),
    "pairwise_distances": Workload(
        {"M": (1024, 2003), "N": (1024, 1001), "X": (64, 3)},
        lambda s: {"a": Data((s.M, s.X)), "b": Data((s.N, s.X))},
        lambda s: s.M * s.N * s.X,
    ),
    "heat_step": Workload(
        {"H": (2048, 1001), "W": (2048, 777)},
        lambda s: {"u": Data((s.H, s.W)), "rate": 0.2},
        lambda s: s.H * s.W,
    ),
    "wave_step": Workload(
        {"Z": (128, 67), "Y": (128, 101), "X": (128, 135)},
        lambda s: dict.fromkeys(("u", "previous", "speed"), Data((s.Z, s.Y, s.X))) | {"dt": 0.5},
        lambda s: s.Z * s.Y * s.X,
    ),
}

SHAPES = ("usual", "odd")


@dataclass(frozen=True)
class Call:
    name: str
    sizes: Mapping[str, int]

    @classmethod
    def at(cls, name: str, shape: str) -> "Call":
        column = SHAPES.index(shape)
        return cls(name, {size: values[column] for size, values in WORKLOADS[name].sizes.items()})

    def __str__(self) -> str:
        return ", ".join(f"{name}={size}" for name, size in self.sizes.items())

    def scaled(self, size: str, factor: int) -> "Call":
        return replace(self, sizes={**self.sizes, size: factor * self.sizes[size]})

    @property
    def arguments(self) -> dict[str, Any]:
        return WORKLOADS[self.name].arguments(SimpleNamespace(**self.sizes))

    @property
    def work(self) -> int:
        return WORKLOADS[self.name].work(SimpleNamespace(**self.sizes))
