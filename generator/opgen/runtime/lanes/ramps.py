"""On the CPU: lanes that count up by one. They compare with a number in one instruction for all."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from opgen.core.dtypes import DType, limits
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.control import patched
from opgen.runtime.lanes.value import Lanes, from_vectors
from opgen.runtime.lanes.vector import I8, I32, Vector, counting, select

_MIRRORED = {
    "less": "greater",
    "less_equal": "greater_equal",
    "greater": "less",
    "greater_equal": "less_equal",
    "equal": "equal",
    "not_equal": "not_equal",
}


def lanes_below(start: Vector, end: Vector, count: int, *, inclusive: bool = False) -> Vector:
    """Which of the `count` integers from `start` are less than `end`."""
    gap, element = end - start, I8 if setting().avx512 and count > 16 else I32
    taken = select(end < start, 0, select(gap.below(count), gap + int(inclusive), count))
    return counting(element, count) < taken.to(element).broadcast(count)


def with_ramp(name: str, values: Sequence[Lanes], usual: Callable[[], Lanes]) -> Lanes:
    """What `usual` gives, for a primitive of a ramp and an integer that all lanes share."""
    ramp, number = values if values[0].start else values[::-1]
    start, other, count = Vector(ramp.start), number.vectors[0], ramp.count
    if name == "add" or (name == "subtract" and ramp is values[0]):
        return replace(usual(), start=(start + other if name == "add" else start - other).value)
    if name not in _MIRRORED:
        return usual()
    below, upto = (lanes_below(start, other, count, inclusive=each) for each in (False, True))
    masks = {"less": below, "less_equal": upto, "greater": ~upto, "greater_equal": ~below}
    masks |= {"equal": below ^ upto, "not_equal": ~(below ^ upto)}
    wraps = start > limits(DType.i64)[1] - count
    mask = masks[name if ramp is values[0] else _MIRRORED[name]]
    return from_vectors(DType.bool, [patched(mask, wraps, lambda: usual().vectors[0])])


def is_ramp_and_number(values: Sequence[Lanes]) -> bool:
    numbers = [x for x in values if x.count == 1 and x.dtype is DType.i64]
    return len(values) == 2 and len(numbers) == 1 and any(x.start for x in values)
