"""The ops of examples/specs, as users would write them."""

from typing import Any

from benchmarks.data import Data
from benchmarks.workload import WIDE_FLOATS, Kind, Span
from benchmarks.workloads import contractions, normalization, training
from benchmarks.workloads.common import family

_any = family("examples", Kind.MULTI_STEP)
_wide = family("examples", Kind.MULTI_STEP, dtypes=WIDE_FLOATS)
_SIDE = Span(8, 8192)
_IMAGE = {"C": Span(1, 8), "H": _SIDE, "W": _SIDE}
_SERIES = {"S": Span(2, 1 << 16), "D": Span(32, 8192)}


def _attention(s: Any) -> dict[str, Any]:
    q, k = Data((s.B, s.G * s.sharing, s.L, s.E)), Data((s.B, s.G, s.L, s.E))
    return {"q": q, "k": k, "v": k, "causal": True}


def _int4(s: Any) -> dict[str, Any]:
    return {
        "packed": Data((s.R, s.G * s.group // 2), 0, 256, "u8"),
        "scales": Data((s.R, s.G), 0.01, 0.1),
        "zeros": Data((s.R, s.G), 6, 10),
    }


def _options(s: Any) -> dict[str, Any]:
    return {
        **dict.fromkeys(("spot", "strike"), Data((s.N,), 50, 150)),
        "years": Data((s.N,), 0.1, 5),
        "volatility": Data((s.N,), 0.1, 0.6),
        "rate": 0.03,
    }


def _positions(s: Any) -> dict[str, Any]:
    return {
        "quantity": Data((s.N,)),
        "sensitivity": Data((s.N, s.F)),
        "book": Data((s.N,), 0, s.B, "i64"),
        "books": s.B,
    }


def _black_scholes(cdf: str) -> str:
    return (
        f"cdf = lambda x: {cdf}; spread = volatility * sqrt(years); "
        "d = (log(spot / strike) + rate * years) / spread + 0.5 * spread; "
        "discounted = strike * exp(-rate * years); "
        "call = spot * cdf(d) - discounted * cdf(d - spread); call, call - spot + discounted"
    )


def _sobel(padded: str) -> str:
    """Slices are faster than a convolution with one channel, and the compilers fuse them."""
    return (
        f"p = {padded}; a = p[..., 2:] - p[..., :-2]; a = a[:, :-2] + 2 * a[:, 1:-1] + a[:, 2:]; "
        "d = p[:, 2:] - p[:, :-2]; d = d[..., :-2] + 2 * d[..., 1:-1] + d[..., 2:]; "
        "sqrt(a * a + d * d)"
    )


def _heat(padded: str) -> str:
    around = "p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]"
    return f"p = {padded}; u + rate * ({around} - 4 * u)"


_LANGUAGE_MODELS = [
    _any("examples.rope", **training.ROPE),
    _any(
        "examples.grouped_attention",
        _attention,
        **contractions.ATTENTION,
        settings={"B": Span(1, 4), "G": Span(1, 8), "L": Span(4, 4096), "E": Span(16, 128)},
        choices={"sharing": (2, 3, 4)},
        work=lambda s: s.B * s.G * s.sharing * s.L**2 * s.E,
        kind=Kind.WINDOW,
        copy_limit=None,
    ),
    _any(
        "examples.dequantize_int4",
        _int4,
        "levels = stack([packed & 15, packed >> 4], -1).reshape(R, G, group); "
        "((levels - zeros[..., None]) * scales[..., None]).reshape(R, -1)",
        settings={"R": Span(4, 1 << 15), "G": Span(1, 256)},
        choices={"group": (32, 40, 64, 128, 128)},
        result=lambda s: s.R * s.G * s.group,
    ),
    _any(
        "examples.linear_gelu",
        contractions.linear_arguments,
        **{library: f"{text}; gelu(y)" for library, text in contractions.LINEAR.items()},
        **contractions.PRODUCT,
        kind=Kind.EPILOGUE,
        copy_limit=None,
    ),
    _any(
        "examples.add_rms_norm",
        normalization.residual_arguments,
        **normalization.ADD_RMS_NORM,
        settings={"R": Span(1, 1 << 16), "C": Span(128, 1 << 14)},
    ),
    _any(
        "examples.cross_entropy",
        normalization.logits_arguments,
        **normalization.CROSS_ENTROPY,
        settings={"R": Span(2, 1 << 11), "C": Span(64, 1 << 18)},
        copy_limit=1.6,
    ),
]

_IMAGING = [
    _any(
        "examples.conv2d",
        **contractions.convolution(2),
        settings=contractions.IMAGES | {"F": 3, "stride": 1, "groups": 1},
        kind=Kind.WINDOW,
        copy_limit=None,
    ),
    _any(
        "examples.sobel",
        lambda s: {"image": Data((s.C, s.H, s.W), 0, 1)},
        _sobel("pad(image, ((0, 0), (1, 1), (1, 1)), 'edge')"),
        torch=_sobel("F.pad(image, (1, 1, 1, 1), 'replicate')"),
        settings=_IMAGE,
        jumps=True,
    ),
    _any(
        "examples.resize_bilinear",
        lambda s: {"image": Data((s.B, 3, s.H, s.W), 0, 1), "height": s.P, "width": s.Q},
        None,
        torch="interpolate(image, (P, Q), mode='bilinear')",
        jax="jax.image.resize(image, (B, 3, P, Q), 'linear', antialias=False)",
        onnx="Resize(image, None, None, [B, 3, P, Q], mode='linear')",
        settings={"B": Span(1, 16), **dict.fromkeys("HWPQ", Span(6, 2048))},
        **dict.fromkeys(("result", "work"), lambda s: s.B * 3 * s.P * s.Q),
        slack=10,  # Positions are rounded too.
    ),
    _any(
        "examples.histogram",
        lambda s: {"image": Data((s.C, s.H, s.W), 0, 256)},
        "stack([bincount(plane.ravel(), minlength=256) for plane in image])",
        jax="stack([bincount(plane.ravel(), length=256) for plane in image])",
        settings=_IMAGE,
        dtypes=("u8",),
        backward=False,
        copy_limit=None,
    ),
]

_FINANCE = [
    _wide(
        "examples.black_scholes",
        _options,
        _black_scholes("ndtr(x)"),
        onnx=_black_scholes("0.5 + 0.5 * Erf(x * 0.5**0.5)"),
        settings={"N": Span(16, 1 << 24)},
    ),
    _wide(
        "examples.moving_average",
        lambda s: {"prices": Data((s.S, s.D), 50, 150), "alpha": 0.1},
        None,
        numpy="b, a = array([alpha], T), array([1, alpha - 1], T); "
        "scipy.signal.lfilter(b, a, prices, zi=(1 - alpha) * prices[:, :1])[0]",
        torch="first = prices[:, :1]; decayed(alpha * (prices - first), 1 - alpha) + first",
        jax="step = lambda h, x: (h + alpha * (x - h),) * 2; "
        "lax.scan(step, prices[:, 0], prices.T)[1].T",
        settings=_SERIES,
    ),
    _wide(
        "examples.max_drawdown",
        lambda s: {"prices": Data((s.S, s.D), 50, 150)},
        "1 - (prices / maximum.accumulate(prices, -1)).min(-1)",
        torch="1 - (prices / prices.cummax(-1).values).amin(-1)",
        jax="1 - (prices / lax.cummax(prices, 1)).min(-1)",
        settings=_SERIES,
        jumps=True,
    ),
    _wide(
        "examples.rolling_volatility",
        lambda s: {"returns": Data((s.S, s.P + s.K - 1), -0.05, 0.05), "window": s.K},
        None,
        numpy="w = windows(returns, K, -1); d = w - w.mean(-1, keepdims=True); "
        "sqrt(einsum('spk,spk->sp', d, d) * (252 / (K - 1)))",
        torch="w = returns.unfold(-1, K, 1); d = w - w.mean(-1, True); "
        "linalg.vector_norm(d, dim=-1) * (252 / (K - 1)) ** 0.5",
        jax="returns[:, arange(P)[:, None] + arange(K)].std(-1, ddof=1) * 252**0.5",
        settings={"S": Span(1, 2048), "P": Span(16, 2048), "K": Span(5, 63)},
        work=lambda s: s.S * s.P * s.K,
        effort=64,
        copy_limit=None,
    ),
    _wide(
        "examples.book_exposure",
        _positions,
        None,
        numpy="scipy.sparse.csc_array((quantity, book, arange(N + 1)), (B, N)) @ sensitivity",
        torch="sensitivity.new_zeros(B, F).index_add_(0, book, quantity[:, None] * sensitivity)",
        jax="jax.ops.segment_sum(quantity[:, None] * sensitivity, book, B)",
        settings={"N": Span(32, 1 << 21), "F": Span(4, 64), "B": Span(4, 1024)},
        copy_limit=None,
    ),
]

_PHYSICS = [
    _wide(
        "examples.gravity",
        lambda s: {"position": Data((s.N, 3)), "mass": Data((s.N,), 0, 1), "softening": 0.1},
        # With an array for each coordinate, vectors lie along the bodies and not along the 3.
        "dx, dy, dz = [c - c[:, None] for c in stack([position[:, at] for at in range(3)])]; "
        "r = rsqrt(dx * dx + dy * dy + dz * dz + softening**2); pull = mass * r * r * r; "
        "stack([(pull * d).sum(1) for d in (dx, dy, dz)], 1)",
        settings={"N": Span(4, 8192)},
        work=lambda s: s.N**2 * 3,
        effort=128,
        copy_limit=None,
        slack=10,
    ),
    _wide("examples.pairwise_distances", **contractions.DISTANCES, copy_limit=None),
    _wide(
        "examples.heat_step",
        lambda s: {"u": Data((s.H, s.W)), "rate": 0.2},
        _heat("pad(u, 1)"),
        torch=_heat("F.pad(u, (1, 1, 1, 1))"),
        settings=dict.fromkeys("HW", _SIDE),
    ),
    _wide(
        "examples.wave_step",
        lambda s: dict.fromkeys(("u", "previous", "speed"), Data((s.Z, s.Y, s.X))) | {"dt": 0.5},
        "around = roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1) "
        "+ roll(u, 1, 2) + roll(u, -1, 2); 2 * u - previous + (speed * dt) ** 2 * (around - 6 * u)",
        settings=dict.fromkeys("ZYX", Span(4, 512)),
    ),
]

WORKLOADS = [*_LANGUAGE_MODELS, *_IMAGING, *_FINANCE, *_PHYSICS]
