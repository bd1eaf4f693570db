"""Reductions and scans."""

from math import prod
from typing import Any

from benchmarks.data import Data
from benchmarks.workload import NUMBERS, WIDE_FLOATS, Kind, Span, Workload
from benchmarks.workloads.common import along, axis, block, family, shape, without_axis

_op = family("reductions", Kind.SINGLE, along(5, 3, 2))
_NEAR_ONE = {"low": 0.999, "high": 1.001, "slack": 100, "dtypes": WIDE_FLOATS}
"""A long product stays finite, but each of its roundings counts in full."""
_AXES = "None if axis is None else [axis]"


def _reduced(s: Any) -> int:
    return 1 if s.axis == "all" else prod(without_axis(s))


def _over(name: str, formula: str = "", low: float = -1, high: float = 2, **more: Any) -> Workload:
    def arguments(s: Any) -> dict[str, Any]:
        return {"x": block(s, low, high), "axis": axis(s)}

    return _op(name, arguments, formula or f"x.{name}(axis)", **{"result": _reduced, **more})


def _extreme(name: str, **more: Any) -> Workload:
    torch = f"a{name}(x) if axis is None else a{name}(x, axis)"
    return _over(name, torch=torch, dtypes=NUMBERS, **more)


def _position(name: str) -> Workload:
    """torch's `max` finds positions sooner than its `argmax`."""
    node = f"Arg{name.title()}"
    return _over(
        f"arg{name}",
        torch=f"x.arg{name}() if axis is None else x.{name}(axis)[1]",
        compiled=f"x.arg{name}(axis)",
        onnx=f"{node}(x if axis is not None else Reshape(x, [-1]), axis=axis or 0, keepdims=0)",
        dtypes=NUMBERS,
        backward=False,
    )


def _truth(name: str, node: str, **bounds: float) -> Workload:
    """The answer is not known before the last element."""
    onnx = f"{node}(x, {_AXES}, keepdims=0)"
    return _over(name, onnx=onnx, dtypes=("bool",), backward=False, **bounds)


def _spread(name: str, last: str) -> Workload:
    onnx = f"d = x - x.mean(axis, True); {last}((d * d).mean(axis))"
    return _over(name, torch=f"x.{name}(axis, correction=0)", onnx=onnx)


def _scan(name: str, method: str, **more: Any) -> Workload:
    return _over(name, f"x.{method}(axis)", settings=along(6, 4), result=None, **more)


_SUMS = {"onnx": "CumSum(x, int64(axis))", "dtypes": (*WIDE_FLOATS, "i64"), "slack": 10}

WORKLOADS = [
    _over("sum", dtypes=NUMBERS, common=True),
    _over("mean", common=True),
    _over("prod", torch="x.prod() if axis is None else x.prod(axis)", **_NEAR_ONE),
    _extreme("max", common=True),
    _extreme("min"),
    _position("max"),
    _position("min"),
    _truth("any", "ReduceMax", low=-2, high=-1),
    _truth("all", "ReduceMin", low=1, high=2),
    _spread("var", ""),
    _spread("std", "Sqrt"),
    _over(
        "logsumexp",
        "peak = x.max(axis, keepdims=True); e = x - peak; "
        "log(exp(e, out=e).sum(axis)) + peak.squeeze(axis)",
        torch="logsumexp(x, axis)",
        jax="logsumexp(x, axis)",
        onnx=f"ReduceLogSumExp(x, {_AXES}, keepdims=0)",
        settings=along(),
    ),
    _over(
        "vector_norm",
        "linalg.vector_norm(x, axis=axis)",
        numpy="linalg.norm(x) if axis is None else sqrt(vecdot(x, x)) if axis == -1 "
        "else sqrt((x * x).sum(axis))",
        torch="linalg.vector_norm(x, dim=axis)",
        onnx=f"ReduceL2(x, {_AXES}, keepdims=0)",
    ),
    _scan("cumsum", "cumsum", **_SUMS),
    _scan("cumulative_sum", "cumsum", **_SUMS),
    _scan("cumprod", "cumprod", **_NEAR_ONE),
    _scan("cumulative_prod", "cumprod", **_NEAR_ONE),
    _op(
        "linear_recurrence",
        lambda s: {"a": Data(shape(s), 0.5, 1), "b": block(s), "axis": s.axis},
        None,
        numpy="recurrence(a.swapaxes(0, axis), b.swapaxes(0, axis)).swapaxes(0, axis)",
        torch="a, b = a.swapaxes(0, axis).contiguous(), b.swapaxes(0, axis).contiguous(); "
        "recurrence(a, b).swapaxes(0, axis)",
        compiled=None,  # It would unroll the loop, and compile for minutes.
        jax="a, b = a.swapaxes(0, axis), b.swapaxes(0, axis); "
        "step = lambda h, x: (x[0] * h + x[1],) * 2; "
        "lax.scan(step, zeros_like(b[0]), (a, b))[1].swapaxes(0, axis)",
        settings={"B": Span(1, 64), "R": Span(8, 4096), "C": Span(8, 4096)},
        choices={"axis": (1, 1, -1)},
        dtypes=WIDE_FLOATS,
    ),
]
