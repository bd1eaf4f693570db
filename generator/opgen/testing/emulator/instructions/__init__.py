"""The instruction set: a handler per opcode, which decodes an instruction into a step."""

from opgen.testing.emulator.decoder import FLOATS, PAIRS, Handler
from opgen.testing.emulator.faults import PtxError
from opgen.testing.emulator.instructions import (
    accesses,
    bitwise,
    collectives,
    comparisons,
    conversions,
    floats,
    integers,
)
from opgen.testing.emulator.syntax import Instruction

_HANDLERS = (
    accesses.HANDLERS
    | bitwise.HANDLERS
    | collectives.HANDLERS
    | comparisons.HANDLERS
    | conversions.HANDLERS
    | integers.HANDLERS
)


def handler(instruction: Instruction) -> Handler:
    opcode = instruction.opcode
    if opcode in floats.HANDLERS and set(instruction.modifiers) & {*FLOATS, *PAIRS}:
        return floats.HANDLERS[opcode]
    if opcode not in _HANDLERS:
        raise PtxError("unknown instruction")
    return _HANDLERS[opcode]
