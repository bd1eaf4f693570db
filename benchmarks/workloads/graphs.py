"""Pieces of real models under `opgen.fuse`. The formula is opgen's too, with its ops as words."""

from benchmarks.data import Data
from benchmarks.workload import Kind, Span
from benchmarks.workloads.common import block, blocks, family
from benchmarks.workloads.contractions import PRODUCT
from benchmarks.workloads.normalization import ADD_RMS_NORM, residual_arguments

_graph = family("graphs", Kind.MULTI_STEP, {"R": Span(1, 1 << 16), "C": Span(128, 1 << 14)})
_MODULATED = (
    "d = x - mean(x, axis=-1, keepdims=True); "
    "d * rsqrt(mean(d * d, axis=-1, keepdims=True) + 1e-6) * (1 + scale) + shift"
)

WORKLOADS = [
    # Between the blocks of Llama.
    _graph(
        "fused.add_rms_norm",
        residual_arguments,
        **ADD_RMS_NORM,
        opgen="h = x + residual; h * rsqrt(mean(h * h, axis=-1, keepdims=True) + 1e-6) * weight, h",
    ),
    _graph("fused.swiglu", blocks("gate", "up"), "silu(gate) * up"),
    # GPT-2's activation, as its code spells it.
    _graph(
        "fused.bias_gelu",
        lambda s: {"x": block(s), "bias": Data((s.C,))},
        "h = x + bias; 0.5 * h * (1 + tanh(0.7978845608028654 * (h + 0.044715 * h * h * h)))",
        torch="gelu(x + bias, approximate='tanh')",
        onnx="Gelu(x + bias, approximate='tanh')",
    ),
    # BERT's attention weights.
    _graph(
        "fused.masked_softmax",
        lambda s: {"scores": block(s), "mask": Data((s.C,), learnable=False)},
        "softmax(scores * 0.125 + mask, -1)",
        settings={"B": Span(2, 256), "R": Span(4, 2048), "C": Span(16, 2048)},
        copy_limit=1.6,
    ),
    _graph(
        "fused.softmax",
        blocks("x"),
        "softmax(x, -1)",
        opgen="e = exp(x - max(x, axis=-1, keepdims=True)); e / sum(e, axis=-1, keepdims=True)",
        copy_limit=1.6,
    ),
    # The adaptive layer norm of a diffusion transformer.
    _graph(
        "fused.modulated_norm",
        lambda s: {"x": block(s)} | dict.fromkeys(("shift", "scale"), Data((s.B, 1, s.C))),
        _MODULATED,
        torch="addcmul(shift, layer_norm(x, (C,), eps=1e-6), 1 + scale)",
        onnx="LayerNormalization(x, Expand(1, [C]), epsilon=1e-6) * (1 + scale) + shift",
        settings={"B": Span(1, 16), "R": Span(1, 1 << 13), "C": Span(128, 4096)},
    ),
    _graph(
        "fused.matmul_relu",
        lambda s: {"x": Data((s.B * s.M, s.K)), "w": Data((s.K, s.N)), "bias": Data((s.N,))},
        "relu(x @ w + bias)",
        numpy="y = x @ w; y += bias; maximum(y, 0, out=y)",
        torch="addmm(bias, x, w).relu_()",
        **PRODUCT,
        kind=Kind.EPILOGUE,
        copy_limit=None,
        slack=50,  # A sum that rounds to the other side of 0 moves whole rows of the gradients.
    ),
]
