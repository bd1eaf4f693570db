"""A thread's place in its team, and how a team's threads fold their values together.

A block's threads are numbered by team, then by member (those that share a row's inner loops), then
by place along the outer loop.
"""

from collections.abc import Callable

from llvmlite import ir

from opgen.core.dtypes import DType
from opgen.runtime.kernel.folds import State, choose
from opgen.runtime.lanes.context import builder, call
from opgen.runtime.lanes.value import Lanes, from_vectors
from opgen.runtime.lanes.vector import I1, I32, Vector, join, select
from opgen.runtime.tiling.cuda import WARP

_SHARED_MEMORY = 3
_BUTTERFLY = 3
_WHOLE_WARP = I32(-1)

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


def across_team(
    state: State, combine: Combine, identity: State, beside: int, members: int, block: int
) -> State:
    """Gives every member the fold of all members' states. The whole block must call it."""
    team = beside * members
    state = _across_warp(state, combine, beside, min(team, WARP))
    if team <= WARP:
        return state

    # Each warp posts its result, and then each warp folds all those of its team.
    warps, at_once = team // WARP, WARP // beside
    warp, lane = _divide(_number(), WARP)
    turn, place = _divide(lane, beside)
    boards = [_Board(value, block // WARP * beside) for value in state]
    with builder().if_then(turn.equals(0).value):
        for board, value in zip(boards, state, strict=True):
            board.post(warp * beside + place, value)
    call("llvm.nvvm.barrier0", ir.VoidType(), [])

    first = _divide(warp, warps)[0] * warps
    for start in range(0, warps, at_once):
        exists = turn + start < warps
        entry = (first + select(exists, turn + start, 0)) * beside + place
        posted = tuple(board.read(entry) for board in boards)
        if start + at_once > warps:
            posted = choose(from_vectors(DType.bool, [exists]), posted, identity)
        state = combine(state, posted) if start else posted
    return _across_warp(state, combine, beside, WARP)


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


class _Board:
    """Room in shared memory for values like this one. Neighbours lie in different banks."""

    def __init__(self, like: Lanes, entries: int) -> None:
        module = builder().module
        self._like, self._length = like, len(_words(like))
        type_ = ir.ArrayType(ir.ArrayType(I32, entries), self._length)
        self._memory = ir.GlobalVariable(
            module, type_, module.get_unique_name("board"), _SHARED_MEMORY
        )
        self._memory.linkage = "internal"
        self._memory.initializer = type_(ir.Undefined)
        self._memory.align = 4

    def _pointers(self, entry: Vector) -> list[ir.Value]:
        indices = ([I32(0), I32(word), entry.value] for word in range(self._length))
        return [builder().gep(self._memory, each) for each in indices]

    def post(self, entry: Vector, value: Lanes) -> None:
        for word, pointer in zip(_words(value), self._pointers(entry), strict=True):
            builder().store(word.value, pointer)

    def read(self, entry: Vector) -> Lanes:
        words = [Vector(builder().load(pointer)) for pointer in self._pointers(entry)]
        return _from_words(words, self._like)
