"""Instructions that the threads of a block or warp execute together."""

from collections.abc import Callable

import numpy as np

from opgen.testing.emulator.decoder import Decoder, Handler, Rendezvous
from opgen.testing.emulator.faults import FaultKind, PtxError
from opgen.testing.emulator.machine import WARP, Machine, Reader, Step
from opgen.testing.emulator.syntax import Group, Name, Number, Operand
from opgen.testing.emulator.values import Array

_EVERY_LANE = 2**WARP - 1
_VOTES: dict[str, Callable[[Array, Array], Array]] = {
    "all": lambda ayes, members: ayes == members,
    "any": lambda ayes, members: ayes != 0,
    "uni": lambda ayes, members: (ayes == 0) | (ayes == members),
    "ballot": lambda ayes, members: ayes,
}
_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _count_in_block(machine: Machine, holds: Array) -> Array:
    """For each running lane, how many running lanes of its block the condition holds for."""
    blocks = machine.lanes // machine.threads
    return np.bincount(blocks, machine.spread(holds)).astype(np.uint32).take(blocks)


def _block_is_here(machine: Machine) -> Array:
    everyone = np.ones(1, np.bool_)
    if len(machine.lanes) == len(machine.everyone):
        return everyone
    is_here: Array = _count_in_block(machine, everyone) == machine.threads
    return is_here


def _synchronize_block(machine: Machine) -> None:
    machine.clock += 1
    machine.block_synced[machine.lanes[:: machine.threads] // machine.threads] = machine.clock


def _barrier(decoder: Decoder) -> Step:
    if decoder.flag("warp"):
        return _warp_barrier(decoder)
    decoder.flag("cta")
    decoder.flag("aligned")
    decoder.rendezvous = Rendezvous(FaultKind.DIVERGENT_BARRIER, _block_is_here)
    reduces = decoder.require(("sync", "red")) == "red"
    operands = decoder.operands(3 if reduces else 1)
    if not isinstance(operands[reduces], Number):
        raise PtxError("expected a constant barrier number")
    if not reduces:
        return _synchronize_block
    operation = decoder.require(("popc", "and", "or"))
    write = decoder.writer(operands[0], decoder.require(["u32" if operation == "popc" else "pred"]))
    read = decoder.reader(operands[2], "pred")

    def step(machine: Machine) -> None:
        _synchronize_block(machine)
        count = _count_in_block(machine, read(machine))
        write(machine, {"popc": count, "and": count == machine.threads, "or": count > 0}[operation])

    return step


def _ballot(machine: Machine, holds: Array) -> Array:
    """For each running lane, the mask of the running lanes of its warp where `holds` is true."""
    warps, places = machine.warp_of(machine.lanes)
    return np.bincount(warps, (1 << places) * holds).astype(np.uint32).take(warps)


def _members(decoder: Decoder, operand: Operand, kind: FaultKind) -> Reader:
    """Makes the instruction wait for its member mask; reads it, less lanes that do not exist."""
    decoder.require(("sync",))
    read = decoder.reader(operand, "u32")

    def members(machine: Machine) -> Array:
        if machine.threads % WARP == 0:
            return read(machine)
        after = machine.threads - machine.lanes % machine.threads // WARP * WARP
        existing: Array = ((1 << np.minimum(after, WARP)) - 1).astype(np.uint32) & read(machine)
        return existing

    def is_ready(machine: Machine) -> Array:
        mask = members(machine)
        is_whole: Array = mask == _EVERY_LANE
        if len(machine.lanes) == len(machine.everyone) and is_whole.all():
            return is_whole
        ready = np.zeros(len(machine.lanes), np.bool_)
        for value in np.unique(mask):
            ready |= (mask == value) & (_ballot(machine, mask == value) == value)
        return ready

    decoder.rendezvous = Rendezvous(kind, is_ready)
    return members


def _warp_barrier(decoder: Decoder) -> Step:
    members = _members(decoder, decoder.operands(1)[0], FaultKind.DIVERGENT_BARRIER)

    def step(machine: Machine) -> None:
        machine.clock += 1
        warps, _ = machine.warp_of(machine.lanes)
        machine.warp_synced[warps[machine.spread(members(machine)) == _EVERY_LANE]] = machine.clock

    return step


def _shuffle(decoder: Decoder) -> Step:
    mode = decoder.require(("up", "down", "bfly", "idx"))
    type_ = decoder.require(("b32",))
    target, source, *controls, mask = decoder.operands(5)
    members = _members(decoder, mask, FaultKind.DIVERGENT_SHUFFLE)
    targets = target.items if isinstance(target, Group) else (target, Name("_"))
    write, write_in_range = decoder.writer(targets[0], type_), decoder.writer(targets[1], "pred")
    read = decoder.reader(source, type_)
    read_lane, read_bounds = (decoder.reader(control, "s32") for control in controls)
    read_place = decoder.reader(Name("%laneid"), "s32")

    def step(machine: Machine) -> None:
        place, bounds = read_place(machine), read_bounds(machine)
        lane, segment = read_lane(machine) & 31, bounds >> 8 & 31
        limit = place & segment | bounds & 31 & ~segment
        match mode:
            case "up":
                origin = place - lane
            case "down":
                origin = place + lane
            case "bfly":
                origin = place ^ lane
            case _:
                origin = place & segment | lane & ~segment
        in_range = origin >= limit if mode == "up" else origin <= limit
        origin = np.where(in_range, origin, place)
        is_member = members(machine).view(np.int32) >> origin & 1
        if not is_member.all():
            position = is_member.argmin()
            detail = f"it reads lane {origin[position]}, which takes no part"
            raise machine.violation(FaultKind.DIVERGENT_SHUFFLE, detail, machine.lanes[position])
        values = np.empty(len(machine.everyone), np.uint32)
        values[machine.lanes] = read(machine)
        write(machine, values.take(machine.lanes + (origin - place)))
        write_in_range(machine, in_range)

    return step


def _vote(decoder: Decoder) -> Step:
    mode = decoder.require(_VOTES)
    target, source, mask = decoder.operands(3)
    members = _members(decoder, mask, FaultKind.DIVERGENT_SHUFFLE)
    write = decoder.writer(target, decoder.require(["b32" if mode == "ballot" else "pred"]))
    read = decoder.reader(source, "pred")

    def step(machine: Machine) -> None:
        voters = members(machine)
        write(machine, _VOTES[mode](_ballot(machine, read(machine)) & voters, voters))

    return step


def _reduce(decoder: Decoder) -> Step:
    function = _REDUCTIONS[decoder.require(_REDUCTIONS)]
    type_ = decoder.require(("u32", "s32", "b32"))
    target, source, mask = decoder.operands(3)
    members = _members(decoder, mask, FaultKind.DIVERGENT_SHUFFLE)
    write, read = decoder.writer(target, type_), decoder.reader(source, type_)

    def step(machine: Machine) -> None:
        teams = machine.warp_of(machine.lanes)[0] << WARP | members(machine)
        _, team, sizes = np.unique(teams, return_inverse=True, return_counts=True)
        values = machine.spread(read(machine))[np.argsort(team)]
        write(machine, function.reduceat(values, sizes.cumsum() - sizes, dtype=values.dtype)[team])

    return step


def _active_mask(decoder: Decoder) -> Step:
    write = decoder.writer(decoder.operands(1)[0], decoder.require(("b32",)))
    return lambda machine: write(machine, _ballot(machine, np.ones(1, np.bool_)))


HANDLERS: dict[str, Handler] = {
    "bar": _barrier,
    "barrier": _barrier,
    "shfl": _shuffle,
    "vote": _vote,
    "redux": _reduce,
    "activemask": _active_mask,
}
