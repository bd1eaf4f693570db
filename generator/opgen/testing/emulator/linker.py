"""Flattens an entry and the functions that it calls into one body, with an address per variable."""

from dataclasses import dataclass, field, replace

from opgen.testing.emulator.faults import PtxError
from opgen.testing.emulator.syntax import (
    Function,
    Group,
    Instruction,
    Label,
    Module,
    Name,
    Statement,
    Variable,
    names,
    rename,
)

WINDOWS = {"shared": 1 << 60, "local": 2 << 60, "const": 3 << 60, "param": 4 << 60}
"""Where each state space starts among generic addresses. No host address is this high."""
_MODULE_GLOBALS = 5 << 60
_GAP = 1 << 20
"""Between variables, so that an access past one does not land in the next."""


@dataclass
class Program:
    """A body with no calls, in which only branches have a guard."""

    entry: Function
    body: list[Statement] = field(default_factory=list)
    registers: dict[str, str] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    addresses: dict[str, int] = field(default_factory=dict)
    """Each within its variable's own state space."""


def link(module: Module, name: str) -> Program:
    entry = module.functions.get(name)
    if entry is None or not entry.is_entry:
        entries = [each.name for each in module.functions.values() if each.is_entry]
        raise PtxError(f"the PTX has no entry {name}; it has: {', '.join(entries)}")
    program = Program(entry)
    program.variables = {each.name: each for each in (*module.variables, *entry.parameters)}
    _inline(module, program, (entry,), {})
    used = {
        name
        for statement in program.body
        if isinstance(statement, Instruction)
        for operand in statement.operands
        for name in names(operand)
    }
    program.variables = {name: each for name, each in program.variables.items() if name in used}
    cursor = 0
    for variable in program.variables.values():
        cursor = (cursor // _GAP + 2) * _GAP
        start = _MODULE_GLOBALS if variable.space == "global" else 0
        # A variable is aligned as well as it asks to be, and no better.
        program.addresses[variable.name] = start + cursor + variable.alignment
        cursor += variable.alignment + variable.size
    return program


def _inline(
    module: Module, program: Program, stack: tuple[Function, ...], arguments: dict[str, str]
) -> None:
    function = stack[-1]
    suffix = "" if function.is_entry else f"#call{len(program.body)}.{len(stack)}"
    private = [label.name for label in function.body if isinstance(label, Label)]
    private += function.registers
    # Every call of a function sees the same shared and global variables.
    table = {each.name: f"{each.name}#{function.name}" for each in function.variables if suffix}
    private += [each.name for each in function.variables if each.space in ("local", "param")]
    table |= {name: name + suffix for name in private} | arguments
    program.registers |= {table[name]: type_ for name, type_ in function.registers.items()}
    for variable in function.variables:
        name = table.get(variable.name, variable.name)
        program.variables[name] = replace(variable, name=name)
    end = f"#end{suffix}"
    for original in function.body:
        statement = rename(original, table) if suffix else original
        if isinstance(statement, Label) or statement.opcode == "bra":
            program.body.append(statement)
        elif statement.opcode == "ret":
            program.body.append(replace(statement, opcode="bra", operands=(Name(end),)))
        elif statement.opcode == "exit":
            program.body.append(replace(statement, opcode="bra", operands=(Name("#end"),)))
        else:
            _append(module, program, stack, statement)
    program.body.append(Label(end))


def _append(
    module: Module, program: Program, stack: tuple[Function, ...], instruction: Instruction
) -> None:
    """Appends an instruction, or the body that it calls. A guard becomes a branch around it."""
    if guard := instruction.guard:
        skip = f"#skip{len(program.body)}"
        unless = Name(guard.text, not guard.negated)
        program.body.append(
            replace(instruction, opcode="bra", modifiers=(), operands=(Name(skip),), guard=unless)
        )
        _append(module, program, stack, replace(instruction, guard=None))
        program.body.append(Label(skip))
    elif instruction.opcode == "call":
        callee = _callee(module, stack, instruction)
        formal = [each.name for each in (*callee.results, *callee.parameters)]
        groups = tuple(each for each in instruction.operands if isinstance(each, Group))
        actual = list(names(Group(groups)))
        if len(formal) != len(actual):
            raise PtxError(f"PTX line {instruction.line}: wrong arguments for {callee.name}")
        _inline(module, program, (*stack, callee), dict(zip(formal, actual, strict=True)))
    else:
        program.body.append(instruction)


def _callee(module: Module, stack: tuple[Function, ...], call: Instruction) -> Function:
    name = next((each.text for each in call.operands if isinstance(each, Name)), "")
    if name not in module.functions:
        problem = f"the function {name} has no body in this module"
    elif any(caller.name == name for caller in stack):
        problem = f"the call of {name} is recursive"
    elif call.modifiers not in ((), ("uni",)):
        problem = f"unknown modifier .{'.'.join(call.modifiers)}"
    else:
        return module.functions[name]
    raise PtxError(f"PTX line {call.line}: {problem}")
