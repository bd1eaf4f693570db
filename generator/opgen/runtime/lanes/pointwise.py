"""Applies any primitive to lanes: types it by the table, and finds its form for that kind."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from opgen.core.dtypes import DType, Kind, real_of
from opgen.core.primitives import PRIMITIVES
from opgen.runtime.cuda.division import divide_by_one
from opgen.runtime.lanes import analytic, complexes, integers, machine, reals
from opgen.runtime.lanes.complexes import Complex
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.elementary import VECTOR_FORMS, elementary
from opgen.runtime.lanes.ramps import is_ramp_and_number, with_ramp
from opgen.runtime.lanes.value import Lanes, Number, constant, from_vectors, widen
from opgen.runtime.lanes.vector import Vector, select

_Forms = dict[str, Callable[..., Any]]


def _same(x: Vector | Complex) -> Vector | Complex:
    return x


_EVERY_KIND: _Forms = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "equal": lambda a, b: a.equals(b),
    "not_equal": lambda a, b: ~a.equals(b),
    "isnan": lambda x: x.is_nan(),
    "detach": _same,
    "specialize": _same,
}

_ORDERED: _Forms = {
    **_EVERY_KIND,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "where": select,
    "real": _same,
    "imag": lambda x: x.like(0),
    "conj": _same,
}

_WHOLE: _Forms = {
    **_ORDERED,
    **dict.fromkeys(("floor", "ceil", "round", "trunc"), _same),
    "floor_divide": lambda a, b: integers.floor_divmod(a, b)[0],
    "remainder": lambda a, b: integers.floor_divmod(a, b)[1],
    "power": integers.power,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": integers.left_shift,
    "right_shift": integers.right_shift,
    "minimum": lambda a, b: select(a < b, a, b),
    "maximum": lambda a, b: select(a > b, a, b),
    "abs": integers.absolute,
    "sign": integers.sign,
}

_REAL: _Forms = {
    **{name: partial(elementary, name) for name in VECTOR_FORMS},
    **_ORDERED,
    "floor_divide": lambda a, b: reals.floor_divmod(a, b)[0],
    "remainder": lambda a, b: reals.floor_divmod(a, b)[1],
    "power": partial(elementary, "pow"),
    "fma": machine.multiply_add,
    "minimum": machine.minimum,
    "maximum": machine.maximum,
    "abs": machine.absolute,
    "sign": reals.sign,
    "floor": machine.floor,
    "ceil": machine.ceil,
    "round": machine.rint,
    "trunc": machine.trunc,
    "isinf": machine.is_inf,
    "sqrt": machine.sqrt,
    "complex": Complex,
}

_COMPLEX: _Forms = {
    **_EVERY_KIND,
    "power": analytic.power,
    "where": complexes.choose,
    "abs": complexes.magnitude,
    "sign": complexes.sign,
    "isinf": Complex.is_inf,
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
    "conj": Complex.conj,
    "sqrt": complexes.sqrt,
    "rsqrt": complexes.rsqrt,
    "exp": analytic.exp,
    "log": analytic.log,
    "sin": analytic.sin,
    "cos": analytic.cos,
    "tan": analytic.tan,
    "sinh": analytic.sinh,
    "cosh": analytic.cosh,
    "tanh": analytic.tanh,
}

_FORMS = {Kind.BOOL: _WHOLE, Kind.INT: _WHOLE, Kind.REAL: _REAL, Kind.COMPLEX: _COMPLEX}

_WITH_A_REAL: dict[tuple[str, bool, bool], Callable[..., Complex]] = {
    ("multiply", True, False): Complex.scaled,
    ("multiply", False, True): lambda x, z: z.scaled(x),
    ("divide", True, False): Complex.over,
}
"""Cheaper forms, by the primitive and by which of its operands are complex."""


def apply(name: str, *arguments: Lanes | Number) -> Lanes:
    values = [x if isinstance(x, Lanes) else constant(x) for x in arguments]
    if is_ramp_and_number(values):
        return with_ramp(name, values, partial(_apply, name, values))
    return _apply(name, values)


def _apply(name: str, values: Sequence[Lanes]) -> Lanes:
    primitive, work = PRIMITIVES[name], setting().work
    types = [x.dtype for x in values]
    met = primitive.operand_type(types, work)
    if len(values) != primitive.arity or met.kind > primitive.ceiling:
        raise TypeError(f"{name} does not take ({', '.join(dtype.name for dtype in types)})")
    if name == "fma" and not _fuses(types, met):
        return values[0] * values[1] + values[2]

    form = _FORMS[met.kind][name]
    wanted = [DType.bool] * primitive.conditions + [met] * (len(values) - primitive.conditions)
    is_complex = [dtype.kind is Kind.COMPLEX for dtype in types]
    if len(values) == 2 and (cheaper := _WITH_A_REAL.get((name, is_complex[0], is_complex[1]))):
        form, wanted = cheaper, [met if stays else real_of(met) for stays in is_complex]

    count = max(x.count for x in values)
    counts = [count] * len(values)
    if setting().cuda and name == "divide" and met.kind is Kind.REAL and values[1].count == 1:
        form, counts = divide_by_one, [count, 1]
    result = form(*map(_operand, values, wanted, counts))
    parts = (result.real, result.imag) if isinstance(result, Complex) else (result,)
    return from_vectors(primitive.result_type(types, work), parts)


def _fuses(types: Sequence[DType], met: DType) -> bool:
    """A product of integers must wrap, and one of a lower precision must be rounded to it."""
    product = PRIMITIVES["multiply"].result_type(types[:2], setting().work)
    return met.kind is Kind.REAL and product is met


def _operand(x: Lanes, dtype: DType, count: int) -> Vector | Complex:
    parts = [part.broadcast(count) for part in widen(x, dtype).vectors]
    return Complex(*parts) if dtype.kind is Kind.COMPLEX else parts[0]
