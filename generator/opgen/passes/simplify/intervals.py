"""The least and the greatest value of each integer primitive, from those of its operands."""

from collections.abc import Sequence
from typing import NamedTuple


class Interval(NamedTuple):
    """Includes both ends. A bool is 0 or 1."""

    low: int
    high: int

    def within(self, other: "Interval") -> bool:
        return other.low <= self.low and self.high <= other.high

    def narrowed(self, other: "Interval") -> "Interval":
        """Their overlap. Facts that contradict each other, as no call's can, teach nothing."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high) if low <= high else self


I64 = Interval(-(2**63), 2**63 - 1)
BOOL = Interval(0, 1)


def hull(*values: int) -> Interval:
    return Interval(min(values), max(values))


def unwrapped(name: str, operands: Sequence[Interval]) -> Interval | None:
    """The result in unbounded integers, where a bound is known. It may not fit in i64."""
    match name, *operands:
        case "add", Interval() as a, Interval() as b:
            return Interval(a.low + b.low, a.high + b.high)
        case "subtract", Interval() as a, Interval() as b:
            return Interval(a.low - b.high, a.high - b.low)
        case "multiply", Interval() as a, Interval() as b:
            return hull(*(x * y for x in a for y in b))
        case "negative", Interval(low, high):
            return Interval(-high, -low)
        case "abs", Interval(low, high):
            return Interval(max(low, -high, 0), max(-low, high))
        case "sign", _:
            return Interval(-1, 1)
        case "minimum", Interval() as a, Interval() as b:
            return Interval(min(a.low, b.low), min(a.high, b.high))
        case "maximum", Interval() as a, Interval() as b:
            return Interval(max(a.low, b.low), max(a.high, b.high))
        case "where", _, Interval() as a, Interval() as b:
            return hull(*a, *b)
        case "floor_divide", Interval() as a, Interval() as b if b.low >= 0:
            return hull(
                *(x // y if y else 0 for x in a for y in (b.low, min(b.low or 1, b.high), b.high))
            )
        case "remainder", Interval() as a, Interval() as b if b.low >= 0:
            greatest = max(b.high - 1, 0)
            return Interval(0, min(greatest, a.high) if a.low >= 0 else greatest)
        case "right_shift", Interval() as a, Interval() as b if b.low >= 0:
            return hull(*(x >> min(y, 63) for x in a for y in b))
        case "left_shift", Interval() as a, Interval() as b if b.within(Interval(0, 63)):
            return hull(*(x << y for x in a for y in b))
        case "bitwise_and", Interval() as a, Interval() as b if max(a.low, b.low) >= 0:
            return Interval(0, min(each.high for each in (a, b) if each.low >= 0))
        case "bitwise_or" | "bitwise_xor", Interval() as a, Interval() as b if min(*a, *b) >= 0:
            least = max(a.low, b.low) if name == "bitwise_or" else 0
            return Interval(least, (1 << max(a.high, b.high).bit_length()) - 1)
    return None
