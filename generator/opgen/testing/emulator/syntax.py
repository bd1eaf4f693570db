"""A parsed PTX module."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from opgen.testing.emulator.faults import PtxError
from opgen.testing.emulator.values import TYPES, Array, is_float, width


@dataclass(frozen=True)
class Name:
    """A register, variable, label or function. A name from a nested scope ends in `#number`."""

    text: str
    negated: bool = False


@dataclass(frozen=True)
class Number:
    value: int | float


@dataclass(frozen=True)
class FloatBits:
    """A literal such as `0f3F800000`."""

    value: int
    width: int


@dataclass(frozen=True)
class Address:
    base: Name
    offset: int


@dataclass(frozen=True)
class Group:
    """Operands in braces, in parentheses, or on the two sides of `|`."""

    items: tuple["Operand", ...]


Operand: TypeAlias = Name | Number | FloatBits | Address | Group


def encode(literal: Operand, type_: str) -> Array:
    """A literal as one element of the type."""
    dtype = TYPES[type_]
    match literal:
        case FloatBits(value, size):
            pattern = np.array([value], f"u{size // 8}")
            if size == width(type_):
                return pattern.view(dtype)
            if type_ in ("f32", "f64"):
                return pattern.view(f"f{size // 8}").astype(dtype)
        case Number(value) if type_ in ("f32", "f64"):
            return np.array([value], dtype)
        case Number(int(value)) if not is_float(type_):
            return np.array([value % 2**64], np.uint64).astype(dtype)
    raise PtxError(f"expected a .{type_} operand")


@dataclass(frozen=True)
class Instruction:
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    guard: Name | None
    line: int
    text: str


@dataclass(frozen=True)
class Label:
    name: str


Statement: TypeAlias = Instruction | Label


@dataclass(frozen=True)
class Variable:
    name: str
    space: str
    size: int
    alignment: int
    initial: bytes = b""


@dataclass(frozen=True)
class Function:
    name: str
    is_entry: bool
    results: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    directives: Mapping[str, tuple[int, ...]]
    """Such as `maxntid`, without the dot."""
    registers: Mapping[str, str]
    """The type of each."""
    variables: tuple[Variable, ...]
    body: tuple[Statement, ...]

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        return tuple(statement for statement in self.body if isinstance(statement, Instruction))


@dataclass(frozen=True)
class Module:
    variables: tuple[Variable, ...]
    functions: Mapping[str, Function]


def names(operand: Operand) -> Iterator[str]:
    match operand:
        case Name(text) | Address(Name(text)):
            yield text
        case Group(items):
            for item in items:
                yield from names(item)


def rename(statement: Statement, table: Mapping[str, str]) -> Statement:
    def name(old: Name) -> Name:
        return Name(table[old.text], old.negated) if old.text in table else old

    def operand(old: Operand) -> Operand:
        match old:
            case Name():
                return name(old)
            case Address(base, offset):
                return Address(name(base), offset)
            case Group(items):
                return Group(tuple(map(operand, items)))
        return old

    if isinstance(statement, Label):
        return Label(table.get(statement.name, statement.name))
    return replace(
        statement,
        operands=tuple(map(operand, statement.operands)),
        guard=statement.guard and name(statement.guard),
    )
