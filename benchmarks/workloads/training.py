"""Rotary embedding, the optimizer's step, quantisation and dropout."""

from typing import Any

from benchmarks.data import Data
from benchmarks.workload import Kind, Span
from benchmarks.workloads.common import block, blocks, elements, family, rows, shape

_op = family("training", Kind.MULTI_STEP, rows)


def _rope(s: Any) -> dict[str, Any]:
    table = Data((s.L, s.P), learnable=False)
    return {"x": Data((s.H, s.L, 2 * s.P)), "cos": table, "sin": table}


ROPE = {
    "arguments": _rope,
    "formula": "a, b = x[..., :P], x[..., P:]; "
    "concat([a * cos - b * sin, b * cos + a * sin], axis=-1)",
    "onnx": "y = RotaryEmbedding(Unsqueeze(x, [0]), Unsqueeze(cos, [0]), Unsqueeze(sin, [0])); "
    "Squeeze(y, [0])",
    "settings": {"H": Span(2, 256), "L": Span(1, 1 << 14), "P": Span(16, 96)},
}
_ADAMW = (
    "m = 0.9 * m + 0.1 * g; v = 0.999 * v + 0.001 * g * g; "
    "scale = sqrt(v) * (1 - 0.999**step) ** -0.5 + 1e-8; "
    "p * (1 - lr * 0.01) - lr / (1 - 0.9**step) * m / scale, m, v"
)

WORKLOADS = [
    _op("rope", **ROPE, common=True),
    _op(
        "adamw_step",
        lambda s: {**dict.fromkeys("pgm", block(s)), "v": block(s, 0.1), "step": 10, "lr": 0.1},
        _ADAMW,
        # torch's one kernel for this works in place, so it is given copies to leave the inputs be.
        torch="p, m, v = (x.clone(memory_format=contiguous_format) for x in (p, m, v)); "
        "torch._fused_adamw_([p], [g], [m], [v], [], [tensor(10.0)], lr=lr, "
        "beta1=0.9, beta2=0.999, weight_decay=0.01, eps=1e-8, amsgrad=False, maximize=False); "
        "p, m, v",
        compiled=_ADAMW,
        backward=False,
        result=lambda s: 3 * elements(s),
        common=True,
    ),
    _op(
        "quantize_int8",
        blocks("x"),
        "scale = abs(x).max(-1) / 127; rint(x / scale[..., None]).astype(int8), scale",
        torch="h = x if x.itemsize > 2 else x.float(); scale = h.abs().amax(-1) / 127; "
        "(h / scale[..., None]).round_().to(int8), scale",
        jax="h = x.astype(promote_types(T, float32)); scale = abs(h).max(-1) / 127; "
        "rint(h / scale[..., None]).astype(int8), scale",
        onnx="scale = Abs(x).max(-1) / 127; "
        "Cast(Round(x / Unsqueeze(scale, [-1])), to=INT8), scale",
        backward=False,
        jumps=True,
    ),
    _op(
        "dequantize_int8",
        lambda s: {"q": Data(shape(s), -127, 128, "i8"), "scale": block(s, 0.01, 1, shape(s)[:-1])},
        "q * scale[..., None]",
        onnx="Cast(q, to=T) * Unsqueeze(scale, [-1])",
        result=elements,
    ),
    _op(
        "dropout",
        blocks("x", low=1, seed=7, p=0.1),
        None,
        numpy="y = x * (1 / (1 - p)); y *= rng.random(x.shape, float32) >= p; y",
        torch="F.dropout(x, p)",
        jax="u = jax.random.uniform(jax.random.key(seed), x.shape, float32); "
        "where(u >= p, x / (1 - p), 0)",
        onnx="Dropout(x, float32(p), bool_(True))",
        reference="x / (1 - p)",
        dropped=0.1,
    ),
]
