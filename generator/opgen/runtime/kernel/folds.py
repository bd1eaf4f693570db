"""The ways to combine values. A fold's state is a tuple of lanes, and so is what it takes in."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan

from opgen.core.dtypes import DType, Kind, limits, promote
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.control import any_lane
from opgen.runtime.lanes.machine import absolute
from opgen.runtime.lanes.pointwise import apply
from opgen.runtime.lanes.value import Lanes, broadcast, constant, from_vectors, split, widen
from opgen.runtime.lanes.vector import Vector, select

State = tuple[Lanes, ...]


@dataclass(frozen=True)
class Fold:
    start: Callable[[DType], float]
    combine: Callable[[State, State], State]
    """Commutative, so every thread of a team ends a reduction with the same bits."""
    extend: Callable[[State, State], State] | None = None
    """If its state has a position: a cheaper `combine`, for an operand from a later one."""

    def identity(self, dtype: DType) -> State:
        """If no value beats the start, all are equal to it, and the first is the answer."""
        value = widen(constant(self.start(dtype)), promote(setting().work, dtype))
        return (value, constant(0)) if self.extend else (value,)

    def across(self, state: State) -> State:
        """Folds a vector's lanes together."""
        (first, *_) = state
        if self in (MAX, MIN) and first.dtype.kind is Kind.REAL and not setting().cuda:
            return (from_vectors(first.dtype, [_extreme_lane(first.vectors[0], self is MAX)]),)
        while state[0].count > 1:
            low, high = zip(*(split(x, x.count // 2) for x in state), strict=True)
            state = self.combine(low, high)
        return state

    def drifts(self, dtype: DType) -> bool:
        """Whether its rounding error grows with each step, unless it is compensated."""
        return self is SUM and dtype.kind >= Kind.REAL


def _add(total: State, term: State) -> State:
    """A term may come as two factors."""
    return (apply("fma", *term, *total) if len(term) == 2 else total[0] + term[0],)


def _by(name: str) -> Callable[[State, State], State]:
    return lambda a, b: (apply(name, *a, *b),)


def _extreme_lane(x: Vector, greatest: bool) -> Vector:
    """Integers compare in one step. These have the order of the reals, -0 and +0 included."""

    def ordered(bits: Vector) -> Vector:
        return bits ^ (bits >> (x.width - 1)).unsigned_shift(1)

    keys = ordered(x.bits())
    while keys.count > 1:
        low, high = keys.split(keys.count // 2)
        keys = select(low > high if greatest else low < high, low, high)
    return select(any_lane(x.is_nan()), nan, ordered(keys).as_real())


def _first_extreme(beats: str) -> Callable[[State, State], State]:
    def combine(a: State, b: State) -> State:
        (x, at_x), (y, at_y) = a, b
        x_nan, y_nan = x != x, y != y
        wins = (
            apply(beats, x, y) | (x_nan & ~y_nan) | (((x == y) | (x_nan & y_nan)) & (at_x < at_y))
        )
        return choose(wins, a, b)

    return combine


def _later_extreme(stays: str) -> Callable[[State, State], State]:
    return lambda a, b: choose(apply(stays, a[0], b[0]) | (a[0] != a[0]), a, b)


def choose(condition: Lanes, a: State, b: State) -> State:
    return tuple(apply("where", condition, x, y) for x, y in zip(a, b, strict=True))


def two_sum(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum, and exactly what rounding left out of it: 0 where the sum is not finite."""
    total = a + b
    errors = []
    for x, y, rounded in zip(a.vectors, broadcast(b, a.count).vectors, total.vectors, strict=True):
        from_y = rounded - x
        error = (x - (rounded - from_y)) + (y - from_y)
        errors.append(select(absolute(error) < inf, error, 0.0))
    return total, from_vectors(total.dtype, errors)


SUM = Fold(lambda dtype: 0, _add)
PROD = Fold(lambda dtype: 1, _by("multiply"))
MAX = Fold(lambda dtype: limits(dtype)[0], _by("maximum"))
MIN = Fold(lambda dtype: limits(dtype)[1], _by("minimum"))
ARGMAX = Fold(MAX.start, _first_extreme("greater"), _later_extreme("greater_equal"))
ARGMIN = Fold(MIN.start, _first_extreme("less"), _later_extreme("less_equal"))
