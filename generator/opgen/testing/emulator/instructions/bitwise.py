"""Logic, shifts and bit fields. NumPy, like PTX, shifts everything out when a count is too big."""

import numpy as np

from opgen.testing.emulator.decoder import INTEGERS, UNTYPED, Decoder, Handler
from opgen.testing.emulator.instructions.integers import plain
from opgen.testing.emulator.machine import Step
from opgen.testing.emulator.values import Array, bits, pack, width

_LOGICAL = ("pred", *UNTYPED)
_WORDS = ("b32", "b64")
_NUMBERS = ("u32", "u64", "s32", "s64")


def _shift(decoder: Decoder) -> Step:
    is_left = decoder.opcode == "shl"
    type_ = decoder.require(UNTYPED if is_left else (*UNTYPED, *INTEGERS))
    shift = np.left_shift if is_left else np.right_shift
    return decoder.apply(
        lambda a, count: shift(a, np.minimum(count, 64).astype(a.dtype)), type_, (type_, "u32")
    )


def _funnel_shift(decoder: Decoder) -> Step:
    is_left = decoder.require(("l", "r")) == "l"
    clamps = decoder.require(("clamp", "wrap")) == "clamp"

    def shift(low: Array, high: Array, count: Array) -> Array:
        count = np.minimum(count, 32) if clamps else count & 31
        shifted: Array = pack(low, high) >> (32 - count if is_left else count)
        return shifted.astype(np.uint32)

    return decoder.apply(shift, decoder.require(("b32",)), ["b32"] * 3)


def _permute(low: Array, high: Array, selectors: Array) -> Array:
    source = pack(low, high)
    result: Array = np.zeros(1, np.uint32)
    for place in range(4):
        selector = selectors >> 4 * place
        byte = (source >> 8 * (selector & 7)).astype(np.uint32) & 0xFF
        result = result | np.where(selector & 8, (byte >> 7) * 0xFF, byte) << 8 * place
    return result


def _lookup(a: Array, b: Array, c: Array, table: Array) -> Array:
    result: Array = np.zeros(1, np.uint32)
    for row in range(8):
        term = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        result = result | term * (table >> row & 1)
    return result


def _low_bits(count: Array) -> Array:
    return ~(~np.zeros(1, count.dtype) << count)


def _extract(a: Array, start: Array, length: Array) -> Array:
    start, length = ((each & 0xFF).astype(a.dtype) for each in (start, length))
    field: Array = a >> start & _low_bits(length)
    if a.dtype.kind == "i":
        sign = (a >> start + length - 1 & 1) * (length != 0)
        field = field | -sign & ~_low_bits(length)
    return field


def _insert(field: Array, base: Array, start: Array, length: Array) -> Array:
    start, length = ((each & 0xFF).astype(base.dtype) for each in (start, length))
    mask = _low_bits(length) << start
    result: Array = base & ~mask | field << start & mask
    return result


def _bit_field(decoder: Decoder) -> Step:
    if decoder.opcode == "bfe":
        type_ = decoder.require(_NUMBERS)
        return decoder.apply(_extract, type_, (type_, "u32", "u32"))
    type_ = decoder.require(_WORDS)
    return decoder.apply(_insert, type_, (type_, type_, "u32", "u32"))


def _population(a: Array) -> Array:
    count: Array = np.bitwise_count(a)
    return count.astype(np.uint32)


def _bit_length(a: Array) -> Array:
    for count in (1, 2, 4, 8, 16, 32):
        a = a | a >> count
    return _population(a)


def _count(decoder: Decoder) -> Step:
    type_ = decoder.require(_WORDS)
    if decoder.opcode == "popc":
        return decoder.apply(_population, "u32", (type_,))
    return decoder.apply(lambda a: width(type_) - _bit_length(a), "u32", (type_,))


def _find_top_bit(decoder: Decoder) -> Step:
    type_ = decoder.require(_NUMBERS)
    as_shift = decoder.flag("shiftamt")

    def find(a: Array) -> Array:
        length = _bit_length(bits(np.where(a < 0, ~a, a)))
        return np.where(as_shift & (length > 0), width(type_) - length, length - 1)

    return decoder.apply(find, "u32", (type_,))


def _reverse(a: Array) -> Array:
    octets = np.ascontiguousarray(a).view(np.uint8)
    return np.packbits(np.unpackbits(octets), bitorder="little").view(a.dtype).byteswap()


HANDLERS: dict[str, Handler] = {
    "and": plain(np.bitwise_and, 2, _LOGICAL),
    "or": plain(np.bitwise_or, 2, _LOGICAL),
    "xor": plain(np.bitwise_xor, 2, _LOGICAL),
    "not": plain(np.invert, 1, _LOGICAL),
    "cnot": plain(lambda a: (a == 0).astype(a.dtype), 1, UNTYPED),
    "lop3": plain(_lookup, 4, ("b32",)),
    "prmt": plain(_permute, 3, ("b32",)),
    "brev": plain(_reverse, 1, _WORDS),
    "shl": _shift,
    "shr": _shift,
    "shf": _funnel_shift,
    "bfe": _bit_field,
    "bfi": _bit_field,
    "bfind": _find_top_bit,
    "clz": _count,
    "popc": _count,
}
