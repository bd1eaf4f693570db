"""Loads and stores on CUDA: a group of lanes at once where it is aligned and live, else by lane.

Each is one predicated instruction. Given a branch instead, the assembler works out the address
afresh inside every one; and NVVM moves narrow numbers two or four at a time at best.
"""

from collections.abc import Sequence

from llvmlite import ir

from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.kernel.flow import either
from opgen.runtime.kernel.place import Place, interleave, separate
from opgen.runtime.lanes.context import builder
from opgen.runtime.lanes.vector import I32, I64, Vector, filled, join
from opgen.runtime.tiling.key import Layout

REGISTERS = {"i32": "r", "i64": "l", "f32": "f", "f64": "d"}
"""How inline assembly asks for a register of each type."""


def load(place: Place) -> list[Vector]:
    walk = place.position.walk
    if place.scattered is None and place.layout is Layout.REPEATED:
        live = place.position.any_live()
        assert live is not None
        numbers = _load_lane(place, 0, live)
    elif place.scattered is None and place.layout is Layout.ALIGNED:
        numbers = join([_load_group(place, start) for start in range(0, walk.lanes, walk.width)])
    else:
        numbers = _load_lanes(place, range(walk.lanes))
    return separate(numbers, place.parts)


def store(place: Place, parts: Sequence[Vector]) -> None:
    walk = place.position.walk
    if place.scattered is None and place.layout is Layout.ALIGNED:
        for start in range(0, walk.lanes, walk.width):
            _store_group(place, start, parts)
    else:
        _store_lanes(place, range(walk.lanes), parts)


def _live(place: Place, lane: int) -> Vector:
    live = place.position.is_live(lane)
    return live if place.scattered is None else live & place.scattered[1].pick([lane])


def _load_lane(place: Place, lane: int, live: Vector) -> Vector:
    """A complex number need be no better aligned than its parts."""
    one, first = filled(place.element, 1, 0), place.pointer(lane)
    pointers = (builder().gep(first, [I64(part)]) for part in range(place.parts))
    return join([_read(pointer, live, one) for pointer in pointers])


def _load_lanes(place: Place, lanes: range) -> Vector:
    return join([_load_lane(place, lane, _live(place, lane)) for lane in lanes])


def _store_lanes(place: Place, lanes: range, parts: Sequence[Vector]) -> None:
    for lane in lanes:
        for at, part in enumerate(parts):
            pointer = builder().gep(place.pointer(lane), [I64(at)])
            _write(pointer, _live(place, lane), part.pick([lane]))


def _pieces(place: Place, start: int) -> tuple[int, list[ir.Value]]:
    """How many numbers of a group one access moves, and where each access starts."""
    count = place.position.walk.width * place.parts
    each = min(count, 8 * ALIGNMENT // filled(place.element, 1, 0).width)
    return each, [builder().gep(place.pointer(start), [I64(at)]) for at in range(0, count, each)]


def _load_group(place: Place, start: int) -> Vector:
    walk, (each, pointers) = place.position.walk, _pieces(place, start)
    whole, like = place.position.all_live(start, walk.width), filled(place.element, each, 0)
    numbers = join([_read(pointer, whole, like) for pointer in pointers])
    if walk.even or walk.width == 1:
        return numbers

    def ragged() -> list[Vector]:
        return [_packed(_load_lanes(place, range(start, start + walk.width)))]

    return _unpacked(either(whole, lambda: [_packed(numbers)], ragged)[0], numbers)


def _store_group(place: Place, start: int, parts: Sequence[Vector]) -> None:
    walk, (each, pointers) = place.position.walk, _pieces(place, start)
    whole, lanes = place.position.all_live(start, walk.width), range(start, start + walk.width)
    numbers = interleave([part.pick(lanes) for part in parts])
    for pointer, piece in zip(pointers, numbers.split(each), strict=True):
        _write(pointer, whole, piece)
    if not walk.even and walk.width > 1:
        either(whole, lambda: None, lambda: _store_lanes(place, lanes, parts))


def _packed(numbers: Vector) -> Vector:
    """Narrow numbers as the 32-bit words that registers hold."""
    bits = numbers.width * numbers.count
    if numbers.width >= 32:
        return numbers
    if bits < 32:
        return numbers.viewed(ir.IntType(bits), 1).to(I32, signed=False)
    return numbers.viewed(I32, bits // 32)


def _unpacked(words: Vector, like: Vector) -> Vector:
    """By shifts, which NVVM merges with the widening that follows."""
    if like.width >= 32:
        return words
    shifts = range(0, min(32, like.width * like.count), like.width)
    return join([w.unsigned_shift(n).to(like.element) for w in words.split(1) for n in shifts])


def _spelling(numbers: Vector, words: Vector, first: int) -> tuple[str, str]:
    """An access's type, and its registers, which are the operands from `first` on."""
    kind = f"b{min(words.width, numbers.width * numbers.count)}"
    registers = ", ".join(f"${first + at}" for at in range(words.count))
    return (kind, registers) if words.count == 1 else (f"v{words.count}.{kind}", f"{{{registers}}}")


def _guarded(text: str, condition: int) -> str:
    return f"{{ .reg .pred live; setp.ne.b32 live, ${condition}, 0; @live {text}; }}"


def _read(pointer: ir.Value, live: Vector, like: Vector) -> Vector:
    """Zeros if it is not live."""
    words = _packed(like)
    count, register = words.count, REGISTERS[words.element.intrinsic_name]
    kind, targets = _spelling(like, words, 0)
    text = "".join(f"mov.b{words.width} ${at}, 0; " for at in range(count))
    text += _guarded(f"ld.global.{kind} {targets}, [${count}]", count + 1)
    result = ir.LiteralStructType([words.element] * count) if count > 1 else words.element
    arguments = [builder().ptrtoint(pointer, I64), live.to(I32).value]
    # `readonly` lets the optimiser share or drop it, and the clobber keeps it in order with stores.
    constraints = ",".join([f"=&{register}"] * count + ["l", "r", "~{memory}"])
    loaded = builder().asm(ir.FunctionType(result, [I64, I32]), text, constraints, arguments, False)
    loaded.attributes.add("readonly")
    loaded.attributes.add("nounwind")
    values = [builder().extract_value(loaded, at) for at in range(count)] if count > 1 else [loaded]
    return _unpacked(join([Vector(value) for value in values]), like)


def _write(pointer: ir.Value, live: Vector, numbers: Vector) -> None:
    words = _packed(numbers)
    kind, sources = _spelling(numbers, words, 2)
    arguments = [builder().ptrtoint(pointer, I64), live.to(I32).value]
    arguments += [word.value for word in words.split(1)]
    signature = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
    constraints = ",".join(["l", "r", *REGISTERS[words.element.intrinsic_name] * words.count])
    text = _guarded(f"st.global.{kind} [$0], {sources}", 1)
    builder().asm(signature, text, constraints + ",~{memory}", arguments, side_effect=True)
