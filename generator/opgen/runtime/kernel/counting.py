"""The arithmetic by which a kernel finds its place from the number of a block or a step."""

from collections.abc import Sequence

from opgen.runtime.kernel.arguments import Divisor
from opgen.runtime.lanes.vector import Operand, Vector, select
from opgen.runtime.tiling.key import Walk


def share(hand: Vector, each: Vector, extra: Vector) -> tuple[Vector, Vector]:
    """The range that one hand is dealt; see `tiling.runs.deal`."""
    early = hand < extra
    begin = hand * each + select(early, hand, extra)
    return begin, begin + each + early.to(begin.element)


def least(a: Vector, b: Operand) -> Vector:
    return select(a < b, a, b)


def digits(number: Vector, divisors: Sequence[Divisor]) -> list[Vector]:
    """Fastest first. The last digit needs no divisor."""
    found = []
    for divisor in divisors:
        number, digit = divisor.divide(number)
        found.append(digit)
    return [*found, number]


def dot(coordinates: Sequence[Vector], strides: Sequence[Vector], start: Vector) -> Vector:
    return sum((c * stride for c, stride in zip(coordinates, strides, strict=True)), start)


def misalignment(
    walk: Walk, coordinates: Sequence[Vector], skews: Sequence[Vector], zero: Vector
) -> Vector:
    """How far past an aligned address the run at these coordinates starts."""
    return dot(coordinates, skews, zero) & (walk.width - 1) if walk.shifted else zero
