"""Activations, and the other pointwise ops of several steps."""

from typing import Any

from benchmarks.workload import WIDE_FLOATS, Kind, Workload
from benchmarks.workloads.common import block, blocks, family, rows, shape

_op = family("activations", Kind.MULTI_STEP, rows)
_TANH_GELU = "0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))"


def _unary(name: str, formula: str, **more: Any) -> Workload:
    """torch and JAX have a function of this name."""
    named = dict.fromkeys(("torch", "jax"), f"{name}(x)")
    return _op(name, blocks("x", low=-5, high=5), formula, **named | more)


WORKLOADS = [
    _unary("relu", "maximum(x, 0)", onnx="Relu(x)", common=True),
    _unary("leaky_relu", "maximum(x, 0.01 * x)", onnx="LeakyRelu(x)"),
    _unary("elu", "maximum(x, 0) + expm1(minimum(x, 0))", onnx="Elu(x)"),
    _unary(
        "selu", "1.050700987 * maximum(x, 0) + 1.758099341 * expm1(minimum(x, 0))", onnx="Selu(x)"
    ),
    _unary("sigmoid", "sigmoid(x)", common=True),
    _unary("silu", "silu(x)", common=True),
    _unary(
        "logsigmoid",
        "minimum(x, 0) - log1p(exp(-abs(x)))",
        jax="log_sigmoid(x)",
        onnx="-Softplus(-x)",
    ),
    _unary("softplus", "maximum(x, 0) + log1p(exp(-abs(x)))", onnx="Softplus(x)"),
    _unary("mish", "x * tanh(log1p(exp(x)))", onnx="Mish(x)"),
    _unary(
        "hardsigmoid",
        "minimum(maximum(x * (1 / 6) + 0.5, 0), 1)",
        torch="F.hardsigmoid(x)",
        jax="hard_sigmoid(x)",
        onnx="HardSigmoid(x, alpha=1 / 6)",
        jumps=True,
    ),
    _unary(
        "hardswish",
        "x * minimum(maximum(x * (1 / 6) + 0.5, 0), 1)",
        jax="hard_swish(x)",
        onnx="HardSwish(x)",
        jumps=True,
    ),
    _op(
        "gelu",
        lambda s: {"x": block(s, -5, 5), "approximate": s.approximate},
        f"gelu(x) if approximate == 'none' else {_TANH_GELU}",
        torch="gelu(x, approximate=approximate)",
        jax="jax.nn.gelu(x, approximate == 'tanh')",
        onnx="Gelu(x, approximate=approximate)",
        choices={"approximate": ("none", "none", "tanh")},
        common=True,
    ),
    _op("swiglu", blocks("gate", "up"), "silu(gate) * up", common=True),
    _op("geglu", blocks("gate", "up"), "gelu(gate) * up"),
    _op(
        "bias_gelu",
        lambda s: {"x": block(s), "bias": block(s, -1, 1, (s.C,))},
        "gelu(x + bias)",
    ),
    _op(
        "polar",
        lambda s: {
            "r": block(s, 0.1),
            "angle": block(s, sizes=shape(s) if s.other == "same" else (s.C,)),
        },
        None,
        numpy="r * (cos(angle) + 1j * sin(angle)) if other == 'row' else polar(r, angle)",
        torch="r * complex(cos(angle), sin(angle)) if other == 'row' "
        "else complex(r * cos(angle), r * sin(angle))",
        compiled="view_as_complex(stack([r * cos(angle), r * sin(angle)], -1))",
        jax="lax.complex(r * cos(angle), r * sin(angle))",
        choices={"other": ("same", "row")},
        dtypes=WIDE_FLOATS,
        common=True,
    ),
]
