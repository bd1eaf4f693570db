"""Integer arithmetic."""

from collections.abc import Callable

import numpy as np

from opgen.testing.emulator.decoder import INTEGERS, SIGNED, Decoder, Handler
from opgen.testing.emulator.faults import PtxError
from opgen.testing.emulator.machine import Machine, Step
from opgen.testing.emulator.syntax import Name
from opgen.testing.emulator.values import TYPES, Array, bits, width

_CARRY = Name("#carry")


def plain(function: Callable[..., Array], arity: int, types: tuple[str, ...]) -> Handler:
    def decode(decoder: Decoder) -> Step:
        type_ = decoder.require(types)
        return decoder.apply(function, type_, [type_] * arity)

    return decode


def _quotient(a: Array, b: Array) -> Array:
    """Rounds toward zero. A zero divisor does not trap, and its result is unspecified."""
    exact = a if a.dtype.kind == "u" else a - np.fmod(a, b)
    return np.where(b == 0, ~np.zeros(1, a.dtype), exact // b)


def _remainder(a: Array, b: Array) -> Array:
    return np.where(b == 0, ~np.zeros(1, a.dtype), np.fmod(a, b))


def _wide_product(a: Array, b: Array) -> Array:
    dtype = np.dtype(f"{a.dtype.kind}{2 * a.itemsize}")
    product: Array = a.astype(dtype) * b.astype(dtype)
    return product


def _high_product(a: Array, b: Array) -> Array:
    if a.itemsize < 8:
        return (_wide_product(a, b) >> 8 * a.itemsize).astype(a.dtype)
    mask = 0xFFFF_FFFF
    x, y = bits(a), bits(b)
    lower = (x >> 32) * (y & mask) + ((x & mask) * (y & mask) >> 32)
    upper = (x & mask) * (y >> 32) + (lower & mask)
    high: Array = (x >> 32) * (y >> 32) + (lower >> 32) + (upper >> 32)
    if a.dtype.kind == "i":
        high = high - y * (a < 0) - x * (b < 0)
    return high.view(a.dtype)


def _product(decoder: Decoder, type_: str) -> tuple[Callable[..., Array], str]:
    """The part of a product that the instruction keeps, and its type."""
    part = decoder.require(("lo", "hi", "wide") if width(type_) < 64 else ("lo", "hi"))
    if part == "wide":
        return _wide_product, f"{type_[0]}{2 * width(type_)}"
    return (np.multiply if part == "lo" else _high_product), type_


def _multiply(decoder: Decoder) -> Step:
    type_ = decoder.require(INTEGERS)
    product, result = _product(decoder, type_)
    return decoder.apply(product, result, (type_, type_))


def _multiply_add(decoder: Decoder) -> Step:
    type_ = decoder.require(INTEGERS)
    product, result = _product(decoder, type_)
    if decoder.opcode == "madc" or "cc" in decoder.modifiers:
        if result != type_:
            raise PtxError("a wide product has no carry")
        return _with_carry(decoder, type_, 3, lambda a, b, c: (product(a, b), c))
    return decoder.apply(lambda a, b, c: product(a, b) + c, result, (type_, type_, result))


def _add_or_subtract(decoder: Decoder) -> Step:
    type_ = decoder.require(INTEGERS)
    if decoder.opcode.endswith("c") or "cc" in decoder.modifiers:
        return _with_carry(decoder, type_, 2, lambda a, b: (a, b))
    function = np.add if decoder.opcode == "add" else np.subtract
    if type_ == "s32" and decoder.flag("sat"):
        limits = np.iinfo(np.int32)

        def saturated(a: Array, b: Array) -> Array:
            exact: Array = function(a.astype(np.int64), b)
            return exact.clip(limits.min, limits.max).astype(TYPES[type_])

        return decoder.apply(saturated, type_, (type_, type_))
    return decoder.apply(function, type_, (type_, type_))


def _with_carry(
    decoder: Decoder, type_: str, arity: int, terms: Callable[..., tuple[Array, Array]]
) -> Step:
    """A link of a chain: `addc`, `subc` and `madc` read the flag, and `.cc` sets it."""
    decoder.program.registers[_CARRY.text] = "pred"
    target, *sources = decoder.operands(1 + arity)
    write = decoder.writer(target, type_)
    readers = [decoder.reader(source, type_) for source in sources]
    read_carry = decoder.reader(_CARRY, "pred") if decoder.opcode.endswith("c") else None
    write_carry = decoder.writer(_CARRY, "pred") if decoder.flag("cc") else None
    subtracts = decoder.opcode.startswith("sub")

    def step(machine: Machine) -> None:
        a, b = map(bits, terms(*[read(machine) for read in readers]))
        carry = read_carry(machine) if read_carry else np.False_
        partial = a - b if subtracts else a + b
        total = partial - carry if subtracts else partial + carry
        write(machine, total)
        if write_carry and subtracts:
            write_carry(machine, (partial > a) | (total > partial))
        elif write_carry:
            write_carry(machine, (partial < a) | (total < partial))

    return step


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("add", "addc", "sub", "subc"), _add_or_subtract),
    "mul": _multiply,
    "mad": _multiply_add,
    "madc": _multiply_add,
    "div": plain(_quotient, 2, INTEGERS),
    "rem": plain(_remainder, 2, INTEGERS),
    "min": plain(np.minimum, 2, INTEGERS),
    "max": plain(np.maximum, 2, INTEGERS),
    "abs": plain(np.abs, 1, SIGNED),
    "neg": plain(np.negative, 1, SIGNED),
}
