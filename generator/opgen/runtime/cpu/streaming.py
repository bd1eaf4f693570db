"""Stores that go past the caches, so that a large result's old contents are never read in.

They take whole cache lines, and an ordinary store among them holds up all that follow it. So a
view that is written in order goes through a ring, which gathers its vectors and tails into lines.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from llvmlite import ir

from opgen.runtime.kernel.flow import either
from opgen.runtime.lanes.context import builder, call
from opgen.runtime.lanes.control import loop
from opgen.runtime.lanes.vector import I8, I32, I64, Vector, select, shaped
from opgen.runtime.tiling.workspace import CACHE_LINE

_LINE = shaped(I64, CACHE_LINE // 8)
_RING_BYTES = 4096
_LAG, _BATCH = 1024, 1024
"""Bytes leave the ring so far behind, since fresh ones cannot be loaded without a wait."""


@dataclass(frozen=True, eq=False)
class Ring:
    """Holds the bytes from `begin` to `end`, each at its address modulo `_RING_BYTES`.

    There is room for a vector to overhang the ring on each side.
    """

    start: Vector
    begin: ir.Value
    end: ir.Value

    @classmethod
    def of(cls, view: str) -> "Ring":
        """The view's stores and the loop that drains them find the same one."""
        room = _on_stack(f"ring.{view}", ir.ArrayType(_LINE, 3 * _RING_BYTES // CACHE_LINE))
        start = Vector(builder().ptrtoint(room, I64))
        return cls(start, _on_stack(f"begin.{view}", I64), _on_stack(f"end.{view}", I64))

    def clear(self) -> None:
        self._set(self.start.like(0), self.start.like(0))

    def write(self, address: Vector, numbers: Vector, size: Vector) -> None:
        """Takes the first `size` bytes of the vector."""
        emit, whole = builder(), _bytes(numbers)
        begin, end = self._get()

        def direct() -> None:
            _pass(address, numbers)

        def gather() -> None:
            with emit.if_then(address.differs(end).value, likely=False):
                self.drain()
            slot = self._slot(address)
            _store(slot, numbers)
            with emit.if_then((slot + whole > self._slot(slot.like(-1))).value, likely=False):
                _store(slot - _RING_BYTES, numbers)
            start, stop = select(address.equals(end), begin, address), address + size
            self._set(start, stop)
            with emit.if_then((start + (_LAG + _BATCH) <= stop).value):
                aligned = self._align(start, stop)
                for at in range(0, _BATCH, CACHE_LINE):
                    self._copy_line(aligned + at)
                self._set(aligned + _BATCH, stop)

        if whole % CACHE_LINE:
            gather()
        else:
            either(_is_aligned(address) & size.equals(whole) & begin.equals(end), direct, gather)

    def drain(self) -> None:
        begin, end = self._get()
        aligned = self._align(begin, end)
        (rest,) = loop(lambda at: at + CACHE_LINE <= end, self._copy_line, aligned)
        loop(lambda at: at < end, self._copy_byte, rest)
        self.clear()

    def _align(self, begin: Vector, end: Vector) -> Vector:
        return loop(lambda at: ~_is_aligned(at) & (at < end), self._copy_byte, begin)[0]

    def _copy_line(self, at: Vector) -> Sequence[Vector]:
        _pass(at, _load(self._slot(at), _LINE))
        return [at + CACHE_LINE]

    def _copy_byte(self, at: Vector) -> Sequence[Vector]:
        _store(at, _load(self._slot(at), I8))
        return [at + 1]

    def _slot(self, address: Vector) -> Vector:
        return self.start + _RING_BYTES + (address & (_RING_BYTES - 1))

    def _get(self) -> tuple[Vector, Vector]:
        return Vector(builder().load(self.begin)), Vector(builder().load(self.end))

    def _set(self, begin: Vector, end: Vector) -> None:
        builder().store(begin.value, self.begin)
        builder().store(end.value, self.end)


def stream(address: Vector, numbers: Vector) -> None:
    """Stores a whole vector: past the caches, if it is whole lines."""
    either(_is_aligned(address), lambda: _pass(address, numbers), lambda: _store(address, numbers))


def finish() -> None:
    """On x86, other threads may not see such stores until this."""
    if builder().module.triple.startswith("x86"):
        call("llvm.x86.sse.sfence", ir.VoidType(), [])


def _on_stack(name: str, type_: ir.Type) -> ir.Value:
    emit = builder()
    found = (each for each in emit.function.entry_basic_block.instructions if each.name == name)
    with emit.goto_entry_block():
        return next(found, None) or emit.alloca(type_, name=name)


def _bytes(numbers: Vector) -> int:
    return numbers.count * numbers.width // 8


def _is_aligned(address: Vector) -> Vector:
    return (address & (CACHE_LINE - 1)).equals(0)


def _load(address: Vector, type_: ir.Type) -> Vector:
    return Vector(builder().load(builder().inttoptr(address.value, type_.as_pointer()), align=1))


def _store(address: Vector, numbers: Vector, *, passing: bool = False) -> None:
    emit = builder()
    target = emit.inttoptr(address.value, numbers.value.type.as_pointer())
    store = emit.store(numbers.value, target, align=CACHE_LINE if passing else 1)
    if passing:
        store.set_metadata("nontemporal", emit.module.add_metadata([I32(1)]))


def _pass(address: Vector, numbers: Vector) -> None:
    _store(address, numbers, passing=True)
