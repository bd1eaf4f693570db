"""Loops and branches whose results are vectors."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from llvmlite import ir

from opgen.runtime.lanes.context import builder, setting
from opgen.runtime.lanes.vector import Vector, select


def any_lane(condition: Vector) -> Vector:
    if setting().cuda:
        return reduce(or_, condition.split(1))
    return condition.viewed(ir.IntType(condition.count), 1).differs(0)


def loop(
    condition: Callable[..., Vector], step: Callable[..., Sequence[Vector]], *state: Vector
) -> list[Vector]:
    """Replaces `state` with `step(*state)` while `condition(*state)`, and gives the last one."""
    emit = builder()
    before = emit.block
    head, body, after = (emit.append_basic_block(name) for name in ("test", "step", "done"))
    emit.branch(head)
    emit.position_at_end(head)
    current = [Vector(emit.phi(start.value.type)) for start in state]
    emit.cbranch(condition(*current).value, body, after)
    emit.position_at_end(body)
    for variable, start, following in zip(current, state, step(*current), strict=True):
        variable.value.add_incoming(start.value, before)
        variable.value.add_incoming(following.value, emit.block)
    emit.branch(head)
    emit.position_at_end(after)
    return current


def patched(
    usual: Vector, rare: Vector, repair: Callable[[], Vector], *, likely: bool = False
) -> Vector:
    """`repair()` in the `rare` lanes and `usual` in the rest. It runs only if there are any."""
    emit = builder()
    needed, before = any_lane(rare), emit.block
    with emit.if_then(needed.value, likely=likely):
        repaired, during = select(rare, repair(), usual), emit.block
    result = emit.phi(usual.value.type)
    result.add_incoming(usual.value, before)
    result.add_incoming(repaired.value, during)
    return Vector(result)
