"""One step of a scan, whose elements may lie along a vector and across a team of threads."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import inf
from operator import or_

from opgen.core.dtypes import DType, Kind, promote
from opgen.runtime.cuda.threads import any_near, before_in_team
from opgen.runtime.kernel.flow import either
from opgen.runtime.kernel.folds import State, choose
from opgen.runtime.kernel.positions import Position
from opgen.runtime.kernel.reductions import Running
from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.control import any_lane, loop
from opgen.runtime.lanes.machine import absolute
from opgen.runtime.lanes.pointwise import apply
from opgen.runtime.lanes.value import Lanes, constant, from_vectors, widen
from opgen.runtime.lanes.vector import I1, I32, Vector, filled, join, shaped

Then = Callable[[State, State], State]


def advance(
    running: Running, position: Position, value: Lanes, decay: Lanes | None = None
) -> Lanes:
    dtype, carried = promote(setting().work, running.slot.state.dtype), running.get()
    identity, block = running.fold.identity(running.slot.state.dtype), running.slot.key.threads
    if decay is None:
        elements = _masked(position, (value,), identity)
        result, last = _at_once(position, block, carried, elements, running.fold.combine, identity)
    else:
        identity += (widen(constant(1), dtype),)
        elements = _masked(position, (value, decay), identity)
        result, last = _recur(position, block, carried[0], elements, identity)
    running.set((last,))
    if running.flushed is not None and decay is None:
        result = running.flushed.get() + result
        with builder().if_then(running.is_due(position).value, likely=False):
            running.flush(running.flushed)
    return widen(result, dtype)


def _masked(position: Position, elements: State, identity: State) -> State:
    if position.walk.span == 1:
        return elements
    return choose(from_vectors(DType.bool, [position.live()]), elements, identity)


def _at_once(
    position: Position, block: int, carried: State, elements: State, then: Then, identity: State
) -> tuple[Lanes, Lanes]:
    """The step's results, and what it carries to the next."""
    walk, total = position.walk, elements
    if walk.span > 1:
        elements = _along_lanes(elements, then)
        total = tuple(_pick(each, [walk.lanes - 1]) for each in elements)
    if walk.threads > 1:
        before, total = before_in_team(total, then, identity, walk.threads, block)
        elements = then(before, elements)
    return then(carried, elements)[0], then(carried, total)[0]


def _along_lanes(elements: State, then: Then) -> State:
    count, distance = elements[0].count, 1
    while distance < count:
        earlier = tuple(
            _pick(x, [max(lane - distance, 0) for lane in range(count)]) for x in elements
        )
        later = shaped(I1, count)([int(lane >= distance) for lane in range(count)])
        elements = choose(Lanes(DType.bool, (later,)), then(earlier, elements), elements)
        distance *= 2
    return elements


def _compose(earlier: State, later: State) -> State:
    """An element with a decay is the map `h -> decay * h + value`."""
    factors = (later[1] * earlier[1],) if len(earlier) > 1 else ()
    return apply("fma", later[1], earlier[0], later[0]), *factors


def _recur(
    position: Position, block: int, carried: Lanes, elements: State, identity: State
) -> tuple[Lanes, Lanes]:
    """A product of decays can overflow where no result does. The step is then made in order."""
    walk, dtype = position.walk, carried.dtype
    usual = _at_once(position, block, (carried,), elements, _compose, identity)
    if walk.span == 1 or dtype.kind < Kind.REAL:
        return usual

    def in_order() -> list[Vector]:
        return _flat(_in_order(walk.threads, block, carried, elements))

    # A lone thread carries its last result. After a NaN, the order makes no difference.
    watched = _flat(usual if walk.threads > 1 else usual[:1])
    suspect = reduce(or_, (any_lane(~(absolute(part) < inf)) for part in watched))
    suspect &= (carried == carried).vectors[0]
    suspect = any_near(suspect, walk.threads) if walk.threads > 1 else suspect
    return _pair(dtype, either(~suspect, lambda: _flat(usual), in_order))


def _in_order(members: int, block: int, carried: Lanes, elements: State) -> tuple[Lanes, Lanes]:
    """Each round hands one more member of the team the right value to start from."""
    dtype, count = carried.dtype, elements[0].count

    def from_start(h: Lanes) -> list[Lanes]:
        results = []
        for lane in range(count):
            (h,) = _compose((h,), tuple(_pick(each, [lane]) for each in elements))
            results.append(h)
        return results

    def latest(earlier: State, later: State) -> State:
        return choose(later[1], later, earlier)

    def hand_on(turn: Vector, *parts: Vector) -> Sequence[Vector]:
        own = from_start(_pair(dtype, parts)[0])[-1], constant(True)
        before, total = before_in_team(own, latest, (carried, constant(False)), members, block)
        return [turn + 1, *_flat((before[0], total[0]))]

    if members > 1:
        _, *parts = loop(
            lambda n, *_: n < members, hand_on, filled(I32, 1, 0), *_flat([carried] * 2)
        )
        start, last = _pair(dtype, parts)
    results = from_start(start if members > 1 else carried)
    joined = [join(part) for part in zip(*(each.vectors for each in results), strict=True)]
    return from_vectors(dtype, joined), last if members > 1 else results[-1]


def _flat(values: Sequence[Lanes]) -> list[Vector]:
    return [part for value in values for part in value.vectors]


def _pair(dtype: DType, parts: Sequence[Vector]) -> tuple[Lanes, Lanes]:
    half = len(parts) // 2
    return from_vectors(dtype, parts[:half]), from_vectors(dtype, parts[half:])


def _pick(x: Lanes, lanes: list[int]) -> Lanes:
    return from_vectors(x.dtype, [part.pick(lanes) for part in x.vectors])
