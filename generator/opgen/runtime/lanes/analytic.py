"""The elementary functions of complex numbers, in terms of those of reals."""

import math

from opgen.runtime.lanes.complexes import Complex, choose, moderated
from opgen.runtime.lanes.control import any_lane, loop
from opgen.runtime.lanes.elementary import elementary
from opgen.runtime.lanes.machine import absolute, copysign, is_inf, multiply_add, rint
from opgen.runtime.lanes.vector import I32, Vector, select

_LARGEST_MULTIPLIED_POWER = 99


def _unit(angle: Vector) -> Complex:
    return Complex(elementary("cos", angle), elementary("sin", angle))


def _nearly_overflows(exponent: Vector) -> Vector:
    return exponent > (88 if exponent.width == 32 else 709)


def _mended(x: Vector, condition: Vector, limit: Vector) -> Vector:
    """`x`, with `limit` for each NaN where `condition` holds, as C's special cases ask."""
    return select(x.is_nan() & condition, limit, x)


def _keeping_real_axis(z: Complex, result: Complex) -> Complex:
    """A real argument has a real result, also where an infinite factor would make it NaN."""
    return Complex(result.real, _mended(result.imag, z.imag.equals(0), z.imag))


def exp(z: Complex) -> Complex:
    # Where e^x overflows, its product with a sine may not, so it is applied in two halves.
    large = _nearly_overflows(z.real)
    growth = elementary("exp", select(large, z.real * 0.5, z.real))
    result = _unit(z.imag).scaled(growth).scaled(select(large, growth, 1))
    no_angle = is_inf(z.real) & result.real.is_nan()
    limit = Complex(growth, select(large, math.nan, growth))
    return _keeping_real_axis(z, choose(no_angle, limit, result))


def log(z: Complex) -> Complex:
    moderate, scale = moderated(z)
    x, y = absolute(moderate.real), absolute(moderate.imag)
    larger, smaller = select(x > y, x, y), select(x > y, y, x)
    square = multiply_add(larger, larger, smaller * smaller)
    # Near the unit circle, the digits that count are those of the square less one.
    near = scale.equals(1) & (square > 0.5) & (square < 2)
    excess = multiply_add(larger - 1, larger + 1, smaller * smaller)
    doubled = select(near, elementary("log1p", excess), elementary("log", square))
    size = multiply_add(doubled, 0.5, elementary("log", scale))
    return Complex(select(z.is_inf(), math.inf, size), elementary("atan2", z.imag, z.real))


def _hyperbolic(z: Complex, of_cos: str, of_sin: str) -> Complex:
    """`of_cos(x) cos y + i of_sin(x) sin y`, where the two functions are sinh and cosh."""
    large = _nearly_overflows(absolute(z.real))
    x = select(large, z.real * 0.5, z.real)
    # There, both functions of x are twice their value at x / 2 times cosh(x / 2).
    rest = select(large, elementary("cosh", x) * 2, 1)
    unit = _unit(z.imag)
    along, across = elementary(of_cos, x), elementary(of_sin, x)
    real = _mended(along * unit.real * rest, along.equals(0) | is_inf(x), along)
    imag = _mended(across * unit.imag * rest, across.equals(0), across)
    return _keeping_real_axis(z, Complex(real, imag))


def sinh(z: Complex) -> Complex:
    return _hyperbolic(z, "sinh", "cosh")


def cosh(z: Complex) -> Complex:
    return _hyperbolic(z, "cosh", "sinh")


def tanh(z: Complex) -> Complex:
    """`(sinh x cosh x + i sin y cos y) / (sinh² x + cos² y)`, in which nothing cancels."""
    unit = _unit(z.imag)
    odd, even = elementary("sinh", z.real), elementary("cosh", z.real)
    twist = unit.real * unit.imag
    near = Complex(odd * even, twist).over(multiply_add(odd, odd, unit.real * unit.real))
    near = Complex(_mended(near.real, z.real.equals(0), z.real), near.imag)
    decay = elementary("exp", absolute(z.real) * -2)
    far = Complex(
        copysign(1, z.real), select(is_inf(z.real), copysign(0, twist), twist * 4 * decay)
    )
    flat = (absolute(z.real) > 20) & (is_inf(z.real) | ~twist.is_nan())
    return _keeping_real_axis(z, choose(flat, far, near))


def sin(z: Complex) -> Complex:
    return sinh(z.turned_left()).turned_right()


def cos(z: Complex) -> Complex:
    return cosh(z.turned_left())


def tan(z: Complex) -> Complex:
    return tanh(z.turned_left()).turned_right()


def power(base: Complex, exponent: Complex) -> Complex:
    """Small whole powers are products, as in NumPy, so that `z ** 2` is `z * z`."""
    size = absolute(exponent.real)
    whole = exponent.imag.equals(0) & rint(size).equals(size) & (size <= _LARGEST_MULTIPLIED_POWER)
    factor = choose(exponent.real < 0, base.like(1) / base, base)
    product = _multiplied(factor, select(whole, size, 0).to(I32))
    result = choose(whole, product, exp(exponent * log(base)))
    of_zero = choose(exponent.real > 0, base.like(0), base.like(complex(math.nan, math.nan)))
    return choose(base.is_zero() & ~exponent.is_zero(), of_zero, result)


def _multiplied(base: Complex, times: Vector) -> Complex:
    def step(left: Vector, *parts: Vector) -> tuple[Vector, ...]:
        result, square = Complex(*parts[:2]), Complex(*parts[2:])
        square *= square
        result = choose((left & 1).differs(0), result * square, result)
        return left >> 1, result.real, result.imag, square.real, square.imag

    first = choose((times & 1).differs(0), base, base.like(1))
    start = times >> 1, first.real, first.imag, base.real, base.imag
    _, real, imag, _, _ = loop(lambda left, *_: any_lane(left > 0), step, *start)
    return Complex(real, imag)
