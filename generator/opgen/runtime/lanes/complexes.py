"""Complex arithmetic, with no overflow or underflow on the way to a result that has none."""

import math
from dataclasses import dataclass

from opgen.runtime.lanes import machine
from opgen.runtime.lanes.machine import absolute, copysign, is_inf, multiply_add
from opgen.runtime.lanes.vector import Operand, Vector, select


@dataclass(frozen=True, eq=False)
class Complex:
    real: Vector
    imag: Vector

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag)

    def __mul__(self, other: "Complex") -> "Complex":
        return Complex(
            self.real * other.real - self.imag * other.imag,
            self.real * other.imag + self.imag * other.real,
        )

    def __truediv__(self, other: "Complex") -> "Complex":
        """Smith's method: both sides are first divided by the divisor's larger part."""
        upright = absolute(other.real) >= absolute(other.imag)
        top, bottom = (choose(upright, z, z.turned_right()) for z in (self, other))
        # Halving keeps the sums below from overflowing.
        half = select(
            is_huge(top.real) | is_huge(top.imag) | is_huge(bottom.real), 0.5, top.real.like(1)
        )
        top, bottom = top.scaled(half), bottom.scaled(half)
        ratio = bottom.imag / bottom.real
        size = multiply_add(bottom.imag, ratio, bottom.real)
        turned = Complex(
            multiply_add(top.imag, ratio, top.real), multiply_add(-top.real, ratio, top.imag)
        )
        zero = other.is_zero()
        return choose(zero, self, turned).over(select(zero, 0, size))

    def like(self, number: complex) -> "Complex":
        return Complex(self.real.like(number.real), self.real.like(number.imag))

    def scaled(self, factor: Operand) -> "Complex":
        return Complex(self.real * factor, self.imag * factor)

    def over(self, divisor: Vector) -> "Complex":
        return Complex(self.real / divisor, self.imag / divisor)

    def turned_left(self) -> "Complex":
        """Times i."""
        return Complex(-self.imag, self.real)

    def turned_right(self) -> "Complex":
        """Over i."""
        return Complex(self.imag, -self.real)

    def conj(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def equals(self, other: "Complex") -> Vector:
        return self.real.equals(other.real) & self.imag.equals(other.imag)

    def is_zero(self) -> Vector:
        return self.equals(self.like(0))

    def is_nan(self) -> Vector:
        return self.real.is_nan() | self.imag.is_nan()

    def is_inf(self) -> Vector:
        return is_inf(self.real) | is_inf(self.imag)


def choose(condition: Vector, a: Complex, b: Complex) -> Complex:
    return Complex(select(condition, a.real, b.real), select(condition, a.imag, b.imag))


def is_huge(x: Vector) -> Vector:
    return absolute(x) > (2.0**126 if x.width == 32 else 2.0**1022)


def moderated(z: Complex) -> tuple[Complex, Vector]:
    """`z / scale` and `scale`, a power of four such that the larger part can be squared."""
    limit, step = (2.0**40, 2.0**90) if z.real.width == 32 else (2.0**400, 2.0**700)
    size = absolute(z.real) + absolute(z.imag)

    def by_size(large: float, small: float) -> Vector:
        return select(size > limit, large, select(size < 1 / limit, small, size.like(1)))

    return z.scaled(by_size(1 / step, step)), by_size(step, 1 / step)


def norm(z: Complex) -> Vector:
    """The magnitude of a moderated number."""
    return machine.sqrt(multiply_add(z.real, z.real, z.imag * z.imag))


def magnitude(z: Complex) -> Vector:
    moderate, scale = moderated(z)
    return select(z.is_inf(), math.inf, norm(moderate) * scale)


def sign(z: Complex) -> Complex:
    """`z / abs(z)`. An infinite part decides the direction, unless both are."""
    moderate, _ = moderated(z)
    finite = choose(z.is_zero(), z.like(0), moderate.over(norm(moderate)))
    along_real, along_imag = is_inf(z.real), is_inf(z.imag)
    axis = Complex(
        select(along_real, copysign(1, z.real), 0), select(along_imag, copysign(1, z.imag), 0)
    )
    return choose(along_real ^ along_imag, axis, finite)


def sqrt(z: Complex) -> Complex:
    moderate, scale = moderated(z)
    larger = machine.sqrt((absolute(moderate.real) + norm(moderate)) * 0.5) * machine.sqrt(scale)
    larger = select(z.is_inf(), math.inf, larger)
    smaller = select(z.is_zero(), 0, absolute(z.imag) / (larger + larger))
    smaller = select(is_inf(z.imag), math.inf, smaller)
    left = z.real < 0
    return Complex(select(left, smaller, larger), copysign(select(left, larger, smaller), z.imag))


def rsqrt(z: Complex) -> Complex:
    return z.like(1) / sqrt(z)
