"""Matrix products, distances, convolutions, pooling and attention."""

from random import Random
from typing import Any

from benchmarks.data import Data
from benchmarks.workload import WIDE_FLOATS, Kind, Span, Workload
from benchmarks.workloads.common import family

_product = family("contractions", Kind.PRODUCT, copy_limit=None)
_window = family("windows", Kind.WINDOW, copy_limit=None)
_SIDE = Span(8, 8192)
IMAGES = {
    "B": Span(1, 16),
    "C": Span(2, 256),
    "O": Span(2, 256),
    "H": Span(4, 96),
    "W": Span(4, 96),
}


def _products(rng: Random) -> dict[str, Any]:
    """Mostly one large product; at times a batch of them, or a few rows as in decoding."""
    roll = rng.random()
    if roll < 0.15:
        return {"B": 1, "M": rng.choice([1, 1, 4, 8]), "K": _SIDE, "N": _SIDE}
    if roll < 0.35:
        return {"B": Span(2, 256), **dict.fromkeys("MKN", Span(4, 1024))}
    return {"B": 1, **dict.fromkeys("MKN", _SIDE)}


def _batch(s: Any, *sizes: int) -> Data:
    return Data((s.B, *sizes) if s.B > 1 else sizes)


PRODUCT = {
    "settings": _products,
    "work": lambda s: s.B * s.M * s.K * s.N,
    "result": lambda s: s.B * s.M * s.N,
}
LINEAR = {
    "formula": "y = x.reshape(-1, K) @ weight.T; y += bias; y = y.reshape(*x.shape[:-1], N)",
    "torch": "y = linear(x, weight, bias)",
    "onnx": "y = x @ Transpose(weight) + bias",
}
DISTANCES = {
    "formula": "y = a @ (-2 * b.T); y += vecdot(a, a)[:, None]; y += vecdot(b, b); "
    "sqrt(maximum(y, 0))",
    "torch": "cdist(a, b)",
    "onnx": "y = Gemm(a, b, (b * b).sum(1), alpha=-2.0, transB=1) + (a * a).sum(1, True); "
    "Sqrt(Relu(y))",
    "arguments": lambda s: {"a": Data((s.M, s.X)), "b": Data((s.N, s.X))},
    "settings": {"M": _SIDE, "N": _SIDE, "X": Span(3, 512)},
    "work": lambda s: s.M * s.N * s.X,
    "result": lambda s: s.M * s.N,
    "kind": Kind.EPILOGUE,
    "dtypes": WIDE_FLOATS,
    "slack": 20,  # The peers' quick formula cancels.
    "effort": 4,
}


def linear_arguments(s: Any) -> dict[str, Any]:
    return {"x": _batch(s, s.M, s.K), "weight": Data((s.N, s.K)), "bias": Data((s.N,))}


def convolution(rank: int) -> dict[str, Any]:
    """Of filters F wide in G groups, padded so that only the stride changes the image's size."""

    def plane(s: Any) -> tuple[int, ...]:
        return (s.H, s.W) if rank == 2 else (s.W,)

    def points(s: Any) -> int:
        return s.B * s.O * s.W * (s.H if rank == 2 else 1) // s.stride**rank

    def arguments(s: Any) -> dict[str, Any]:
        depthwise = s.groups == "each"
        return {
            "x": Data((s.B, s.O if depthwise else s.C, *plane(s))),
            "weight": Data((s.O, 1 if depthwise else s.C, *(s.F,) * rank)),
            "bias": Data((s.O,)),
            "stride": s.stride,
            "padding": s.F // 2,
            **({"groups": s.O} if depthwise else {}),
        }

    groups = "(1 if groups == 1 else O)"
    return {
        "arguments": arguments,
        "formula": None,
        "torch": f"conv{rank}d(x, weight, bias, stride, padding, 1, {groups})",
        "jax": f"lax.conv_general_dilated(x, weight, [stride] * {rank}, [(padding,) * 2] * {rank}, "
        f"feature_group_count={groups}) + bias.reshape(-1, *[1] * {rank})",
        "onnx": f"Conv(x, weight, bias, strides=[stride] * {rank}, pads=[padding] * {2 * rank}, "
        f"group={groups})",
        "work": lambda s: points(s) * s.F**rank * (1 if s.groups == "each" else s.C),
        "result": points,
        "effort": 2,
    }


def _pool(name: str, node: str, formula: str, **more: Any) -> Workload:
    """A window of 2 tiles the image, and one of 3 overlaps and is padded."""
    return _window(
        name,
        lambda s: {
            "x": Data((s.B, s.C, s.H, s.W)),
            "kernel_size": s.F,
            "stride": 2,
            "padding": s.F - 2,
        },
        None,
        torch=f"torch.nn.functional.{name}(x, kernel_size, 2, padding)",
        jax="pads = [(0, 0)] * 2 + [(padding,) * 2] * 2; "
        "over = lambda *fold: lax.reduce_window(x, *fold, (1, 1, F, F), (1, 1, 2, 2), pads); "
        + formula,
        onnx=f"{node}, kernel_shape=[F, F], strides=[2, 2], pads=[padding] * 4)",
        settings={"B": Span(1, 64), "C": Span(2, 512), "H": Span(4, 256), "W": Span(4, 256)},
        choices={"F": (2, 3)},
        **more,
    )


ATTENTION = {
    "formula": "q = q.reshape(B, k.shape[1], -1, L, E); s = q * E**-0.5 @ k[:, :, None].mT; "
    "s = s + triu(full((L, L), -inf, s.dtype), 1) if causal else s; "
    "(softmax(s, -1) @ v[:, :, None]).reshape(B, -1, L, E)",
    "torch": "scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)",
    "onnx": "Attention(q, k, v, is_causal=causal)",
    "effort": 4,
}
_FILTERS = {"F": (3, 3, 3, 1, 5), "stride": (1, 1, 1, 2), "groups": (1, 1, 1, 1, "each")}

WORKLOADS = [
    _product(
        "matmul",
        lambda s: {"a": _batch(s, s.M, s.K), "b": _batch(s, s.K, s.N)},
        "a @ b",
        **PRODUCT,
        common=True,
    ),
    _product(
        "linear",
        linear_arguments,
        **{k: f"{v}; y" for k, v in LINEAR.items()},
        **PRODUCT,
        common=True,
    ),
    _product("cdist", **DISTANCES),
    _window(
        "conv1d",
        **convolution(1),
        settings={**dict.fromkeys("CO", Span(2, 1024)), "B": Span(1, 16), "W": Span(16, 4096)},
        choices=_FILTERS,
    ),
    _window("conv2d", **convolution(2), settings=IMAGES, choices=_FILTERS, common=True),
    _window(
        "conv_transpose2d",
        lambda s: {
            "x": Data((s.B, s.C, s.H, s.W)),
            "weight": Data((s.C, s.O, s.F, s.F)),
            "bias": Data((s.O,)),
            "stride": 2,
            "padding": s.F // 2 - 1,
        },
        None,
        torch="conv_transpose2d(x, weight, bias, 2, padding)",
        jax="filters = weight.swapaxes(0, 1)[..., ::-1, ::-1]; "
        "pads = [(F - 1 - padding,) * 2] * 2; "
        "lax.conv_general_dilated(x, filters, (1, 1), pads, (2, 2)) + bias[:, None, None]",
        onnx="ConvTranspose(x, weight, bias, strides=[2, 2], pads=[padding] * 4)",
        settings=IMAGES,
        choices={"F": (2, 4)},
        work=lambda s: s.B * s.C * s.O * s.H * s.W * s.F**2,
        result=lambda s: 4 * s.B * s.O * s.H * s.W,
        effort=2,
    ),
    _pool("max_pool2d", "MaxPool(x", "over(-inf, lax.max)"),
    _pool("avg_pool2d", "AveragePool(x, count_include_pad=1", "over(0.0, lax.add) / F**2"),
    _window(
        "attention",
        lambda s: dict.fromkeys("qkv", Data((s.B, s.H, s.L, s.E))) | {"causal": bool(s.causal)},
        **ATTENTION,
        settings={"B": Span(1, 4), "H": Span(1, 32), "L": Span(4, 4096), "E": Span(16, 128)},
        choices={"causal": (0, 1)},
        work=lambda s: s.B * s.H * s.L**2 * s.E,
        common=True,
    ),
]
