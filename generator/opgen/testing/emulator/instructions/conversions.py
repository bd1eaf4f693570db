"""Moves between registers, and conversions between types and between state spaces."""

from collections.abc import Callable

import numpy as np

from opgen.testing.emulator import rounding
from opgen.testing.emulator.decoder import FLOATS, PAIRS, Decoder, Handler
from opgen.testing.emulator.faults import PtxError
from opgen.testing.emulator.instructions.floats import canonical, flush, saturate
from opgen.testing.emulator.linker import WINDOWS
from opgen.testing.emulator.machine import Machine, Step
from opgen.testing.emulator.syntax import Group
from opgen.testing.emulator.values import TYPES, Array, bits, is_float, pack, unpack, width

_Conversion = Callable[[Array], Array]

_NUMBERS = (*(name for name in TYPES if name[0] in "us"), *FLOATS)
_TO_WHOLE: dict[str, _Conversion] = {
    "rni": np.rint,
    "rzi": np.trunc,
    "rmi": np.floor,
    "rpi": np.ceil,
}


def _move(decoder: Decoder) -> Step:
    type_ = decoder.require(TYPES)
    target, source = decoder.operands(2)
    if isinstance(source, Group):
        readers = [decoder.reader(item, _part_type(type_, source)) for item in source.items]
        write = decoder.writer(target, type_)
        return lambda machine: write(machine, pack(*[read(machine) for read in readers]))
    if isinstance(target, Group):
        writers = [decoder.writer(item, _part_type(type_, target)) for item in target.items]
        whole = decoder.reader(source, type_)

        def step(machine: Machine) -> None:
            for write, part in zip(writers, unpack(whole(machine), len(writers)), strict=True):
                write(machine, part)

        return step
    return decoder.apply(lambda a: a, type_, (type_,))


def _part_type(type_: str, group: Group) -> str:
    if len(group.items) not in (1, 2, 4) or width(type_) < 8 * len(group.items):
        raise PtxError(f"a .{type_} does not have {len(group.items)} parts")
    return f"b{width(type_) // len(group.items)}"


def _convert_address(decoder: Decoder) -> Step:
    window = WINDOWS.get(decoder.require(("global", *WINDOWS)), 0)
    shift = np.subtract if decoder.flag("to") else np.add
    return decoder.apply(lambda a: shift(a, window), decoder.require(("u64",)), ("u64",))


def _convert(decoder: Decoder) -> Step:
    target = decoder.require((*_NUMBERS, *PAIRS))
    source = decoder.require(_NUMBERS)
    if target in PAIRS:
        half = _to_float(decoder, target.removesuffix("x2"), source)
        return decoder.apply(lambda high, low: pack(half(low), half(high)), target, [source] * 2)
    if is_float(target):
        function = _to_float(decoder, target, source)
    elif is_float(source):
        function = _float_to_integer(decoder, target)
    else:
        function = _between_integers(decoder, target, source)
    return decoder.apply(function, target, (source,), may_be_wider=True)


def _between_integers(decoder: Decoder, target: str, source: str) -> _Conversion:
    dtype = TYPES[target]
    if not decoder.flag("sat"):
        return lambda a: a.astype(dtype)
    limits = np.iinfo(dtype), np.iinfo(TYPES[source])
    low, high = max(each.min for each in limits), min(each.max for each in limits)
    return lambda a: a.clip(low, high).astype(dtype)


def _float_to_integer(decoder: Decoder, target: str) -> _Conversion:
    to_whole = _TO_WHOLE[decoder.require(_TO_WHOLE)]
    flushes = decoder.flag("ftz")
    decoder.flag("sat")  # It always saturates.
    dtype = TYPES[target]
    limits = np.iinfo(dtype)

    def convert(a: Array) -> Array:
        whole = to_whole((flush(a) if flushes else a).astype(np.float64))
        result = np.maximum(whole, float(limits.min)).astype(dtype)
        result[whole >= float(limits.max)] = limits.max
        # NaN becomes the top bit alone if either side is 64 bits wide, and otherwise 0.
        is_wide = 8 in (a.itemsize, dtype.itemsize)
        result.view(f"u{dtype.itemsize}")[np.isnan(whole)] = is_wide << limits.bits - 1
        return result

    return convert


def _to_float(decoder: Decoder, target: str, source: str) -> _Conversion:
    dtype = TYPES[target]
    stages: list[_Conversion] = []
    flushes = decoder.flag("ftz")
    if flushes and source == "f32":
        stages.append(flush)
    if not is_float(source):
        mode = decoder.require(rounding.MODES)
        stages.append(lambda a: rounding.from_integer(a, dtype, mode))
    elif source == target:
        if whole := decoder.take(*_TO_WHOLE):
            stages.append(_TO_WHOLE[whole])
    elif width(target) > width(source):
        stages.append(lambda a: a.astype(dtype))
    else:
        mode = decoder.require(rounding.MODES)
        stages.append(lambda a: rounding.narrow(a, dtype, mode))
    if flushes and target == "f32":
        stages.append(flush)
    if decoder.flag("sat"):
        stages.append(saturate)
    if decoder.flag("relu"):
        stages.append(lambda a: np.where(a <= 0, np.zeros(1, dtype), a))
    if decoder.flag("satfinite"):
        largest = (bits(np.array([np.inf], dtype)) - 1).view(dtype)
        stages.append(lambda a: np.where(np.isinf(a), np.copysign(largest, a), a))
    # Widening bf16 is a shift, which keeps a NaN's bits.
    if (source, target) != ("bf16", "f32"):
        stages.append(canonical)

    def convert(a: Array) -> Array:
        for stage in stages:
            a = stage(a)
        return a

    return convert


HANDLERS: dict[str, Handler] = {"mov": _move, "cvt": _convert, "cvta": _convert_address}
