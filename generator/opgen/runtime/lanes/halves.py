"""Conversions between f32 and the 16-bit reals, which are held as 16-bit integers.

Without an instruction for them, LLVM would call helpers that a process need not have.
"""

from functools import reduce
from operator import or_

from llvmlite import ir

from opgen.runtime.lanes.context import assembly, call, setting
from opgen.runtime.lanes.control import any_lane, patched
from opgen.runtime.lanes.machine import absolute
from opgen.runtime.lanes.vector import (
    F16,
    F32,
    I1,
    I16,
    I32,
    Vector,
    intrinsic,
    piecewise,
    select,
    shaped,
)

_F32_INFINITY = 0x7F800000
_REBIAS = (127 - 15) << 23
"""The difference between the exponent biases of f32 and f16, in place."""


def _converts_f16() -> bool:
    return not setting().features.isdisjoint({"f16c", "neon"})


def from_f16(x: Vector) -> Vector:
    if setting().cuda:
        return piecewise(
            lambda lane: Vector(assembly("cvt.f32.f16 $0, $1;", "=f,h", F32, [lane.value])), 1, x
        )
    if _converts_f16():
        # Unfenced, LLVM would make `rint` and the like work on f16, one lane at a time.
        return intrinsic("arithmetic.fence", x.as_real().to(F32))
    word = x.to(I32)
    magnitude = word & 0x7FFF
    moved = magnitude << 13
    normal = select(magnitude >= 0x7C00, moved | _F32_INFINITY, moved + _REBIAS)
    subnormal = (magnitude.to(F32) * 2.0**-24).bits()
    return (select(magnitude < 0x400, subnormal, normal) | word & -(2**31)).as_real()


def to_f16(x: Vector) -> Vector:
    if setting().cuda:
        return _narrow_on_cuda("f16", x)
    if _converts_f16():
        return x.to(F16).bits()
    magnitude = absolute(x)
    normal = _drop_bits(magnitude.bits() - _REBIAS, 13)
    # The last place of 0.5 is that of a subnormal f16, so this addition does the rounding.
    subnormal = (magnitude + 0.5).bits() & 0x7FF
    finite = select(magnitude < 2.0**-14, subnormal, normal)
    rounded = select(x.is_nan(), 0x7E00, select(magnitude >= 2.0**16, 0x7C00, finite))
    return (rounded | x.bits() >> 16 & 0x8000).to(I16)


def from_bf16(x: Vector) -> Vector:
    return (x.to(I32, signed=False) << 16).as_real()


def to_bf16(x: Vector) -> Vector:
    if setting().cuda:
        return _narrow_on_cuda("bf16", x)

    def by_hand() -> Vector:
        return select(x.is_nan(), 0x7FC0, _drop_bits(x.bits(), 16)).to(I16)

    if "avx512bf16" not in setting().features or x.count < 32:
        return by_hand()
    # The instruction flushes subnormals to zero.
    subnormal = reduce(or_, map(_is_subnormal, x.split(16)))
    return patched(piecewise(_two_to_bf16, 32, x), any_lane(subnormal), by_hand)


def _is_subnormal(x: Vector) -> Vector:
    return Vector(call("llvm.x86.avx512.fpclass.ps.512", shaped(I1, 16), [x.value, I32(0x20)]))


def _two_to_bf16(x: Vector) -> Vector:
    low, high = (each.value for each in x.split(16))
    name = "llvm.x86.avx512bf16.cvtne2ps2bf16.512"
    return Vector(call(name, shaped(_BFloat(), 32), [high, low])).viewed(I16, 32)


class _BFloat(ir.Type):  # type: ignore[misc]
    """llvmlite has no name for it."""

    def _to_string(self) -> str:
        return "bfloat"


def _drop_bits(word: Vector, count: int) -> Vector:
    """Shifts right, rounding to even."""
    odd = word.unsigned_shift(count) & 1
    return (word + odd + ((1 << count - 1) - 1)).unsigned_shift(count)


def _narrow_on_cuda(name: str, x: Vector) -> Vector:
    if x.count == 1:
        return Vector(assembly(f"cvt.rn.{name}.f32 $0, $1;", "=h,f", I16, [x.value]))

    def pair(two: Vector) -> Vector:
        values = [lane.value for lane in two.split(1)]
        packed = assembly(f"cvt.rn.{name}x2.f32 $0, $2, $1;", "=r,f,f", I32, values)
        return Vector(packed).viewed(I16, 2)

    return piecewise(pair, 2, x)
