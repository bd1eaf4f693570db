"""ONNX Runtime, on a graph with fixed sizes whose weights are constants, as in a deployed model."""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, defs, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from benchmarks.case import Case
from benchmarks.contenders.numpy import arrays
from benchmarks.contenders.tracing import Symbol, trace
from benchmarks.data import DTYPES
from benchmarks.formulas import Unable

_OPSET, _IR_VERSION = 23, 11
_OWN_DOMAIN, _OWN_OPS = "com.microsoft", ("BiasGelu", "SkipSimplifiedLayerNormalization")
_CONSTANTS = ("weight", "bias", "running_mean", "running_var")
_NODES = {
    "truediv": "Div",
    "matmul": "MatMul",
    "maximum": "Max",
    "minimum": "Min",
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "isnan": "IsNaN",
    "isinf": "IsInf",
}
"""The others are the function's name with a capital."""


class _Graph:
    """Its attributes are the vocabulary: ONNX's nodes, under their own names and NumPy's."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype, self.nodes, self.constants = dtype, [], []

    def __getattr__(self, name: str) -> Any:
        if name in TensorProto.DataType.keys():  # noqa: SIM118 - it is no dict
            return TensorProto.DataType.Value(name)
        kind = _NODES.get(name, name[0].upper() + name[1:])
        if kind not in _OWN_OPS and not defs.has(kind, _OPSET):
            raise AttributeError(name)
        return partial(self.node, kind)

    def node(self, kind: str, *operands: Any, outputs: int = 1, **attributes: Any) -> Any:
        names = [f"node{len(self.nodes)}_{at}" for at in range(outputs)]
        inputs, domain = map(self.name_of, operands), _OWN_DOMAIN if kind in _OWN_OPS else None
        self.nodes.append(helper.make_node(kind, list(inputs), names, domain=domain, **attributes))
        values = [_Value(self, name) for name in names]
        return values if outputs > 1 else values[0]

    def name_of(self, operand: Any) -> str:
        """A Python number has the case's dtype, and a list is of int64."""
        if isinstance(operand, _Value):
            return operand.name
        if operand is None:
            return ""
        dtype = self.dtype if type(operand) in (int, float, bool) else None
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand, dtype), name))
        return name

    def reduce(self, kind: str, x: Any, axis: int | None = None, keepdims: bool = False) -> Any:
        return self.node(f"Reduce{kind}", x, None if axis is None else [axis], keepdims=keepdims)

    def ne(self, x: Any, y: Any) -> Any:
        return self.Not(x == y)

    def rsqrt(self, x: Any) -> Any:
        return self.Reciprocal(self.Sqrt(x))

    def exp2(self, x: Any) -> Any:
        return self.Exp(x * math.log(2))

    def log2(self, x: Any) -> Any:
        return self.Log(x) * (1 / math.log(2))

    def log10(self, x: Any) -> Any:
        return self.Log(x) * (1 / math.log(10))

    def silu(self, x: Any) -> Any:
        """The optimiser makes one node of it."""
        return x * self.Sigmoid(x)

    def softmax(self, x: Any, axis: int) -> Any:
        return self.Softmax(x, axis=axis)

    def unable(self) -> None:
        raise Unable("lacks the op for this dtype")

    int64, float32, bool_ = np.int64, np.float32, np.bool_


class _Value(Symbol):
    def __init__(self, graph: _Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def operate(self, operator: str, *operands: Any) -> "_Value":
        return getattr(self.graph, operator)(*operands)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method not in ("sum", "prod", "mean", "max", "min"):
            raise AttributeError(method)
        return partial(self.graph.reduce, method.title(), self)


def prepare(case: Case) -> Callable[[], Any]:
    if "bf16" in (case.dtype, case.attributes.get("dtype")) or DTYPES[case.dtype].kind == "c":
        raise Unable("has no bf16 or complex kernels")
    graph = _Graph(DTYPES[case.dtype])
    symbols = [_Value(graph, name) for name in case.tensors]
    results = [y.name for y in trace(case, "onnxruntime", graph, symbols, _element_type)]
    feed = dict(zip(case.tensors, arrays(case), strict=True))
    graph.constants += [numpy_helper.from_array(feed.pop(n), n) for n in _CONSTANTS if n in feed]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in results]
    model = helper.make_model(
        helper.make_graph(graph.nodes, case.name, declared, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(_OWN_DOMAIN, 1)],
        ir_version=_IR_VERSION,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    options.log_severity_level = 4
    if not feed:  # Or the result would be computed once, when the model is loaded.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except (errors.NotImplemented, errors.InvalidGraph):
        if case.dtype == case.workload.dtypes[0]:
            raise
        raise Unable("lacks the op for this dtype") from None
    return partial(session.run, results, feed)


def _element_type(name: str) -> int:
    return helper.np_dtype_to_tensor_dtype(DTYPES[name])
