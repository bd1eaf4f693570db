"""Pieces of real models, each written once for any library that has these functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

TOKENS = (8, 512, 4096)
"""A step of decoding, a prompt, and a batch of training."""


def add_rms_norm(xp, x, residual, weight):
    """Between the blocks of Llama."""
    stream = x + residual
    scale = xp.rsqrt(xp.mean(stream * stream, axis=-1, keepdims=True) + 1e-6)
    return stream * scale * weight, stream


def swiglu(xp, gate, up):
    """Llama's gated feed-forward activation."""
    return (xp.silu(gate) * up,)


def bias_gelu(xp, x, bias):
    """GPT-2's activation, as its code spells it."""
    h = x + bias
    return (0.5 * h * (1 + xp.tanh(math.sqrt(2 / math.pi) * (h + 0.044715 * h * h * h))),)


def masked_softmax(xp, scores, mask):
    """BERT's attention weights."""
    return (xp.softmax(scores * 0.125 + mask, axis=-1),)


def modulated_norm(xp, x, shift, scale):
    """The adaptive layer norm of a diffusion transformer."""
    centered = x - xp.mean(x, axis=-1, keepdims=True)
    variance = xp.mean(centered * centered, axis=-1, keepdims=True)
    return (centered * xp.rsqrt(variance + 1e-6) * (1 + scale) + shift,)


@dataclass(frozen=True)
class Model:
    function: Callable[..., tuple[Any, ...]]
    shapes: Callable[[int], list[tuple[int, ...]]]
    """Of its inputs, for a number of tokens."""


MODELS = {
    model.function.__name__: model
    for model in (
        Model(add_rms_norm, lambda t: [(t, 4096), (t, 4096), (4096,)]),
        Model(swiglu, lambda t: [(t, 11008), (t, 11008)]),
        Model(bias_gelu, lambda t: [(t, 3072), (3072,)]),
        Model(masked_softmax, lambda t: [(12, t, 512), (512,)]),
        Model(modulated_norm, lambda t: [(2, t // 2, 1152), (2, 1, 1152), (2, 1, 1152)]),
    )
}
