"""Loads and stores on CUDA: a group of lanes at once where it is aligned and live, else by lane."""

from collections.abc import Sequence

from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.kernel.flow import either
from opgen.runtime.kernel.place import Place, from_lanes, interleave, separate
from opgen.runtime.lanes.context import assembly, builder
from opgen.runtime.lanes.vector import I32, I64, Vector, filled, join, shaped
from opgen.runtime.tiling.key import Layout


def load(place: Place) -> list[Vector]:
    walk = place.position.walk
    if place.scattered is None and place.layout is Layout.REPEATED:
        return place.load_lane(0, place.position.any_live(), _size(place))
    if place.scattered is None and place.layout is Layout.ALIGNED:
        groups = [_load_group(place, start) for start in range(0, walk.lanes, walk.width)]
        return separate(join(groups), place.parts)
    return _load_lanes(place, range(walk.lanes))


def store(place: Place, parts: Sequence[Vector]) -> None:
    walk = place.position.walk
    if place.scattered is None and place.layout is Layout.ALIGNED:
        for start in range(0, walk.lanes, walk.width):
            _store_group(place, start, parts)
    else:
        _store_lanes(place, range(walk.lanes), parts)


def _size(place: Place) -> int:
    """Bytes in one part of one element."""
    return filled(place.element, 1, 0).width // 8


def _live(place: Place, lane: int) -> Vector:
    live = place.position.is_live(lane)
    return live if place.scattered is None else live & place.scattered[1].pick([lane])


def _load_lanes(place: Place, lanes: range) -> list[Vector]:
    return from_lanes([place.load_lane(lane, _live(place, lane), _size(place)) for lane in lanes])


def _store_lanes(place: Place, lanes: range, parts: Sequence[Vector]) -> None:
    for lane in lanes:
        place.store_lane(lane, _live(place, lane), parts, _size(place))


def _as_words(numbers: Vector) -> list[Vector]:
    """In pieces of up to 128 bits. NVVM moves narrower numbers two or four at a time at best."""
    bits = numbers.width * numbers.count
    words = numbers.viewed(I32, bits // 32) if numbers.width < 32 <= bits else numbers
    return words.split(min(words.count, 8 * ALIGNMENT // words.width))


def _sealed(words: Vector, like: Vector) -> Vector:
    """Hides that words hold narrower numbers. NVVM would go back to moving those, and in halves."""
    if words.width == like.width:
        return words
    copies = (assembly("mov.b32 $0, $1;", "=r,r", I32, [word.value]) for word in words.split(1))
    return join([Vector(copy) for copy in copies])


def _word_pointers(place: Place, start: int, words: Sequence[Vector]) -> list[tuple[object, int]]:
    """Where each piece of a group lies, and its alignment."""
    first = place.as_vector(shaped(words[0].element, words[0].count), start)
    align = words[0].width * words[0].count // 8
    return [(builder().gep(first, [I64(at)]), align) for at in range(len(words))]


def _load_group(place: Place, start: int) -> Vector:
    walk = place.position.walk
    count = walk.width * place.parts
    nothing = filled(place.element, count, 0)
    zeros = _as_words(nothing)

    def whole() -> list[Vector]:
        pointers = _word_pointers(place, start, zeros)
        return [Vector(builder().load(pointer, align=align)) for pointer, align in pointers]

    def ragged() -> list[Vector]:
        if walk.even or walk.width == 1:
            return zeros
        return _as_words(interleave(_load_lanes(place, range(start, start + walk.width))))

    words = either(place.position.all_live(start, walk.width), whole, ragged)
    return _sealed(join(words), nothing).viewed(place.element, count)


def _store_group(place: Place, start: int, parts: Sequence[Vector]) -> None:
    walk = place.position.walk
    lanes = range(start, start + walk.width)

    def whole() -> None:
        words = _as_words(interleave([part.pick(lanes) for part in parts]))
        for word, (pointer, align) in zip(words, _word_pointers(place, start, words), strict=True):
            builder().store(_sealed(word, parts[0]).value, pointer, align=align)

    def ragged() -> None:
        if not walk.even and walk.width > 1:
            _store_lanes(place, lanes, parts)

    either(place.position.all_live(start, walk.width), whole, ragged)
