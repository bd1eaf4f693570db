"""Turns one instruction's modifiers and operands into closures over the machine."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from opgen.testing.emulator.faults import FaultKind, PtxError
from opgen.testing.emulator.linker import Program
from opgen.testing.emulator.machine import SPECIAL_REGISTERS, Machine, Reader, Step, Writer
from opgen.testing.emulator.syntax import Instruction, Name, Operand, encode
from opgen.testing.emulator.values import TYPES, Array, bits, width


@dataclass(frozen=True)
class Rendezvous:
    """What the scheduler must know of an instruction that threads execute together."""

    kind: FaultKind
    is_ready: Reader
    """Per lane: whether all the threads that it waits for are running with it."""


class Decoder:
    """A handler takes the modifiers that it knows; any that remains is an error."""

    def __init__(self, program: Program, instruction: Instruction) -> None:
        self.program = program
        self.instruction = instruction
        self.opcode = instruction.opcode
        self.modifiers = list(instruction.modifiers)
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.rendezvous: Rendezvous | None = None

    def take(self, *choices: str) -> str | None:
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def flag(self, name: str) -> bool:
        return self.take(name) is not None

    def require(self, choices: Collection[str]) -> str:
        if found := self.take(*choices):
            return found
        raise PtxError(f"expected one of the modifiers .{' .'.join(choices)}")

    def operands(self, count: int) -> tuple[Operand, ...]:
        if len(self.instruction.operands) != count:
            raise PtxError(f"expected {count} operands")
        return self.instruction.operands

    def register_type(self, name: str) -> str:
        if name in SPECIAL_REGISTERS:
            return "u32"
        if name not in self.program.registers:
            raise PtxError(f"unknown register {name}")
        return self.program.registers[name]

    def reader(self, operand: Operand, type_: str, *, may_be_wider: bool = False) -> Reader:
        dtype = TYPES[type_]
        if not isinstance(operand, Name) or operand.text in self.program.addresses:
            if isinstance(operand, Name):
                constant = np.array([self.program.addresses[operand.text]]).astype(dtype)
            else:
                constant = encode(operand, type_)
            return lambda machine: constant
        name = operand.text
        self.reads.add(name)
        if self._register_width(name, type_, may_be_wider) > width(type_):
            low = TYPES[f"u{width(type_)}"]
            return lambda machine: bits(machine.registers[name]).astype(low).view(dtype)
        if operand.negated:
            return lambda machine: ~machine.registers[name]

        def read(machine: Machine) -> Array:
            values = machine.registers[name]
            return values if values.dtype is dtype else values.view(dtype)

        return read

    def writer(self, operand: Operand, type_: str, *, may_be_wider: bool = False) -> Writer:
        if not isinstance(operand, Name) or operand.text in SPECIAL_REGISTERS:
            raise PtxError("expected a register to write")
        name = operand.text
        if name == "_":
            return lambda machine, values: None
        self.writes.add(name)
        size = self._register_width(name, type_, may_be_wider)

        def write(machine: Machine, values: Array) -> None:
            machine.registers[name] = values

        def extend(machine: Machine, values: Array) -> None:
            source = values if type_.startswith("s") else bits(values)
            machine.registers[name] = source.astype(TYPES[f"u{size}"])

        return write if size == width(type_) else extend

    def apply(
        self,
        function: Callable[..., Array],
        result: str,
        sources: Sequence[str],
        *,
        may_be_wider: bool = False,
    ) -> Step:
        """The step that sets the first operand to a function of the others."""
        target, *operands = self.operands(1 + len(sources))
        write = self.writer(target, result, may_be_wider=may_be_wider)
        readers = [
            self.reader(operand, type_, may_be_wider=may_be_wider)
            for operand, type_ in zip(operands, sources, strict=True)
        ]
        match readers:
            case [a]:
                return lambda machine: write(machine, function(a(machine)))
            case [a, b]:
                return lambda machine: write(machine, function(a(machine), b(machine)))
        return lambda machine: write(machine, function(*[read(machine) for read in readers]))

    def _register_width(self, name: str, type_: str, may_be_wider: bool) -> int:
        declared = self.register_type(name)
        fits = width(declared) >= width(type_) if may_be_wider else width(declared) == width(type_)
        if not fits or (declared == "pred") != (type_ == "pred"):
            raise PtxError(f"the register {name} is .{declared}, not .{type_}")
        return width(declared)


Handler: TypeAlias = Callable[[Decoder], Step]

SIGNED = ("s16", "s32", "s64")
INTEGERS = ("u16", "u32", "u64", *SIGNED)
UNTYPED = ("b16", "b32", "b64")
FLOATS = ("f16", "bf16", "f32", "f64")
PAIRS = ("f16x2", "bf16x2")
