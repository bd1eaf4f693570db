"""Reads PTX text into a Module."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar

from opgen.testing.emulator.faults import PtxError
from opgen.testing.emulator.syntax import (
    Address,
    FloatBits,
    Function,
    Group,
    Instruction,
    Label,
    Module,
    Name,
    Number,
    Operand,
    Statement,
    Variable,
    encode,
    rename,
)
from opgen.testing.emulator.values import TYPES

T = TypeVar("T")

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|^[ \t]*\.(?:loc|file)\s[^\n]*", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(r'"[^"]*"|\d+\.\d*(?:[eE][-+]?\d+)?|\.\w+|[\w%$](?:[\w$.]|::)*|\S')
_LINKAGES = (".visible", ".weak", ".common", ".extern")
_SPACES = (".global", ".const", ".shared", ".local", ".param")
_DIRECTIVES = (".maxntid", ".reqntid", ".minnctapersm", ".maxnreg", ".noreturn")


@lru_cache(maxsize=64)
def parse(ptx: str) -> Module:
    parser = _Parser(ptx)
    try:
        return parser.module()
    except ValueError as error:
        raise PtxError(f"PTX line {parser.line}: {error}") from None


@dataclass
class _Scope:
    registers: dict[str, str] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)

    def absorb(self, inner: "_Scope", suffix: str) -> None:
        """Takes in a nested scope, whose own names get the suffix so that they shadow nothing."""
        declared = [*inner.registers, *(variable.name for variable in inner.variables)]
        declared += [label.name for label in inner.body if isinstance(label, Label)]
        table = {name: name + suffix for name in declared}
        self.registers |= {table[name]: type_ for name, type_ in inner.registers.items()}
        self.variables += [replace(each, name=table[each.name]) for each in inner.variables]
        self.body += [rename(statement, table) for statement in inner.body]


class _Parser:
    def __init__(self, ptx: str) -> None:
        self.lines = _COMMENT.sub(lambda match: "\n" * match[0].count("\n"), ptx).split("\n")
        self.tokens: list[tuple[str, int]] = [
            (token, number)
            for number, line in enumerate(self.lines, 1)
            for token in _TOKEN.findall(line)
        ]
        self.tokens.append(("", len(self.lines)))
        self.position = 0
        self.line = 1

    def peek(self) -> str:
        return self.tokens[self.position][0]

    def next(self) -> str:
        token, self.line = self.tokens[self.position]
        if not token:
            raise PtxError("the text ends too soon")
        self.position += 1
        return token

    def accept(self, *choices: str) -> str | None:
        return self.next() if self.peek() in choices else None

    def expect(self, *choices: str) -> str:
        token = self.next()
        if token not in choices:
            raise PtxError(f"expected {' or '.join(choices)}, found {token}")
        return token

    def items(self, item: Callable[[], T], closer: str) -> tuple[T, ...]:
        if self.accept(closer):
            return ()
        found = [item()]
        while self.expect(",", closer) == ",":
            found.append(item())
        return tuple(found)

    def integer(self) -> int:
        sign = -1 if self.accept("-") else 1
        digits = self.next().removesuffix("U")
        return sign * int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)

    def type(self) -> str:
        token = self.next()
        if token[1:] not in TYPES:
            raise PtxError(f"unknown type {token}")
        return token[1:]

    def module(self) -> Module:
        variables, functions = [], {}
        while self.peek():
            if self.accept(".version", ".target", ".address_size"):
                self.next()
                continue
            is_external = self.accept(*_LINKAGES) == ".extern"
            if self.peek() in _SPACES:
                variables.append(self.variable())
                self.expect(";")
                if is_external:
                    raise PtxError(f"external variable {variables[-1].name} is not supported")
            elif function := self.function():
                functions[function.name] = function
        return Module(tuple(variables), functions)

    def variable(self) -> Variable:
        space = self.expect(*_SPACES)[1:]
        alignment = self.integer() if self.accept(".align") else None
        type_ = self.type()
        if self.accept(".ptr"):
            self.accept(*_SPACES)
            if self.accept(".align"):
                self.integer()
        name = self.next()
        count = 1
        while self.accept("["):
            count *= 0 if self.peek() == "]" else self.integer()
            self.expect("]")
        initial = b""
        if self.accept("="):
            value = self.operand()
            values = value.items if isinstance(value, Group) else (value,)
            initial = b"".join(encode(each, type_).tobytes() for each in values)
        itemsize = TYPES[type_].itemsize
        size = count * itemsize or len(initial)
        return Variable(name, space, size, alignment or itemsize, initial)

    def function(self) -> Function | None:
        """A definition, or None for a mere declaration."""
        is_entry = self.expect(".entry", ".func") == ".entry"
        results = self.items(self.variable, ")") if self.accept("(") else ()
        name = self.next()
        parameters = self.items(self.variable, ")") if self.accept("(") else ()
        directives = {}
        while directive := self.accept(*_DIRECTIVES):
            values = []
            while self.peek().isdigit():
                values.append(self.integer())
                self.accept(",")
            directives[directive[1:]] = tuple(values)
        if self.expect("{", ";") == ";":
            return None
        scope = self.scope()
        variables, body = tuple(scope.variables), tuple(scope.body)
        return Function(
            name, is_entry, results, parameters, directives, scope.registers, variables, body
        )

    def scope(self) -> _Scope:
        scope = _Scope()
        while not self.accept("}"):
            if self.accept("{"):
                scope.absorb(self.scope(), f"#{self.position}")
            elif self.accept(".reg"):
                type_ = self.type()
                for family in self.items(self.registers, ";"):
                    scope.registers |= dict.fromkeys(family, type_)
            elif self.accept(".pragma"):
                self.items(self.next, ";")
            elif self.peek() in _SPACES:
                scope.variables.append(self.variable())
                self.expect(";")
            else:
                scope.body.append(self.statement())
        return scope

    def registers(self) -> list[str]:
        name = self.next()
        if not self.accept("<"):
            return [name]
        count = self.integer()
        self.expect(">")
        return [f"{name}{number}" for number in range(count)]

    def statement(self) -> Statement:
        guard = self.name() if self.accept("@") else None
        word = self.next()
        line = self.line
        if self.accept(":"):
            return Label(word)
        if word.startswith("."):
            raise PtxError(f"unknown directive {word}")
        opcode, *modifiers = word.split(".")
        operands = self.items(self.operand, ";")
        text = " ".join(" ".join(self.lines[line - 1 : self.line]).split())
        return Instruction(opcode, tuple(modifiers), operands, guard, line, text)

    def name(self) -> Name:
        negated = bool(self.accept("!"))
        return Name(self.next(), negated)

    def operand(self) -> Operand:
        if opener := self.accept("{", "("):
            return Group(self.items(self.operand, "}" if opener == "{" else ")"))
        if self.accept("["):
            base = self.name()
            offset = self.integer() if self.accept("+") or self.peek() == "-" else 0
            self.expect("]")
            return Address(base, offset)
        if self.peek() == "-" or self.peek()[:1].isdigit():
            return self.literal()
        first = self.name()
        return Group((first, self.name())) if self.accept("|") else first

    def literal(self) -> Operand:
        if self.peek()[:2].lower() in ("0f", "0d"):
            digits = self.next()[2:]
            if len(digits) not in (8, 16):
                raise PtxError("a float literal has 8 or 16 hexadecimal digits")
            return FloatBits(int(digits, 16), 4 * len(digits))
        sign = -1 if self.accept("-") else 1
        return Number(sign * (float(self.next()) if "." in self.peek() else self.integer()))
