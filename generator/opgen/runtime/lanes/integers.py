"""The integer primitives that are more than one instruction. None traps or is undefined."""

from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.control import any_lane, loop, patched
from opgen.runtime.lanes.machine import floor
from opgen.runtime.lanes.vector import F64, Vector, select


def floor_divmod(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """As Python's `divmod`, but both are 0 for a divisor of 0."""
    if setting().cuda or a.count == 1:
        return _divided(a, b)
    # Vectors divide only reals. Below 2**52, no quotient is near enough an integer to round to it.
    unusual = ~(a + 2**52).below(2**53) | b.equals(0)
    usual = floor(a.to(F64) / b.to(F64)).to(a.element)
    quotient = patched(usual, unusual, lambda: _divided(a, b)[0])
    return quotient, select(b.equals(0), 0, a - quotient * b)


def _divided(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    # A divisor of -1 traps on the least integer. For it and for 0, the quotient is the product.
    traps = (b + 1).below(2)
    divisor = select(traps, 1, b)
    quotient = a / divisor
    rest = a - quotient * divisor
    overshot = select(b < 0, rest > 0, rest < 0)
    floored = quotient - overshot.to(a.element)
    return select(traps, a * b, floored), select(overshot, rest + b, rest)


def power(base: Vector, exponent: Vector) -> Vector:
    """By repeated squaring. A negative power truncates."""

    def step(result: Vector, square: Vector, left: Vector) -> tuple[Vector, Vector, Vector]:
        return select((left & 1).differs(0), result * square, result), square * square, left >> 1

    negative = exponent < 0
    start = base.like(1), base, select(negative, exponent & 1, exponent)
    result, _, _ = loop(lambda _result, _square, left: any_lane(left > 0), step, *start)
    return select(negative & absolute(base).differs(1), 0, result)


def left_shift(a: Vector, b: Vector) -> Vector:
    return select(b.below(64), a << (b & 63), 0)


def right_shift(a: Vector, b: Vector) -> Vector:
    return a >> select(b.below(64), b, 63)


def absolute(x: Vector) -> Vector:
    return select(x < 0, -x, x)


def sign(x: Vector) -> Vector:
    return x >> 63 | (x > 0).to(x.element)
