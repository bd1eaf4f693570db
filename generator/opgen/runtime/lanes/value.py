"""The values that kernels compute with: some lanes of one of the language's value types."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from llvmlite import ir

from opgen.core.dtypes import DType, Kind, is_double, promote, real_of
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.vector import F32, F64, I1, I64, Vector

Number: TypeAlias = bool | int | float | complex
_Operator: TypeAlias = Callable[["Lanes", "Lanes | Number"], "Lanes"]

_ELEMENTS = {DType.bool: I1, DType.i64: I64, DType.f32: F32, DType.f64: F64}


def element_type(dtype: DType) -> ir.Type:
    """The type of one lane of one part of a value type."""
    return _ELEMENTS[real_of(dtype)]


def _apply(name: str, *arguments: "Lanes | Number") -> "Lanes":
    from opgen.runtime.lanes.pointwise import apply  # which is written in terms of this module

    return apply(name, *arguments)


def _operator(name: str) -> _Operator:
    return lambda a, b: _apply(name, a, b)


def _both_ways(name: str) -> tuple[_Operator, _Operator]:
    return _operator(name), lambda a, b: _apply(name, b, a)


@dataclass(frozen=True, eq=False)
class Lanes:
    dtype: DType
    """bool, i64, f32, f64, c64 or c128."""
    parts: tuple[ir.Value, ...]
    """One, or the real and the imaginary. One lane is a scalar, and more are a vector."""
    doubles: tuple[ir.Value, ...] = ()
    """The parts in f64, if this is a *weak* value: an f32 number that has more digits to give."""
    start: ir.Value | None = None
    """The first lane, if the others are known to count up from it."""

    @property
    def count(self) -> int:
        return Vector(self.parts[0]).count

    @property
    def vectors(self) -> tuple[Vector, ...]:
        return tuple(map(Vector, self.parts))

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide")
    __mod__, __rmod__ = _both_ways("remainder")
    __pow__, __rpow__ = _both_ways("power")
    __and__, __rand__ = _both_ways("bitwise_and")
    __or__, __ror__ = _both_ways("bitwise_or")
    __xor__, __rxor__ = _both_ways("bitwise_xor")
    __lshift__, __rlshift__ = _both_ways("left_shift")
    __rshift__, __rrshift__ = _both_ways("right_shift")
    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __lt__ = _operator("less")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater")
    __ge__ = _operator("greater_equal")

    def __neg__(self) -> "Lanes":
        return _apply("negative", self)

    def __invert__(self) -> "Lanes":
        return _apply("invert", self)

    def __abs__(self) -> "Lanes":
        return _apply("abs", self)

    def __bool__(self) -> bool:
        raise TypeError("lanes have no truth value while their kernel is being compiled")


def from_vectors(dtype: DType, vectors: Sequence[Vector]) -> Lanes:
    return Lanes(dtype, tuple(vector.value for vector in vectors))


def number(dtype: DType, doubles: Sequence[ir.Value], singles: Sequence[ir.Value]) -> Lanes:
    """A number that the host holds in both precisions. A bool or an integer is `doubles[0]`."""
    dtype = promote(setting().work, dtype)
    if dtype.kind <= Kind.INT:
        return from_vectors(dtype, [Vector(doubles[0]).to(element_type(dtype))])
    size = 2 if dtype.kind is Kind.COMPLEX else 1
    if is_double(dtype):
        return Lanes(dtype, tuple(doubles[:size]))
    return Lanes(dtype, tuple(singles[:size]), tuple(doubles[:size]))


def literal(value: ir.Value, dtype: DType) -> Lanes:
    """A scalar that LLVM will find to be constant. A real is weak, whichever `dtype` names it."""
    if dtype.kind <= Kind.INT:
        return number(dtype, [value], [])
    return number(DType.f32, [value], [Vector(value).to(F32).value])


def constant(value: Number) -> Lanes:
    if isinstance(value, bool):
        return literal(I1(int(value)), DType.bool)
    if isinstance(value, int):
        return literal(I64(value), DType.i64)
    if isinstance(value, float):
        return literal(F64(value), DType.f32)
    doubles = [F64(value.real), F64(value.imag)]
    return number(DType.c64, doubles, [Vector(part).to(F32).value for part in doubles])


def broadcast(x: Lanes, count: int) -> Lanes:
    def repeated(parts: Sequence[ir.Value]) -> tuple[ir.Value, ...]:
        return tuple(Vector(part).broadcast(count).value for part in parts)

    return Lanes(x.dtype, repeated(x.parts), repeated(x.doubles))


def widen(x: Lanes, dtype: DType) -> Lanes:
    """`x` in a value type of its own kind or a later one. The result is never weak."""
    if dtype.kind < x.dtype.kind:
        raise TypeError(f"{x.dtype.name} does not widen to {dtype.name}")
    source = x.doubles if x.doubles and is_double(dtype) else x.parts
    parts = [Vector(part).to(element_type(dtype)) for part in source]
    if dtype.kind is Kind.COMPLEX and len(parts) == 1:
        parts.append(parts[0].like(0))
    return from_vectors(dtype, parts)


def split(x: Lanes, count: int) -> list[Lanes]:
    if x.count == count:
        return [x]
    parts = zip(*(Vector(part).split(count) for part in (*x.parts, *x.doubles)), strict=True)
    values = [tuple(vector.value for vector in piece) for piece in parts]
    return [Lanes(x.dtype, each[: len(x.parts)], each[len(x.parts) :]) for each in values]
