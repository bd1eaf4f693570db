"""A thread's place in its team, and how a team's threads fold their values together.

A block's threads are numbered by team, then by member (those that share a row's inner loops), then
by place along the outer loop.
"""

from collections.abc import Callable

from llvmlite import ir

from opgen.core.dtypes import DType
from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.kernel.folds import State, choose
from opgen.runtime.lanes.context import builder, call
from opgen.runtime.lanes.value import Lanes, from_vectors
from opgen.runtime.lanes.vector import I1, I32, Vector, filled, join, select, shaped
from opgen.runtime.tiling.cuda import WARP
from opgen.runtime.tiling.runs import power_of_two

_SHARED_MEMORY = 3
_BUTTERFLY = 3
_WHOLE_WARP = I32(-1)
_FEW_WARPS = 4

Combine = Callable[[State, State], State]


def _number() -> Vector:
    return Vector(call("llvm.nvvm.read.ptx.sreg.tid.x", I32, []))


def _divide(number: Vector, divisor: int) -> tuple[Vector, Vector]:
    quotient = Vector(builder().udiv(number.value, I32(divisor)))
    return quotient, Vector(builder().urem(number.value, I32(divisor)))


def thread(beside: int, members: int) -> tuple[Vector, Vector, Vector]:
    """This thread's team, its place along the outer loop, and which member it is."""
    rest, place = _divide(_number(), beside)
    team, member = _divide(rest, members)
    return team, place, member


def barrier() -> None:
    call("llvm.nvvm.barrier0", ir.VoidType(), [])


def any_near(condition: Vector, members: int) -> Vector:
    """Whether it holds for any of the threads that must join a team's shuffles and barriers."""
    if members <= WARP:
        return Vector(call("llvm.nvvm.vote.any.sync", I1, [_WHOLE_WARP, condition.value]))
    return Vector(call("llvm.nvvm.barrier0.or", I32, [condition.to(I32).value])).differs(0)


def before_in_team(
    own: State, then: Combine, identity: State, members: int, block: int
) -> tuple[State, State]:
    """The fold, in order, of the members before this one, and of all. The whole block calls it."""
    warp, lane = _divide(_number(), WARP)
    before, total, distance = identity, own, 1
    while distance < min(members, WARP):
        other = tuple(_exchange(value, distance) for value in total)
        later = from_vectors(DType.bool, [(lane & distance).differs(0)])
        before = choose(later, then(other, before), before)
        total = then(choose(later, other, total), choose(later, total, other))
        distance *= 2
    if members <= WARP:
        return before, total

    warps = members // WARP
    boards = [_Board(value, block // WARP) for value in total]
    barrier()  # The step before may still be reading them.
    with builder().if_then(lane.equals(0).value):
        for board, value in zip(boards, total, strict=True):
            board.post(warp, value)
    barrier()
    team, mine = _divide(warp, warps)
    earlier = total = identity
    for at in range(warps):
        earlier = choose(from_vectors(DType.bool, [mine.equals(at)]), total, earlier)
        total = then(total, tuple(board.read(team * warps + at) for board in boards))
    return then(earlier, before), total


def across_team(
    state: State, combine: Combine, identity: State, beside: int, members: int, block: int
) -> State:
    """Gives every member the fold of all members' states. The whole block must call it."""
    team = beside * members
    state = _across_warp(state, combine, beside, min(team, WARP))
    if team <= WARP:
        return state

    # Each warp posts its result, and then each warp folds all those of its team.
    warps = team // WARP
    warp, lane = _divide(_number(), WARP)
    turn, place = _divide(lane, beside)
    boards = [_Board(value, block // WARP * beside) for value in state]
    with builder().if_then(turn.equals(0).value):
        for board, value in zip(boards, state, strict=True):
            board.post(warp * beside + place, value)
    barrier()

    # A few results are quicker to read one by one than to share out and shuffle.
    at_once = 1 if warps <= _FEW_WARPS else min(WARP // beside, power_of_two(warps))
    first, turn = _divide(warp, warps)[0] * warps, turn & (at_once - 1)
    for start in range(0, warps, at_once):
        exists = turn + start < warps
        entry = (first + select(exists, turn + start, 0)) * beside + place
        posted = tuple(board.read(entry) for board in boards)
        if start + at_once > warps:
            posted = choose(from_vectors(DType.bool, [exists]), posted, identity)
        state = combine(state, posted) if start else posted
    return _across_warp(state, combine, beside, beside * at_once)


def _across_warp(state: State, combine: Combine, distance: int, limit: int) -> State:
    while distance < limit:
        state = combine(state, tuple(_exchange(value, distance) for value in state))
        distance *= 2
    return state


def _exchange(value: Lanes, distance: int) -> Lanes:
    """The value of the thread whose number differs from this one's in the bit `distance`."""

    def shuffle(word: Vector) -> Vector:
        arguments = [_WHOLE_WARP, I32(_BUTTERFLY), word.value, I32(distance), I32(WARP - 1)]
        pair = call("llvm.nvvm.shfl.sync.i32", ir.LiteralStructType([I32, I1]), arguments)
        return Vector(builder().extract_value(pair, 0))

    return _from_words([shuffle(word) for word in _words(value)], value)


def _words(value: Lanes) -> list[Vector]:
    whole = join(value.vectors)
    if value.dtype is DType.bool:
        return whole.to(I32).split(1)
    return whole.viewed(I32, whole.count * whole.width // 32).split(1)


def _from_words(words: list[Vector], like: Lanes) -> Lanes:
    if like.dtype is DType.bool:
        return from_vectors(like.dtype, [join(words).differs(0)])
    whole = join(words).viewed(like.vectors[0].element, like.count * len(like.parts))
    return from_vectors(like.dtype, whole.split(like.count))


class Shelf:
    """An array in shared memory, each of whose entries is a vector. A name finds it again."""

    def __init__(self, element: ir.Type, count: int, entries: int, name: str = "") -> None:
        module, type_ = builder().module, ir.ArrayType(shaped(element, count), entries)
        self._align = min(filled(element, 1, 0).width // 8 * count, ALIGNMENT)
        name = name or module.get_unique_name("shelf")
        known = module.globals.get(name)
        self._memory = known or ir.GlobalVariable(module, type_, name, _SHARED_MEMORY)
        self._memory.linkage, self._memory.align = "internal", self._align
        self._memory.initializer = type_(ir.Undefined)

    def put(self, entry: Vector, value: Vector) -> None:
        builder().store(value.value, self._pointer(entry), align=self._align)

    def get(self, entry: Vector) -> Vector:
        return Vector(builder().load(self._pointer(entry), align=self._align))

    def _pointer(self, entry: Vector) -> ir.Value:
        return builder().gep(self._memory, [I32(0), entry.value])


class _Board:
    """Room in shared memory for values like this one."""

    def __init__(self, like: Lanes, entries: int) -> None:
        self._like, self._shelf = like, Shelf(I32, len(_words(like)), entries)

    def post(self, entry: Vector, value: Lanes) -> None:
        self._shelf.put(entry, join(_words(value)))

    def read(self, entry: Vector) -> Lanes:
        return _from_words(self._shelf.get(entry).split(1), self._like)
