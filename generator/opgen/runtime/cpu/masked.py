"""Accesses to adjacent elements that touch only some of them."""

from llvmlite import ir

from opgen.runtime.lanes.context import call, mangle
from opgen.runtime.lanes.vector import I32, Vector, filled

ALIGN = 1
"""NumPy arrays may start at any byte."""


def masked_load(pointer: ir.Value, mask: Vector) -> Vector:
    type_ = pointer.type.pointee
    arguments = [pointer, I32(ALIGN), mask.value, filled(type_.element, mask.count, 0).value]
    return Vector(call(f"llvm.masked.load.{mangle(type_)}.p0", type_, arguments))


def expanding_load(pointer: ir.Value, mask: Vector) -> Vector:
    """One element after another, to the lanes that the mask has."""
    zeros = filled(pointer.type.pointee, mask.count, 0).value
    name = f"llvm.masked.expandload.{mangle(zeros.type)}"
    return Vector(call(name, zeros.type, [pointer, mask.value, zeros]))


def masked_store(pointer: ir.Value, numbers: Vector, mask: Vector) -> None:
    arguments = [numbers.value, pointer, I32(ALIGN), mask.value]
    call(f"llvm.masked.store.{mangle(numbers.value.type)}.p0", ir.VoidType(), arguments)
