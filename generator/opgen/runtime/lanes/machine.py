"""The exact operations on reals, each in the form that is cheapest on the target."""

import math

from opgen.runtime.lanes.context import assembly, call, setting
from opgen.runtime.lanes.library import library
from opgen.runtime.lanes.vector import (
    I8,
    I16,
    I32,
    Operand,
    Vector,
    intrinsic,
    piecewise,
    select,
)

_CURRENT_ROUNDING = I32(4)


def avx512(
    name: str, *operands: Vector, immediate: int | None = None, merges: bool = False
) -> Vector:
    """An AVX-512 instruction that takes a mask and a rounding mode, on every register in turn.

    One that `merges` into its first operand takes no other value for the lanes that are masked off.
    """

    def emit(*registers: Vector) -> Vector:
        first = registers[0]
        suffix, everywhere = ("ps", I16(-1)) if first.width == 32 else ("pd", I8(-1))
        values = [register.value for register in registers]
        values += [] if immediate is None else [I32(immediate)]
        values += [] if merges else [first.like(0).value]
        values += [everywhere, _CURRENT_ROUNDING]
        return Vector(call(f"llvm.x86.avx512.mask.{name}.{suffix}.512", first.value.type, values))

    return piecewise(emit, 512 // operands[0].width, *operands)


def rough_reciprocal(x: Vector) -> Vector:
    """To 14 bits, with AVX-512."""

    def emit(register: Vector) -> Vector:
        suffix, everywhere = ("ps", I16(-1)) if x.width == 32 else ("pd", I8(-1))
        values = [register.value, register.like(0).value, everywhere]
        return Vector(call(f"llvm.x86.avx512.rcp14.{suffix}.512", register.value.type, values))

    return piecewise(emit, 512 // x.width, x)


def _standard(name: str, *operands: Vector) -> Vector:
    """A function that LLVM and C know by one name. NVVM has few of LLVM's intrinsics."""
    return library(name, *operands) if setting().cuda else intrinsic(name, *operands)


def multiply_add(a: Vector, b: Operand, c: Operand) -> Vector:
    """`a * b + c`, rounded once where the machine can do that."""
    return _standard("fma", a, a.like(b), a.like(c)) if setting().fuses else a * b + c


def absolute(x: Vector) -> Vector:
    return _standard("fabs", x)


def copysign(magnitude: Operand, sign: Vector) -> Vector:
    return _standard("copysign", sign.like(magnitude), sign)


def sqrt(x: Vector) -> Vector:
    return _standard("sqrt", x)


def floor(x: Vector) -> Vector:
    return _standard("floor", x)


def ceil(x: Vector) -> Vector:
    return _standard("ceil", x)


def trunc(x: Vector) -> Vector:
    return _standard("trunc", x)


def rint(x: Vector) -> Vector:
    return _standard("rint", x)


def is_inf(x: Vector) -> Vector:
    return absolute(x).equals(math.inf)


def minimum(a: Vector, b: Vector) -> Vector:
    return _extreme("min", a, b)


def maximum(a: Vector, b: Vector) -> Vector:
    return _extreme("max", a, b)


def _extreme(which: str, a: Vector, b: Vector) -> Vector:
    """As in IEEE 754-2019: NaN if either operand is, and -0 is less than +0."""
    if setting().cuda and a.width == 32:

        def emit(x: Vector, y: Vector) -> Vector:
            text = f"{which}.NaN.f32 $0, $1, $2;"
            return Vector(assembly(text, "=f,f,f", x.element, [x.value, y.value]))

        return piecewise(emit, 1, a, b)
    if setting().cuda:
        ignoring_nan = library(f"f{which}", a, b)
    elif setting().avx512:
        ignoring_nan = avx512("range", a, b, immediate=0b0101 if which == "max" else 0b0100)
    else:
        return intrinsic(f"{which}imum", a, b)
    return select(a.is_nan() | b.is_nan(), math.nan, ignoring_nan)
