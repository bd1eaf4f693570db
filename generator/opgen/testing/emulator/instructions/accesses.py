"""Loads, stores and atomics."""

from collections.abc import Callable

import numpy as np

from opgen.testing.emulator.decoder import Decoder, Handler
from opgen.testing.emulator.faults import FaultKind, PtxError
from opgen.testing.emulator.instructions.floats import flush
from opgen.testing.emulator.linker import WINDOWS
from opgen.testing.emulator.machine import Machine, Reader, Step
from opgen.testing.emulator.memory import Request, resolve
from opgen.testing.emulator.regions import WIDEST_ACCESS
from opgen.testing.emulator.shadow import Access
from opgen.testing.emulator.syntax import Address, Group, Name, Operand
from opgen.testing.emulator.values import TYPES, Array, width

_STORABLE = tuple(name for name in TYPES if name != "pred")
_CACHE_HINTS = ("ca", "cg", "cs", "lu", "cv", "wb", "wt", "volatile", "weak")
_EVICTION_HINTS = ("L1::evict_first", "L1::evict_last", "L1::evict_normal", "L1::no_allocate")
_PREFETCH_HINTS = ("L2::64B", "L2::128B", "L2::256B")
_ORDERS = ("relaxed", "acquire", "release", "acq_rel", "sc")
_SCOPES = ("gpu", "sys")


def _compare_and_swap(old: Array, expected: Array, new: Array) -> Array:
    return np.where(old == expected, new, old)


_UPDATES: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exch": lambda old, new: new,
    "cas": _compare_and_swap,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}


def _space(decoder: Decoder) -> str | None:
    return "shared" if decoder.flag("shared::cta") else decoder.take("global", *WINDOWS)


def _address(decoder: Decoder, operand: Operand, space: str | None) -> Reader:
    """Reads a generic address, as a signed integer."""
    if not isinstance(operand, Address):
        raise PtxError("expected an address in brackets")
    variable = decoder.program.variables.get(operand.base.text)
    window = WINDOWS.get(space or (variable.space if variable else "global"), 0)
    shift = np.array([window + operand.offset])
    if not variable and width(decoder.register_type(operand.base.text)) == 32:
        short = decoder.reader(operand.base, "u32")
        offset = np.array([operand.offset]).astype(np.uint32)
        return lambda machine: (short(machine) + offset).astype(np.int64) + window
    base = decoder.reader(operand.base, "s64")
    return (lambda machine: base(machine) + shift) if shift[0] else base


def _elements(decoder: Decoder, operand: Operand) -> tuple[tuple[Operand, ...], str, int]:
    """The registers that a load or store moves, their type, and the size of all together."""
    for hints in (_CACHE_HINTS, _EVICTION_HINTS, _PREFETCH_HINTS):
        decoder.take(*hints)
    count = int((decoder.take("v2", "v4") or "v1")[1])
    type_ = decoder.require(_STORABLE)
    items = operand.items if isinstance(operand, Group) else (operand,)
    size = count * TYPES[type_].itemsize
    if len(items) != count or size > WIDEST_ACCESS:
        raise PtxError(f"expected {count} registers, of at most {WIDEST_ACCESS} bytes in all")
    return items, type_, size


def _load(decoder: Decoder) -> Step:
    target, source = decoder.operands(2)
    items, type_, size = _elements(decoder, target)
    space = _space(decoder)
    is_cached = space == "global" and decoder.flag("nc")
    request = Request(Access.CACHED_READ if is_cached else Access.READ, space, size)
    address = _address(decoder, source, space)
    writers = [decoder.writer(item, type_, may_be_wider=True) for item in items]
    dtype, count = TYPES[type_], len(items)

    # A whole parameter is always in bounds, and small launches read little else.
    for parameter in decoder.program.entry.parameters if space == "param" and count == 1 else ():
        if source == Address(Name(name := parameter.name), 0) and size == parameter.size:
            return lambda machine: writers[0](
                machine, np.frombuffer(machine.arguments[name], dtype)
            )

    def step(machine: Machine) -> None:
        hits = resolve(machine, request, address(machine))
        parts = [hit.data.view(dtype).reshape(-1, count).take(hit.slots, axis=0) for hit in hits]
        rows = parts[0]
        if len(hits) > 1:
            rows = np.empty((len(machine.lanes), count), dtype)
            for hit, part in zip(hits, parts, strict=True):
                rows[hit.positions] = part
        for write, column in zip(writers, np.ascontiguousarray(rows.T), strict=True):
            write(machine, column)

    return step


def _store(decoder: Decoder) -> Step:
    target, source = decoder.operands(2)
    items, type_, size = _elements(decoder, source)
    request = Request(Access.WRITE, _space(decoder), size)
    address = _address(decoder, target, request.space)
    readers = [decoder.reader(item, type_, may_be_wider=True) for item in items]

    def step(machine: Machine) -> None:
        for hit in resolve(machine, request, address(machine)):
            columns = hit.data.view(TYPES[type_]).reshape(-1, len(readers)).T
            for column, read in zip(columns, readers, strict=True):
                column[hit.slots] = machine.spread(read(machine))[hit.positions]

    return step


def _atomic(decoder: Decoder) -> Step:
    space = _space(decoder)
    decoder.take(*_ORDERS)
    decoder.take(*_SCOPES, *(("cta",) if space == "shared" else ()))
    name = decoder.require(_UPDATES)
    type_ = decoder.require([each for each in _STORABLE if not each.endswith("x2")])
    dtype, update = TYPES[type_], _UPDATES[name]
    if type_ in ("f16", "bf16"):
        decoder.require(("noftz",))
    returns = decoder.opcode == "atom"
    operands = decoder.operands(2 + returns + (name == "cas"))
    write = decoder.writer(operands[0] if returns else Name("_"), type_)
    address = _address(decoder, operands[returns], space)
    readers = [decoder.reader(operand, type_) for operand in operands[returns + 1 :]]
    request = Request(Access.ATOMIC, space, dtype.itemsize)
    if (name, type_) == ("add", "f32") and space != "shared":
        update = _flushed_sum

    def step(machine: Machine) -> None:
        values = [machine.spread(read(machine)) for read in readers]
        olds = np.empty(len(machine.lanes), dtype)
        for hit in resolve(machine, request, address(machine)):
            mine = [each[hit.positions] for each in values]
            olds[hit.positions] = _in_turn(update, hit.data.view(dtype), hit.slots, mine)
        write(machine, olds)

    return step


def _flushed_sum(old: Array, value: Array) -> Array:
    return flush(flush(old) + flush(value))


def _in_turn(
    update: Callable[..., Array], memory: Array, slots: Array, values: list[Array]
) -> Array:
    """Updates each slot in the order of its lanes, and gives what each lane saw."""
    order = np.argsort(slots, kind="stable")
    _, cursors, counts = np.unique(slots[order], return_index=True, return_counts=True)
    ends = cursors + counts
    olds = np.empty(len(slots), memory.dtype)
    if isinstance(update, np.ufunc) and len(counts) < counts.max():
        # Many lanes on few slots, as on a fault word: a scan per slot takes fewer calls.
        for turns in np.split(order, cursors[1:]):
            slot = slots[turns[0]]
            history = np.append(memory[slot], values[0][turns])
            history = update.accumulate(history, dtype=memory.dtype)
            olds[turns], memory[slot] = history[:-1], history[-1]
        return olds
    while len(cursors):
        turn = order[cursors]
        olds[turn] = memory[slots[turn]]
        memory[slots[turn]] = update(olds[turn], *(each[turn] for each in values))
        remaining = cursors + 1 < ends
        cursors, ends = cursors[remaining] + 1, ends[remaining]
    return olds


def _fence(decoder: Decoder) -> Step:
    """Memory here is always coherent, and a fence excuses no race."""
    decoder.take(*_ORDERS)
    decoder.require(("cta", "gl", *_SCOPES))
    return lambda machine: None


def _trap(decoder: Decoder) -> Step:
    def step(machine: Machine) -> None:
        raise machine.violation(FaultKind.TRAP, "the kernel aborts", machine.lanes[0])

    return step


HANDLERS: dict[str, Handler] = {
    "ld": _load,
    "ldu": _load,
    "st": _store,
    "atom": _atomic,
    "red": _atomic,
    "fence": _fence,
    "membar": _fence,
    "trap": _trap,
}
