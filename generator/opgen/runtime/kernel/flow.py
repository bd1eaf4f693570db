"""Branches and variables, for code that emits LLVM IR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvmlite import ir

from opgen.core.dtypes import DType, Kind
from opgen.runtime.lanes.context import builder
from opgen.runtime.lanes.value import Lanes, broadcast, element_type, widen
from opgen.runtime.lanes.vector import I32, Vector, shaped

Branch = Callable[[], Sequence[Vector] | None]

_REGISTER_BYTES = 64


def either(condition: Vector, usual: Branch, otherwise: Branch) -> list[Vector]:
    """Runs one of the branches, and gives its results."""
    emit = builder()
    ends = []
    with emit.if_else(condition.value, likely=True) as blocks:
        for block, branch in zip(blocks, (usual, otherwise), strict=True):
            with block:
                ends.append((branch() or (), emit.block))
    merged = [emit.phi(result.value.type) for result in ends[0][0]]
    for results, block in ends:
        for phi, result in zip(merged, results, strict=True):
            phi.add_incoming(result.value, block)
    return [Vector(phi) for phi in merged]


def both(a: Vector | None, b: Vector | None) -> Vector | None:
    """Where None is a condition known to hold."""
    return b if a is None else a if b is None else a & b


def parts_of(dtype: DType) -> int:
    return 2 if dtype.kind is Kind.COMPLEX else 1


@dataclass(frozen=True, eq=False)
class Variable:
    """Lanes on the stack, or a row of them. LLVM moves a lone one into registers."""

    dtype: DType
    count: int
    pointers: tuple[ir.Value, ...]

    @classmethod
    def of(cls, dtype: DType, count: int, length: int = 1) -> "Variable":
        emit = builder()
        with emit.goto_entry_block():
            type_ = shaped(element_type(dtype), count)
            size = I32(length) if length > 1 else None
            pointers = tuple(emit.alloca(type_, size) for _ in range(parts_of(dtype)))
        for pointer in pointers:
            pointer.align = _REGISTER_BYTES
        return cls(dtype, count, pointers)

    @classmethod
    def holding(cls, value: Lanes, count: int) -> "Variable":
        variable = cls.of(value.dtype, count)
        variable.set(value)
        return variable

    def at(self, index: Vector) -> "Variable":
        pointers = tuple(builder().gep(pointer, [index.value]) for pointer in self.pointers)
        return Variable(self.dtype, self.count, pointers)

    def get(self) -> Lanes:
        return Lanes(self.dtype, tuple(builder().load(p, align=1) for p in self.pointers))

    def set(self, value: Lanes) -> None:
        parts = broadcast(widen(value, self.dtype), self.count).parts
        for pointer, part in zip(self.pointers, parts, strict=True):
            builder().store(part, pointer, align=1)
