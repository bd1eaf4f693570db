"""What a kernel reads of its arguments: the call's cells and the launch's words."""

from dataclasses import dataclass

from llvmlite import ir

from opgen.core.dtypes import DType, Kind
from opgen.runtime.arguments import CELL_WORDS
from opgen.runtime.lanes.context import builder, call, setting
from opgen.runtime.lanes.value import Lanes, number
from opgen.runtime.lanes.vector import I32, I64, Vector, filled
from opgen.runtime.tiling.key import Key
from opgen.runtime.tiling.workspace import CACHE_LINE

_GLOBAL_MEMORY = 1


@dataclass(frozen=True, eq=False)
class Divisor:
    value: Vector
    reciprocal: tuple[Vector, ...]
    """A multiplier and a shift, where counts are small; see `tiling.runs.reciprocal`."""

    def divide(self, dividend: Vector) -> tuple[Vector, Vector]:
        """The quotient and the remainder."""
        if self.reciprocal:
            multiplier, shift = self.reciprocal
            product = dividend.to(I64, signed=False) * multiplier.to(I64, signed=False)
            high = product.unsigned_shift(32).to(dividend.element)
            quotient = (high + dividend).unsigned_shift(shift)
        else:
            quotient = Vector(builder().udiv(dividend.value, self.value.value))
        return quotient, dividend - quotient * self.value

    def broadcast(self, count: int) -> "Divisor":
        return Divisor(
            self.value.broadcast(count), tuple(x.broadcast(count) for x in self.reciprocal)
        )


@dataclass(frozen=True, eq=False)
class Arguments:
    key: Key
    values: tuple[ir.Value, ...]
    """On CUDA, each word. On the CPU, pointers to the cells and the words, a block and a range."""

    def index(self, value: int) -> Vector:
        return filled(ir.IntType(self.key.index_bits), 1, value)

    def block(self) -> Vector:
        if not setting().cuda:
            return Vector(self.values[2])
        return Vector(call("llvm.nvvm.read.ptx.sreg.ctaid.x", I32, [])).to(self.index(0).element)

    def units(self) -> tuple[Vector, Vector]:
        """On the CPU, the range of the block's units that this call of the kernel is to do."""
        return Vector(self.values[3]), Vector(self.values[4])

    def wide_word(self, name: str) -> Vector:
        at = self.key.words.index(name)
        if setting().cuda:
            return Vector(self.values[self.key.cells * CELL_WORDS + at])
        return _load(self.values[1], at)

    def word(self, name: str) -> Vector:
        return self.wide_word(name).to(self.index(0).element)

    def words(self, prefix: str, count: int) -> tuple[Vector, ...]:
        return tuple(self.word(f"{prefix}.{at}") for at in range(count))

    def divisor(self, name: str) -> Divisor:
        reciprocal = ("multiplier", "shift") if self.key.small else ()
        return Divisor(self.word(name), tuple(self.word(f"{name}.{each}") for each in reciprocal))

    def cell(self, cell: int, word: int = 0) -> Vector:
        at = cell * CELL_WORDS + word
        return Vector(self.values[at]) if setting().cuda else _load(self.values[0], at)

    def scratch(self, view: str) -> Vector:
        """The address of this block's own copy of a view, at a cache line of the workspace."""
        start = self.cell(self.key.workspace) + self.word(f"{view}.panel") + (CACHE_LINE - 1)
        return (start & -CACHE_LINE) + self.block() * self.word(f"{view}.panel.size")

    def number(self, cell: int, dtype: DType) -> Lanes:
        if dtype.kind <= Kind.INT:
            return number(dtype, [self.cell(cell).value], [])
        doubles = [self.cell(cell, word).as_real().value for word in (0, 1)]
        pair = self.cell(cell, 2)
        singles = [half.to(I32).as_real().value for half in (pair, pair.unsigned_shift(32))]
        return number(dtype, doubles, singles)


def pointer(address: Vector, element: ir.Type) -> ir.Value:
    space = _GLOBAL_MEMORY if setting().cuda else 0
    return builder().inttoptr(address.value, element.as_pointer(space))


def _load(words: ir.Value, at: int) -> Vector:
    return Vector(builder().load(builder().gep(words, [I64(at)])))
