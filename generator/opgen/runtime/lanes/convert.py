"""Conversions between value types and the dtypes that tensors are stored in."""

from collections.abc import Sequence

from llvmlite import ir

from opgen.core.dtypes import DType, Kind, limits, promote, real_of
from opgen.runtime.lanes import halves
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.machine import absolute
from opgen.runtime.lanes.value import Lanes, element_type, from_vectors, widen
from opgen.runtime.lanes.vector import F32, F64, I8, I32, I64, Vector, select

_FROM_HALF = {DType.f16: halves.from_f16, DType.bf16: halves.from_bf16}
_TO_HALF = {DType.f16: halves.to_f16, DType.bf16: halves.to_bf16}


def memory_type(dtype: DType) -> ir.Type:
    """The type in which one part of one element is loaded and stored."""
    if dtype.kind <= Kind.INT or dtype in _TO_HALF:
        return ir.IntType(8 * dtype.itemsize)
    return element_type(dtype)


def from_memory(parts: Sequence[ir.Value], dtype: DType) -> Lanes:
    vectors = [Vector(part) for part in parts]
    if dtype is DType.bool:
        return from_vectors(dtype, [vectors[0].differs(0)])
    if dtype in _FROM_HALF:
        vectors = [_FROM_HALF[dtype](vectors[0])]
    held = promote(setting().work, dtype)
    return from_vectors(held, [x.to(element_type(held), dtype is not DType.u8) for x in vectors])


def to_memory(x: Lanes, dtype: DType) -> tuple[ir.Value, ...]:
    """The parts of `x`, rounded once or wrapped to `dtype`."""
    first = x.vectors[0]
    if dtype is DType.bool:
        stored = (x != 0).vectors[0].to(I8)
    elif dtype.kind is Kind.INT:
        stored = (_saturate(first, dtype) if first.is_real else first).to(memory_type(dtype))
    elif dtype in _TO_HALF:
        stored = _TO_HALF[dtype](_round_to_odd(first))
    elif dtype.kind < x.dtype.kind:
        return to_memory(Lanes(real_of(x.dtype), x.parts[:1], x.doubles[:1]), dtype)
    else:
        return widen(x, dtype).parts
    return (stored.value,)


def cast(x: Lanes, dtype: DType, rounds: bool = True) -> Lanes:
    """`x` as `dtype` would hold it. With `rounds` false, a real keeps its digits."""
    if not rounds and dtype.kind >= Kind.REAL:
        return widen(x, promote(setting().work, dtype, x.dtype))
    return from_memory(to_memory(x, dtype), dtype)


def _saturate(x: Vector, dtype: DType) -> Vector:
    """Truncates a real to the nearest integer that `dtype` has, or to 0 from NaN."""
    low, high = limits(dtype)
    inside = select((x > low) & (x < high), x, 0).to(I64 if dtype is DType.i64 else I32)
    return select(x >= high, high, select(x <= low, low, inside))


def _round_to_odd(x: Vector) -> Vector:
    """`x` as an f32 whose last bit is set if any was lost, which a second rounding cannot harm."""
    near = x.to(F32)
    if x.width < 64:
        return near
    if x.is_real:
        back = near.to(F64)
        inexact, too_far = back.differs(x), absolute(back) > absolute(x)
    else:
        back = _saturate(near, DType.i64)
        inexact, too_far = back.differs(x), select(x < 0, back < x, back > x)
    return (near.bits() - too_far.to(I32) | inexact.to(I32)).as_real()
