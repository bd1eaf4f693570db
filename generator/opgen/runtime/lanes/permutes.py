"""Moves lanes between registers."""

from collections.abc import Sequence

from llvmlite import ir

from opgen.runtime.lanes.context import call, setting
from opgen.runtime.lanes.vector import I32, Vector, filled, join, select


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


def transposed(rows: Sequence[Vector]) -> list[Vector]:
    """Of a square. Each round swaps the corners of smaller squares, in one shuffle a register."""
    rows, side, distance = list(rows), len(rows), 1
    while distance < side:
        low = [side + at - distance if at & distance else at for at in range(side)]
        for top in (each for each in range(side) if not each & distance):
            pair = join([rows[top], rows[top + distance]])
            rows[top] = pair.pick(low)
            rows[top + distance] = pair.pick([at + distance for at in low])
        distance *= 2
    return rows
