"""One step of a scan, whose elements may lie along a vector and across a team of threads."""

from collections.abc import Callable

from opgen.core.dtypes import DType, promote
from opgen.runtime.cuda.threads import before_in_team
from opgen.runtime.kernel.folds import State, choose
from opgen.runtime.kernel.positions import Position
from opgen.runtime.kernel.reductions import Running
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.pointwise import apply
from opgen.runtime.lanes.value import Lanes, constant, from_vectors, widen
from opgen.runtime.lanes.vector import I1, shaped


def advance(
    running: Running, position: Position, value: Lanes, decay: Lanes | None = None
) -> Lanes:
    """With a decay, an element is the map `h -> decay * h + value`, and elements compose."""
    walk, dtype = position.walk, promote(setting().work, running.slot.state.dtype)

    def then(earlier: State, later: State) -> State:
        if decay is None:
            return running.fold.combine(earlier, later)
        factors = (later[1] * earlier[1],) if len(earlier) > 1 else ()
        return apply("fma", later[1], earlier[0], later[0]), *factors

    elements: State = (value,) if decay is None else (value, decay)
    total = elements
    if walk.span > 1:
        identity = running.fold.identity(running.slot.state.dtype)
        identity += () if decay is None else (widen(constant(1), dtype),)
        elements = choose(from_vectors(DType.bool, [position.live()]), elements, identity)
        elements = _along_lanes(elements, then)
        total = tuple(_pick(each, [walk.lanes - 1]) for each in elements)
        if walk.threads > 1:
            before, total = before_in_team(
                total, then, identity, walk.threads, running.slot.key.threads
            )
            elements = then(before, elements)

    carried = running.get()
    result = then(carried, elements)[0]
    running.set(then(carried, total))
    if running.flushed is not None and decay is None:
        result = running.flushed.get() + result
        running.flush(running.flushed)
    return widen(result, dtype)


def _along_lanes(elements: State, then: Callable[[State, State], State]) -> State:
    count, distance = elements[0].count, 1
    while distance < count:
        earlier = tuple(
            _pick(x, [max(lane - distance, 0) for lane in range(count)]) for x in elements
        )
        later = shaped(I1, count)([int(lane >= distance) for lane in range(count)])
        elements = choose(Lanes(DType.bool, (later,)), then(earlier, elements), elements)
        distance *= 2
    return elements


def _pick(x: Lanes, lanes: list[int]) -> Lanes:
    return from_vectors(x.dtype, [part.pick(lanes) for part in x.vectors])
