"""numexpr, with each expression compiled beforehand and its constants in the arrays' dtype."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numexpr
import numpy as np
from numexpr.expressions import functions
from numexpr.necompiler import getType

from benchmarks.case import Case
from benchmarks.contenders.numpy import arrays
from benchmarks.contenders.tracing import Symbol, trace
from benchmarks.data import DTYPES
from benchmarks.formulas import Unable

_DTYPES = ("f32", "f64", "i32", "i64", "bool")
_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "pow": "**",
    "mod": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "neg": "-",
    "invert": "~",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}
_ARCS = ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
_LEFT_OUT = ("sum", "prod", "min", "max", "maximum", "minimum")
"""Its reductions run on one thread and cannot be nested. The last two compute in double."""


class _Text(Symbol):
    def __init__(self, text: str, values: dict[str, np.ndarray], dtype: np.dtype) -> None:
        self.text, self.values, self.dtype = text, values, dtype

    def operate(self, operator: str, *operands: Any) -> "_Text":
        if operator not in _OPERATORS:
            raise TypeError(operator)
        texts = [self.spell(each) for each in operands]
        if operator == "pow" and not isinstance(operands[1], _Text):
            texts[1] = repr(operands[1])  # A literal power becomes multiplications.
        sign = _OPERATORS[operator]
        return self.like(f"({sign.join(texts) if len(texts) > 1 else sign + texts[0]})")

    def spell(self, operand: Any) -> str:
        """A literal would make the whole expression double."""
        if isinstance(operand, _Text):
            return operand.text
        name = f"constant{len(self.values)}"
        self.values[name] = np.array(operand, self.dtype)
        return name

    def like(self, text: str) -> "_Text":
        return _Text(text, self.values, self.dtype)


def _call(name: str, *operands: Any) -> _Text:
    symbol = next(each for each in operands if isinstance(each, _Text))
    return symbol.like(f"{name}({', '.join(map(symbol.spell, operands))})")


_WORDS = SimpleNamespace(
    **{name: partial(_call, name) for name in functions if name not in _LEFT_OUT},
    maximum=lambda x, y: _call("where", x > y, x, y),
    minimum=lambda x, y: _call("where", x < y, x, y),
    **{f"a{name}": partial(_call, f"arc{name}") for name in _ARCS},
    rsqrt=lambda x: 1 / _call("sqrt", x),
    sigmoid=lambda x: 1 / (1 + _call("exp", -x)),
    silu=lambda x: x / (1 + _call("exp", -x)),
)


def prepare(case: Case) -> Callable[[], Any]:
    values: dict[str, np.ndarray] = {}
    inputs = [_Text(name, values, DTYPES[case.dtype]) for name in case.tensors]
    results = trace(case, "numexpr", _WORDS, inputs)
    if case.dtype not in _DTYPES:
        raise Unable(f"has no {case.dtype}")
    values |= zip(case.tensors, arrays(case), strict=True)
    calls = [_compiled(each.text, values) for each in results]
    return calls[0] if len(calls) == 1 else lambda: [call() for call in calls]


def _compiled(text: str, values: dict[str, np.ndarray]) -> Callable[[], Any]:
    used = {name: values[name] for name in compile(text, "", "eval").co_names if name in values}
    try:
        program = numexpr.NumExpr(text, [(name, getType(x)) for name, x in used.items()])
    except NotImplementedError:
        raise Unable("lacks the op for this dtype") from None
    return partial(program, *used.values(), ex_uses_vml=False)
