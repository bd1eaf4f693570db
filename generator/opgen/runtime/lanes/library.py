"""Calls to the target's scalar math library, a lane at a time: libm or libdevice."""

from llvmlite import ir

from opgen.runtime.lanes.context import builder, call, emitting, mangle, setting
from opgen.runtime.lanes.control import loop
from opgen.runtime.lanes.vector import I32, Vector, filled, piecewise


def library(name: str, *operands: Vector) -> Vector:
    """The C function `name` at the operands' precision."""
    first = operands[0]
    symbol = name + "f" if first.width == 32 else name
    if setting().cuda:
        return piecewise(lambda *lanes: _call(f"__nv_{symbol}", *lanes), 1, *operands)
    looped = f"lanes.{symbol}.{mangle(first.value.type)}"
    if looped not in builder().module.globals:
        _define_loop(looped, symbol, first.value.type, len(operands))
    return _call(looped, *operands)


def _call(symbol: str, *operands: Vector) -> Vector:
    return Vector(call(symbol, operands[0].value.type, [x.value for x in operands]))


def _define_loop(name: str, symbol: str, type: ir.Type, arity: int) -> None:
    """Out of line, so that the caller's registers are saved once and not for every lane."""
    function = ir.Function(builder().module, ir.FunctionType(type, [type] * arity), name)
    function.linkage = "internal"
    for attribute in ("noinline", "nounwind", "readnone"):
        function.attributes.add(attribute)
    emit = ir.IRBuilder(function.append_basic_block())
    operands = [Vector(argument) for argument in function.args]
    first = operands[0]

    def step(lane: Vector, result: Vector) -> tuple[Vector, Vector]:
        scalars = [Vector(emit.extract_element(x.value, lane.value)) for x in operands]
        answer = _call(symbol, *scalars)
        return lane + 1, Vector(emit.insert_element(result.value, answer.value, lane.value))

    with emitting(emit, setting()):
        if first.count == 1:
            result = _call(symbol, *operands)
        else:
            _, result = loop(lambda lane, _: lane < first.count, step, filled(I32, 1, 0), first)
    emit.ret(result.value)
