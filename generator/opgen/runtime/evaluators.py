"""The language's primitives on Python numbers: in Python's arithmetic, where that is the same."""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from opgen.core.dtypes import DType, Kind
from opgen.core.primitives import Primitive
from opgen.core.signature import Number

_HALF = 1 << 63
_WORD = (1 << 64) - 1

_Table = dict[str, Callable[..., Any]]
_ORDER: _Table = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
_BITS: _Table = {
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}
_INTEGERS: _Table = {
    "add": lambda a, b: (a + b + _HALF & _WORD) - _HALF,
    "subtract": lambda a, b: (a - b + _HALF & _WORD) - _HALF,
    "multiply": lambda a, b: (a * b + _HALF & _WORD) - _HALF,
    "right_shift": operator.rshift,
}
_REALS: _Table = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "sqrt": math.sqrt,
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "power": np.errstate(all="ignore")(lambda a, b: a * a if b == 2 else float(np.power(a, b))),
}
_IN_PYTHON = {
    Kind.BOOL: (bool, _ORDER | _BITS),
    Kind.INT: (int, _ORDER | _BITS | _INTEGERS),
    Kind.REAL: (float, _ORDER | _REALS),
    Kind.COMPLEX: (complex, {}),
}


@cache
def evaluator(primitive: Primitive, *types: DType) -> tuple[Callable[..., Number], DType]:
    """`Primitive.evaluate` in f64 for numbers of these value types, and its result's type."""
    met, result = primitive.operand_type(types, DType.f64), primitive.result_type(types, DType.f32)
    operands = [(DType.bool if i < primitive.conditions else met).numpy for i in range(len(types))]
    python_type: Callable[[Any], Number] = _IN_PYTHON[result.kind][0]
    widen, table = _IN_PYTHON[met.kind]

    @np.errstate(all="ignore")
    def in_numpy(*values: Number) -> Number:
        return python_type(primitive.numpy(*map(np.asarray, values, operands)))

    if (function := table.get(primitive.name)) is None:
        return in_numpy, result

    def in_python(*values: Number) -> Number:
        try:
            return function(*map(widen, values))  # type: ignore[no-any-return]
        except (ZeroDivisionError, ValueError):
            return in_numpy(*values)

    return in_python, result
