"""Picks lanes from two registers by numbers that are known only at run time."""

from llvmlite import ir

from opgen.runtime.lanes.context import call, setting
from opgen.runtime.lanes.vector import I32, Vector, filled, select


def can_permute(element: ir.Type, count: int) -> bool:
    width = max(filled(element, 1, 0).width, 32)
    if setting().avx512:
        return width * count == 512
    return "avx2" in setting().features and (width, count) == (32, 8)


def permuted(table: Vector, index: Vector) -> Vector:
    """The entries that the low bits of `index` name, of a table with twice its lanes."""
    if table.width < 32:
        return permuted(table.to(I32), index).to(table.element)
    low, high = table.bits().split(index.count)
    index = index.to(low.element)

    def emit(name: str, *operands: Vector) -> Vector:
        return Vector(call(f"llvm.x86.{name}", low.value.type, [each.value for each in operands]))

    if setting().avx512:
        picked = emit(f"avx512.vpermi2var.{'d' if low.width == 32 else 'q'}.512", low, index, high)
    else:
        halves = (emit("avx2.permd", half, index) for half in (low, high))
        picked = select((index & index.count).equals(0), *halves)
    return picked.viewed(table.element, index.count)
