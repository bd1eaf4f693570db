"""Softmax, norms and losses."""

from typing import Any

from benchmarks.data import Data
from benchmarks.workload import Kind, Span
from benchmarks.workloads.common import along, block, family, rows, shape

_norm = family("norms", Kind.MULTI_STEP, rows)
_loss = family("losses", Kind.MULTI_STEP, rows)
_IMAGES = {"B": Span(1, 64), "K": Span(1, 32), "H": Span(2, 256), "W": Span(2, 256)}
"""With K channels in each group."""
_GROUPS = {"G": (4, 8, 32)}


def _affine(size: int, *names: str) -> dict[str, Data]:
    return dict.fromkeys(names or ("weight", "bias"), Data((size,), 0.5, 1.5))


def _along(s: Any) -> dict[str, Any]:
    return {"x": block(s, -5, 5), "axis": s.axis}


def _images(s: Any) -> Data:
    return Data((s.B, s.G * s.K, s.H, s.W), -3, 3)


def _pair(low: float = -3, high: float = 3) -> Any:
    return lambda s: {"x": block(s), "target": block(s, low, high, learnable=False)}


def rms_norm(x: str, then: str = "y") -> dict[str, str]:
    """The formulas of the norm of `x`, which bind it to `y` and then give `then`."""
    steps = {
        "formula": "h * rsqrt((h * h).mean(-1, keepdims=True) + 1e-6) * weight",
        "numpy": "h * rsqrt(vecdot(h, h)[..., None] / C + 1e-6); y *= weight",
        "torch": "rms_norm(h, (C,), weight, 1e-6)",
        "onnx": "RMSNormalization(h, weight, epsilon=1e-6)",
    }
    return {library: f"h = {x}; y = {text}; {then}" for library, text in steps.items()}


def residual_arguments(s: Any) -> dict[str, Any]:
    return {"x": block(s), "residual": block(s)} | _affine(s.C, "weight")


ADD_RMS_NORM = rms_norm("x + residual", "y, h") | {
    "onnx": "y = SkipSimplifiedLayerNormalization(x, residual, weight, epsilon=1e-6, outputs=4); "
    "y[0], y[3]"
}
CROSS_ENTROPY = {
    "result": lambda s: s.R,
    "formula": None,
    "numpy": "e = x - x.max(-1, keepdims=True); picked = e[arange(R), target]; "
    "log(exp(e, out=e).sum(-1)) - picked",
    "torch": "cross_entropy(x, target, reduction='none')",
    "jax": "logsumexp(x, -1) - take_along_axis(x, target[:, None], -1)[:, 0]",
    "onnx": "SoftmaxCrossEntropyLoss(x, target, reduction='none')",
}


def _logits(rng: Any) -> dict[str, Any]:
    classes = rng.choice([Span(16, 1 << 18)] * 3 + [10])
    return {"R": Span(2, 1 << (24 if classes == 10 else 13)), "C": classes}


def logits_arguments(s: Any) -> dict[str, Any]:
    return {"x": block(s, -8, 8), "target": Data(shape(s)[:-1], 0, s.C, "i64")}


WORKLOADS = [
    _norm("softmax", _along, "softmax(x, axis)", settings=along(), copy_limit=1.6, common=True),
    _norm(
        "log_softmax",
        _along,
        "log_softmax(x, axis)",
        numpy="y = x - x.max(axis, keepdims=True); y -= log(exp(y).sum(axis, keepdims=True)); y",
        onnx="LogSoftmax(x, axis=axis)",
        settings=along(),
        copy_limit=1.6,
    ),
    _norm(
        "layer_norm",
        lambda s: {"x": block(s)} | _affine(s.C),
        "standardize(x, epsilon=1e-5, algorithm='stable') * weight + bias",
        numpy="y = x - x.mean(-1, keepdims=True); y *= rsqrt(vecdot(y, y)[..., None] / C + 1e-5); "
        "y *= weight; y += bias; y",
        torch="layer_norm(x, (C,), weight, bias)",
        onnx="LayerNormalization(x, weight, bias)",
        common=True,
        slack=5,
    ),
    _norm(
        "rms_norm", lambda s: {"x": block(s)} | _affine(s.C, "weight"), **rms_norm("x"), common=True
    ),
    _norm("add_rms_norm", residual_arguments, **ADD_RMS_NORM, common=True),
    _norm(
        "group_norm",
        lambda s: {"x": _images(s), "num_groups": s.G} | _affine(s.G * s.K),
        "d = x.reshape(B, G, -1); d = d - d.mean(-1, keepdims=True); "
        "d *= rsqrt(vecdot(d, d)[..., None] / d.shape[-1] + 1e-5); "
        "y = d.reshape(x.shape); y *= weight[:, None, None]; y += bias[:, None, None]; y",
        torch="group_norm(x, G, weight, bias)",
        onnx="y = InstanceNormalization(Reshape(x, [B, G, -1]), Expand(1, [G]), Expand(0, [G])); "
        "Reshape(y, Shape(x)) * Reshape(weight, [-1, 1, 1]) + Reshape(bias, [-1, 1, 1])",
        settings=_IMAGES,
        choices=_GROUPS,
    ),
    _norm(
        "batch_norm",
        lambda s: (
            {"x": _images(s)}
            | dict.fromkeys(
                ("running_mean", "running_var"), Data((s.G * s.K,), 0.5, 2, None, False)
            )
            | _affine(s.G * s.K)
        ),
        "k = weight * rsqrt(running_var + 1e-5); y = x * k[:, None, None]; "
        "y += (bias - running_mean * k)[:, None, None]; y",
        torch="F.batch_norm(x, running_mean, running_var, weight, bias)",
        onnx="BatchNormalization(x, weight, bias, running_mean, running_var)",
        settings=_IMAGES,
        choices=_GROUPS,
    ),
    _loss(
        "cross_entropy",
        logits_arguments,
        **CROSS_ENTROPY,
        settings=_logits,
        copy_limit=1.6,
        common=True,
    ),
    _loss(
        "mse_loss", _pair(), "(x - target) ** 2", torch="F.mse_loss(x, target, reduction='none')"
    ),
    _loss(
        "huber_loss",
        _pair(),
        "d = abs(x - target); near = minimum(d, 1); near * (d - 0.5 * near)",
        torch="F.huber_loss(x, target, reduction='none')",
    ),
    _loss(
        "kl_div",
        _pair(0.01, 1),
        "target * (log(target) - x)",
        torch="F.kl_div(x, target, reduction='none')",
    ),
    _loss(
        "binary_cross_entropy_with_logits",
        _pair(0, 1),
        "maximum(x, 0) - x * target + log1p(exp(-abs(x)))",
        torch="F.binary_cross_entropy_with_logits(x, target, reduction='none')",
        onnx="Softplus(x) - x * target",
    ),
]
