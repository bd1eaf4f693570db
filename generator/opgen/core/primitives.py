"""The one table of pointwise primitives: how each is typed, spelled and evaluated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, assert_never

import numpy as np

from opgen.core import arithmetic
from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, Kind, promote
from opgen.core.terms import Promoted, Term, mapped, promoted, resolve


class Result(Enum):
    """A primitive's result type, given the type in which its operands meet."""

    SAME = auto()
    BOOL = auto()
    REAL_PART = auto()
    COMPLEX = auto()


@dataclass(frozen=True, eq=False)
class Primitive:
    name: str
    arity: int
    numpy: Callable[..., Any] = field(repr=False)
    floor: DType = DType.f32
    """Operands are widened at least to this dtype's kind."""
    ceiling: Kind = Kind.REAL
    """The widest kind of operand that it takes."""
    result: Result = Result.SAME
    symbol: str | None = None
    """The Python operator that spells it. The others are functions, under their name."""
    costly: bool = False
    """Dearer than a load, so worth keeping and not computing again."""
    conditions: int = 0
    """How many leading arguments are bools that stay out of the widening."""
    in_specs: bool = True
    """False for the functions that only the compiler writes."""

    def result_term(self, arguments: Sequence[Term]) -> Promoted:
        met = promoted(self.floor, *arguments[self.conditions :])
        match self.result:
            case Result.SAME:
                return met
            case Result.BOOL:
                return promoted(DType.bool)
            case Result.REAL_PART:
                return promoted(mapped("real", met))
            case Result.COMPLEX:
                return promoted(met, DType.c64)
            case _:
                assert_never(self.result)

    def operand_type(self, arguments: Sequence[DType], work: DType) -> DType:
        """The value type that the operands are converted to."""
        return promote(work, self.floor, *arguments[self.conditions :])

    def result_type(self, arguments: Sequence[DType], work: DType) -> DType:
        return resolve(self.result_term(arguments), {}, work)

    def evaluate(self, arguments: Sequence[Array], types: Sequence[DType], work: DType) -> Array:
        """The primitive's meaning, on arrays of the given value types."""
        met = self.operand_type(types, work).numpy
        with np.errstate(all="ignore"):
            operands = [np.asarray(value).astype(met) for value in arguments[self.conditions :]]
            result = self.numpy(*arguments[: self.conditions], *operands)
            return np.asarray(result, self.result_type(types, work).numpy)


def _operator(
    symbol: str, function: np.ufunc, floor: DType, ceiling: Kind, result: Result = Result.SAME
) -> Primitive:
    return Primitive(function.__name__, function.nin, function, floor, ceiling, result, symbol)


def _elementary(name: str, function: Callable[..., Any], ceiling: Kind = Kind.REAL) -> Primitive:
    return Primitive(name, 1, function, ceiling=ceiling, costly=True)


_BOOL, _INT = DType.bool, DType.i64

_TABLE = (
    _operator("+", np.add, _INT, Kind.COMPLEX),
    _operator("-", np.subtract, _INT, Kind.COMPLEX),
    _operator("*", np.multiply, _INT, Kind.COMPLEX),
    _operator("/", np.divide, DType.f32, Kind.COMPLEX),
    _operator("-", np.negative, _INT, Kind.COMPLEX),
    Primitive("floor_divide", 2, np.floor_divide, _INT, symbol="//", costly=True),
    Primitive("remainder", 2, np.remainder, _INT, symbol="%", costly=True),
    Primitive("power", 2, arithmetic.power, _INT, Kind.COMPLEX, symbol="**", costly=True),
    _operator("&", np.bitwise_and, _BOOL, Kind.INT),
    _operator("|", np.bitwise_or, _BOOL, Kind.INT),
    _operator("^", np.bitwise_xor, _BOOL, Kind.INT),
    _operator("~", np.invert, _BOOL, Kind.INT),
    _operator("<<", np.left_shift, _INT, Kind.INT),
    _operator(">>", np.right_shift, _INT, Kind.INT),
    _operator("==", np.equal, _BOOL, Kind.COMPLEX, Result.BOOL),
    _operator("!=", np.not_equal, _BOOL, Kind.COMPLEX, Result.BOOL),
    _operator("<", np.less, _BOOL, Kind.REAL, Result.BOOL),
    _operator("<=", np.less_equal, _BOOL, Kind.REAL, Result.BOOL),
    _operator(">", np.greater, _BOOL, Kind.REAL, Result.BOOL),
    _operator(">=", np.greater_equal, _BOOL, Kind.REAL, Result.BOOL),
    Primitive("where", 3, np.where, _BOOL, Kind.COMPLEX, conditions=1),
    Primitive("detach", 1, np.asarray, _BOOL, Kind.COMPLEX),
    Primitive("specialize", 1, np.asarray, _BOOL, Kind.BOOL),
    Primitive("fma", 3, lambda a, b, c: a * b + c, _INT, Kind.COMPLEX, in_specs=False),
    Primitive("minimum", 2, np.minimum, _BOOL),
    Primitive("maximum", 2, np.maximum, _BOOL),
    Primitive("abs", 1, np.abs, _INT, Kind.COMPLEX, Result.REAL_PART),
    Primitive("sign", 1, np.sign, _INT, Kind.COMPLEX),
    Primitive("floor", 1, arithmetic.rounding(np.floor), _BOOL),
    Primitive("ceil", 1, arithmetic.rounding(np.ceil), _BOOL),
    Primitive("round", 1, arithmetic.rounding(np.rint), _BOOL),
    Primitive("trunc", 1, arithmetic.rounding(np.trunc), _BOOL),
    Primitive("isnan", 1, np.isnan, ceiling=Kind.COMPLEX, result=Result.BOOL),
    Primitive("isinf", 1, np.isinf, ceiling=Kind.COMPLEX, result=Result.BOOL),
    Primitive("complex", 2, arithmetic.make_complex, result=Result.COMPLEX),
    Primitive("real", 1, np.real, _BOOL, Kind.COMPLEX, Result.REAL_PART),
    Primitive("imag", 1, np.imag, _BOOL, Kind.COMPLEX, Result.REAL_PART),
    Primitive("conj", 1, np.conj, _BOOL, Kind.COMPLEX),
    Primitive("atan2", 2, np.arctan2, costly=True),
    _elementary("sqrt", np.sqrt, Kind.COMPLEX),
    _elementary("rsqrt", lambda x: 1 / np.sqrt(x), Kind.COMPLEX),
    _elementary("exp", np.exp, Kind.COMPLEX),
    _elementary("exp2", np.exp2),
    _elementary("expm1", np.expm1),
    _elementary("log", np.log, Kind.COMPLEX),
    _elementary("log2", np.log2),
    _elementary("log10", np.log10),
    _elementary("log1p", np.log1p),
    _elementary("sin", np.sin, Kind.COMPLEX),
    _elementary("cos", np.cos, Kind.COMPLEX),
    _elementary("tan", np.tan, Kind.COMPLEX),
    _elementary("asin", np.arcsin),
    _elementary("acos", np.arccos),
    _elementary("atan", np.arctan),
    _elementary("sinh", np.sinh, Kind.COMPLEX),
    _elementary("cosh", np.cosh, Kind.COMPLEX),
    _elementary("tanh", np.tanh, Kind.COMPLEX),
    _elementary("asinh", np.arcsinh),
    _elementary("acosh", np.arccosh),
    _elementary("atanh", np.arctanh),
    _elementary("erf", arithmetic.erf),
    _elementary("erfc", arithmetic.erfc),
)

PRIMITIVES = {primitive.name: primitive for primitive in _TABLE}
