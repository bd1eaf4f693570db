"""Vector loads and stores on the CPU. Only a vector known to be all live goes without its mask."""

from collections.abc import Sequence
from dataclasses import replace

from llvmlite import ir

from opgen.runtime.cpu.masked import ALIGN, expanding_load, masked_load, masked_store
from opgen.runtime.cpu.spaced import Spaced
from opgen.runtime.cpu.streaming import Ring, stream
from opgen.runtime.kernel.counting import least
from opgen.runtime.kernel.flow import either
from opgen.runtime.kernel.place import Place, from_lanes, interleave, separate
from opgen.runtime.lanes.context import assembly, builder, call, mangle, setting
from opgen.runtime.lanes.control import any_lane
from opgen.runtime.lanes.permutes import can_permute, permuted
from opgen.runtime.lanes.ramps import lanes_below
from opgen.runtime.lanes.vector import (
    I8,
    I32,
    I64,
    Vector,
    filled,
    join,
    select,
    shaped,
)
from opgen.runtime.tiling.key import Layout
from opgen.runtime.tiling.workspace import CACHE_LINE

_READ, _OUTER_CACHE, _DATA = I32(0), I32(2), I32(1)


def load(place: Place) -> list[Vector]:
    position = place.position
    if place.scattered is not None:
        return _load_scattered(place, *place.scattered)
    if place.layout is Layout.REPEATED:
        return place.load_lane(0, _any_live(place), ALIGN)
    if place.layout is Layout.DILATED:
        return separate(expanding_load(place.pointer(), _mask(place)), place.parts)
    if place.spacing is not None:
        return Spaced(place, place.spacing).load()
    if place.layout is Layout.STRIDED:
        lanes = range(position.walk.lanes)
        return either(
            place.whole(),
            lambda: from_lanes([place.load_lane(lane, None, ALIGN) for lane in lanes]),
            lambda: _gather(place),
        )

    pointer = place.as_vector(shaped(place.element, position.walk.lanes * place.parts))

    def masked() -> list[Vector]:
        return [masked_load(pointer, _mask(place))]

    def partly() -> list[Vector]:
        zeros, idle = filled(place.element, pointer.type.pointee.count, 0), place.idle()
        return masked() if idle is None else either(idle, lambda: [zeros], masked)

    (numbers,) = either(
        place.whole(), lambda: [Vector(builder().load(pointer, align=ALIGN))], partly
    )
    return separate(numbers, place.parts)


def store(place: Place, parts: Sequence[Vector]) -> None:
    position = place.position

    def each_lane() -> None:
        for lane in range(position.walk.lanes):
            place.store_lane(lane, None, parts, ALIGN)

    if place.scattered is not None:
        _scatter(place, parts)
    elif place.layout is Layout.REPEATED:
        place.store_lane(0, _any_live(place), parts, ALIGN)
    elif place.spacing is not None and setting().avx512:  # Elsewhere, masked stores are slow.
        Spaced(place, place.spacing).store(parts)
    elif place.layout is Layout.STRIDED:
        either(position.all_live(), each_lane, lambda: _scatter(place, parts))
    else:
        _store_adjacent(place, interleave(parts))


def store_streamed(place: Place, parts: Sequence[Vector], ring: Ring | None) -> None:
    """Of adjacent elements, past the caches."""
    position, numbers = place.position, interleave(parts)
    address = Vector(builder().ptrtoint(place.pointer(), I64))
    if ring is None:
        pointer = place.as_vector(numbers.value.type)
        either(
            position.all_live(),
            lambda: stream(address, numbers),
            lambda: masked_store(pointer, numbers, _mask(place)),
        )
        return
    live = least(position.end - position.first, position.walk.lanes)
    with builder().if_then((live > 0).value, likely=True):
        ring.write(address, numbers, live * (numbers.width // 8 * place.parts))


def prefetch(place: Place, distance: Vector) -> None:
    """Of the adjacent elements that lie so far beyond. It reads nothing, so they need not exist."""
    size = filled(place.element, 1, 0).width // 8 * place.parts
    start = Vector(builder().ptrtoint(place.pointer(), I64)) + distance * size
    for offset in range(0, place.position.walk.lanes * size, CACHE_LINE):
        line = builder().inttoptr((start + offset).value, I8.as_pointer())
        call("llvm.prefetch.p0", ir.VoidType(), [line, _READ, _OUTER_CACHE, _DATA])


def _store_adjacent(place: Place, numbers: Vector) -> None:
    pointer = place.as_vector(numbers.value.type)

    def whole() -> None:
        builder().store(numbers.value, pointer, align=ALIGN)

    either(place.position.all_live(), whole, lambda: masked_store(pointer, numbers, _mask(place)))


def _load_scattered(place: Place, offsets: Vector, valid: Vector) -> list[Vector]:
    """Clamped, wrapped and scaled positions are mostly adjacent or close, and need no gather."""
    if place.layout is not Layout.REPEATED:
        return _gather(place)
    position, count, table = place.position, offsets.count, place.table
    start = offsets.pick([0])
    distances = offsets - start.broadcast(count)
    adjacent = replace(place, layout=Layout.ADJACENT, offset=place.offset + start, scattered=None)
    if table is None or place.parts > 1 or not can_permute(place.element, count):
        broken = any_lane(position.live() & ~(distances.equals(position.spread()) & valid))
        return either(~broken, lambda: load(adjacent), lambda: _gather(place))

    window, live = adjacent.as_vector(shaped(place.element, 2 * count)), place.live()

    def from_window() -> list[Vector]:
        (near,) = either(
            start + 2 * count <= table,
            lambda: [Vector(builder().load(window, align=ALIGN))],
            lambda: [masked_load(window, lanes_below(start, table, 2 * count))],
        )
        return [select(live, permuted(near, distances), 0)]

    # A first lane that is live shows that the row exists, and that the window starts inside it.
    close = live.pick([0]) & ~any_lane(live & ~distances.below(2 * count))
    return either(close, from_window, lambda: _gather(place))


def _mask(place: Place) -> Vector:
    """For adjacent elements, with a lane for each part."""
    live = place.live()
    return live.pick([lane for lane in range(live.count) for _ in range(place.parts)])


def _any_live(place: Place) -> Vector | None:
    return place.position.first < place.position.end if place.guarded else None


def _lane_addresses(place: Place) -> tuple[list[Vector], Vector]:
    """For each part, a vector of addresses; and the mask."""
    count, live = place.position.walk.lanes, place.live()
    offsets = place.offset.broadcast(count) + place.position.spread() * place.stride.broadcast(
        count
    )
    if place.scattered is not None:
        offsets += place.scattered[0]
    size = filled(place.element, 1, 0).width // 8
    origin = Vector(builder().ptrtoint(place.origin, I64)).broadcast(count)
    return [origin + (offsets * place.parts + at) * size for at in range(place.parts)], live


def _gather(place: Place) -> list[Vector]:
    """One load for each lane, which outruns the gather instructions. A masked one reads a zero."""
    emit, (addresses, live) = builder(), _lane_addresses(place)
    with emit.goto_entry_block():
        zero, listed = emit.alloca(place.element), emit.alloca(addresses[0].value.type)
        emit.store(place.element(0), zero)
    nowhere = Vector(emit.ptrtoint(zero, I64)).broadcast(live.count)
    # If LLVM knew this for the same list, it would take each address from its register, slowly.
    entries = assembly("", "=r,0", place.origin.type.as_pointer(), [listed])

    def part(each: Vector) -> Vector:
        emit.store(select(live, each, nowhere).value, listed)
        pointers = (emit.load(emit.gep(entries, [I64(lane)])) for lane in range(live.count))
        return join([Vector(emit.load(pointer, align=ALIGN)) for pointer in pointers])

    return [part(each) for each in addresses]


def _scatter(place: Place, parts: Sequence[Vector]) -> None:
    addresses, live = _lane_addresses(place)
    for each, part in zip(addresses, parts, strict=True):
        pointers = builder().inttoptr(each.value, ir.VectorType(place.origin.type, part.count))
        name = f"llvm.masked.scatter.{mangle(part.value.type)}.v{part.count}p0"
        call(name, ir.VoidType(), [part.value, pointers, I32(ALIGN), live.value])
