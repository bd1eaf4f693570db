"""Finds the multiplies that the assembler may fuse with a sum, changing how it rounds."""

from collections import defaultdict

from opgen.testing.emulator.rounding import MODES
from opgen.testing.emulator.syntax import Function, Instruction, names
from opgen.testing.emulator.values import is_float


def fusable_multiplies(function: Function) -> list[tuple[Instruction, Instruction]]:
    """Each float `mul` and an `add` or `sub` of its product, where neither names a rounding.

    The product is followed through `mov`, `neg` and `abs`. Control flow is ignored, so a register
    that is assigned in several places can give a pair that never meets.
    """
    users = defaultdict(list)
    for instruction in function.instructions:
        for name in {name for operand in instruction.operands[1:] for name in names(operand)}:
            users[name].append(instruction)
    pairs = []
    for multiply in function.instructions:
        if multiply.opcode != "mul" or not _is_unrounded(multiply):
            continue
        holders = list(names(multiply.operands[0]))
        for holder in holders:
            for user in users[holder]:
                if user.opcode in ("add", "sub") and _is_unrounded(user):
                    pairs.append((multiply, user))
                elif user.opcode in ("mov", "neg", "abs"):
                    holders += [name for name in names(user.operands[0]) if name not in holders]
    return pairs


def _is_unrounded(instruction: Instruction) -> bool:
    return is_float(instruction.modifiers[-1]) and not set(instruction.modifiers) & set(MODES)
