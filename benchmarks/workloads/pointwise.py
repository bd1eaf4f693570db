"""The pointwise ops that are one step."""

from typing import Any

from benchmarks.data import Data
from benchmarks.workload import FLOATS, INTEGERS, NUMBERS, WIDE_FLOATS, Kind, Workload
from benchmarks.workloads.common import block, blocks, family, rows, shape

_op = family("pointwise", Kind.SINGLE, rows)
_ARRAYS = ("same",) * 8 + ("row", "row", "column")
_FLAT = {"backward": False}
"""For an op whose gradient is zero, or that has none."""


def _unary(name: str, low: float = -3, high: float = 3, formula: str = "", **more: Any) -> Workload:
    return _op(name, blocks("x", low=low, high=high), formula or f"{name}(x)", **more)


def _binary(
    name: str, formula: str = "", low: float = -3, high: float = 3, **more: Any
) -> Workload:
    """The second operand is like the first, a row or a column; or for an operator, a number."""

    def arguments(s: Any) -> dict[str, Any]:
        sizes = {"same": shape(s), "row": (s.C,), "column": (*shape(s)[:-1], 1)}
        second = block(s, low, high, sizes[s.other]) if s.other in sizes else 3
        return {"x1": block(s, low, high), "x2": second}

    choices = {"other": _ARRAYS + (("number",) if formula.startswith("x1 ") else ())}
    return _op(name, arguments, formula or f"{name}(x1, x2)", choices=choices, **more)


def _shift(name: str, sign: str, direction: str) -> Workload:
    return _op(
        name,
        lambda s: {"x1": block(s), "x2": Data(shape(s), 0, 7)},
        f"x1 {sign} x2",
        onnx=f"BitShift(x1, x2, direction='{direction}') if T == UINT8 else unable()",
        dtypes=INTEGERS,
        **_FLAT,
    )


_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_CONNECTIVES = {"and": "&", "or": "|", "xor": "^"}
_LOGIC = {"dtypes": ("bool",), **_FLAT}
_COMPLEX = {"dtypes": ("c64", "c128"), "numexpr": None}

WORKLOADS = [
    _binary("add", "x1 + x2", dtypes=NUMBERS, common=True),
    _binary("subtract", "x1 - x2", dtypes=NUMBERS),
    _binary("multiply", "x1 * x2", dtypes=NUMBERS, common=True),
    _binary("divide", "x1 / x2", 0.5),
    _binary("floor_divide", "x1 // x2", 0.5, dtypes=NUMBERS, jumps=True, **_FLAT),
    _binary(
        "remainder",
        "x1 % x2",
        0.5,
        onnx="Mod(x1, x2) if T in (INT32, INT64) else unable()",
        dtypes=NUMBERS,
        jumps=True,
    ),
    _binary("pow", "x1 ** x2", 0.5),
    _binary("hypot", onnx="Sqrt(x1 * x1 + x2 * x2)"),
    _binary("logaddexp", numexpr="maximum(x1, x2) + log1p(exp(-abs(x1 - x2)))"),
    _binary("atan2"),
    *(_binary(name, dtypes=NUMBERS) for name in ("maximum", "minimum")),
    *(_binary(k, f"x1 {v} x2", dtypes=NUMBERS, **_FLAT) for k, v in _COMPARISONS.items()),
    *(_binary(f"logical_{k}", f"(x1 {v} x2)", **_LOGIC) for k, v in _CONNECTIVES.items()),
    _unary("logical_not", formula="~x", onnx="Not(x)", **_LOGIC),
    *(
        _binary(
            f"bitwise_{k}",
            f"x1 {v} x2",
            onnx=f"Bitwise{k.title()}(x1, x2)",
            dtypes=INTEGERS,
            **_FLAT,
        )
        for k, v in _CONNECTIVES.items()
    ),
    _unary("bitwise_invert", formula="~x", onnx="BitwiseNot(x)", dtypes=INTEGERS, **_FLAT),
    _shift("bitwise_left_shift", "<<", "LEFT"),
    _shift("bitwise_right_shift", ">>", "RIGHT"),
    _unary("negative", formula="-x", dtypes=NUMBERS),
    _unary("abs", dtypes=NUMBERS),
    _unary("square", formula="x * x", numpy="square(x)", dtypes=NUMBERS),
    _unary("reciprocal", 0.5, numexpr="1 / x"),
    *(_unary(name, **_FLAT) for name in ("sign", "floor", "ceil", "trunc", "isnan", "isinf")),
    _unary("round", numpy="rint(x)", **_FLAT),
    _unary("isfinite", **_FLAT),
    *(_unary(name, common=True) for name in ("exp", "tanh")),
    *(_unary(name, 0.1, 10) for name in ("sqrt", "rsqrt", "log", "log2", "log10", "log1p")),
    *(_unary(name) for name in ("exp2", "expm1", "erf", "erfc", "sin", "cos", "atan")),
    *(_unary(name) for name in ("sinh", "cosh", "asinh")),
    *(_unary(name, -0.9, 0.9) for name in ("asin", "acos", "atanh")),
    _unary("tan", -1.4, 1.4),
    _unary("acosh", 1.1, 10),
    _op(
        "clip",
        blocks("x", min=-1, max=2),
        "x.clip(min, max)",
        numexpr="minimum(maximum(x, min), max)",
        onnx="Clip(x, min, max)",
        jumps=True,
    ),
    _op(
        "where",
        lambda s: {"condition": block(s, dtype="bool"), "x1": block(s), "x2": block(s)},
        "where(condition, x1, x2)",
        dtypes=NUMBERS,
    ),
    _op(
        "cast",
        lambda s: {"x": block(s), "dtype": s.to if s.dtype == "f32" else "f32"},
        "x.astype(dtype)",
        torch="x.to(dtype)",
        onnx="Cast(x, to=dtype)",
        choices={"to": ("bf16", "bf16", "f16", "f64")},
        dtypes=(*FLOATS, "i32", "u8"),
    ),
    _op(
        "complex",
        blocks("re", "im"),
        None,
        numpy="y = empty(re.shape, result_type(T, 1j)); y.real = re; y.imag = im; y",
        torch="complex(re, im)",
        jax="lax.complex(re, im)",
        dtypes=WIDE_FLOATS,
    ),
    _unary("real", formula="x.real.copy()", torch="x.real.contiguous()", **_COMPLEX),
    _unary("imag", formula="x.imag.copy()", torch="x.imag.contiguous()", **_COMPLEX),
    _unary("conj", torch="conj_physical(x)", **_COMPLEX),
]
