"""The numbers that an op's `derive` computes with on the host: the language's, in f64."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opgen.core import arithmetic
from opgen.core.dtypes import DType, Kind, promote
from opgen.core.primitives import PRIMITIVES, Primitive
from opgen.core.signature import Number
from opgen.runtime import formulas
from opgen.runtime.evaluators import evaluator
from opgen.runtime.formulas import Formula, Value

Source = tuple[Callable[..., Any], Sequence["Scalar | int"]]
"""A function that gave a value, and its operands. An int is the place of a call's attribute."""

_LITERALS = {bool: DType.bool, int: DType.i64, float: DType.f32, builtins.complex: DType.c64}


def _function(name: str) -> Callable[..., Scalar]:
    primitive = PRIMITIVES[name]
    return lambda *arguments: _apply(primitive, arguments)


def _operator(name: str) -> tuple[Callable[..., Scalar], Callable[..., Scalar]]:
    """A binary operator and its reflection."""
    primitive = PRIMITIVES[name]
    return _function(name), lambda right, left: _apply(primitive, (left, right))


class Scalar:
    """A number, or a formula in symbolic sizes, with its value type.

    As in the IR, the type f32 is a real that does not insist on f64. The value has f64's digits.
    """

    __slots__ = ("source", "type", "value")

    def __init__(self, value: Value, type: DType, source: Source | None = None) -> None:
        self.value = value
        self.type = type
        self.source = source

    def __repr__(self) -> str:
        shown = formulas.spell(self.value) if isinstance(self.value, Formula) else self.value
        return f"Scalar({shown!r}, {self.type!r})"

    def __bool__(self) -> bool:
        raise TypeError("a Scalar may be symbolic, so it has no truth value: use &, |, ~ or where")

    __add__, __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("subtract")
    __mul__, __rmul__ = _operator("multiply")
    __truediv__, __rtruediv__ = _operator("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide")
    __mod__, __rmod__ = _operator("remainder")
    __pow__, __rpow__ = _operator("power")
    __and__, __rand__ = _operator("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor")
    __lshift__, __rlshift__ = _operator("left_shift")
    __rshift__, __rrshift__ = _operator("right_shift")
    __neg__ = _function("negative")
    __invert__ = _function("invert")
    __eq__ = _function("equal")  # type: ignore[assignment]
    __ne__ = _function("not_equal")  # type: ignore[assignment]
    __lt__ = _function("less")
    __le__ = _function("less_equal")
    __gt__ = _function("greater")
    __ge__ = _function("greater_equal")


def lift(value: Scalar | Number) -> Scalar:
    return value if isinstance(value, Scalar) else Scalar(value, _LITERALS[type(value)])


def convert(scalar: Scalar, dtype: DType, rounds: bool) -> Scalar:
    """What `ir.nodes.Cast` makes of a scalar."""
    value, held = scalar.value, promote(DType.f32, dtype)
    if not rounds and not dtype.kind == scalar.type.kind == Kind.INT:
        return where(True, scalar, Scalar(False, dtype))
    if not isinstance(value, Formula):
        return Scalar(_cast(dtype, value), held, (partial(_cast, dtype), (scalar,)))
    if not (dtype is DType.i64 and scalar.type.kind is Kind.INT):
        value = formulas.function("cast", value, formulas.symbol(dtype.name))
    return Scalar(value, held)


@np.errstate(all="ignore")
def _cast(dtype: DType, value: Number) -> Any:
    return arithmetic.cast(np.asarray(value), dtype, DType.f64).item()


def _apply(primitive: Primitive, arguments: tuple[Scalar | Number, ...]) -> Scalar:
    scalars = [lift(argument) for argument in arguments]
    values = [scalar.value for scalar in scalars]
    evaluate, result = evaluator(primitive, *[scalar.type for scalar in scalars])
    for value in values:
        if isinstance(value, Formula):
            return Scalar(formulas.apply(primitive, values), result)
    return Scalar(evaluate(*values), result, (evaluate, scalars))


where = _function("where")
detach = _function("detach")
specialize = _function("specialize")
fma = _function("fma")
power = _function("power")
minimum = _function("minimum")
maximum = _function("maximum")
abs = _function("abs")
sign = _function("sign")
floor = _function("floor")
ceil = _function("ceil")
round = _function("round")
trunc = _function("trunc")
isnan = _function("isnan")
isinf = _function("isinf")
complex = _function("complex")
real = _function("real")
imag = _function("imag")
conj = _function("conj")
atan2 = _function("atan2")
sqrt = _function("sqrt")
rsqrt = _function("rsqrt")
exp = _function("exp")
exp2 = _function("exp2")
expm1 = _function("expm1")
log = _function("log")
log2 = _function("log2")
log10 = _function("log10")
log1p = _function("log1p")
sin = _function("sin")
cos = _function("cos")
tan = _function("tan")
asin = _function("asin")
acos = _function("acos")
atan = _function("atan")
sinh = _function("sinh")
cosh = _function("cosh")
tanh = _function("tanh")
asinh = _function("asinh")
acosh = _function("acosh")
atanh = _function("atanh")
erf = _function("erf")
erfc = _function("erfc")
