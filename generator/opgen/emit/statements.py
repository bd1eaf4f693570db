"""Prints the loop IR. A value with one use is written in place, if the line stays short."""

from collections import Counter
from collections.abc import Sequence
from typing import assert_never

from opgen.emit.data import Speller
from opgen.emit.layout import INDENT, LINE_LENGTH, call, lines
from opgen.schedule.code import (
    Assign,
    Call,
    Do,
    Expression,
    For,
    IfStored,
    Literal,
    Local,
    Name,
    Operation,
    Statement,
    Subscript,
    TermOf,
    expressions,
    subexpressions,
    substitute,
)
from opgen.schedule.names import Namer

_COMPARISON, _UNARY, _ATOM = 1, 8, 9
_LEVELS = ("== != < <= > >=", "|", "^", "&", "<< >>", "+ -", "* / // %")
_PRECEDENCE = {
    symbol: n for n, level in enumerate(_LEVELS, _COMPARISON) for symbol in level.split()
}


class Printer:
    """`library` is the module that the functions which the statements call come from."""

    def __init__(self, speller: Speller, library: str, namer: Namer) -> None:
        self._speller, self._library, self._namer = speller, library, namer
        self._names: dict[Local, str] = {}
        self._uses: Counter[Expression] = Counter()

    def function_body(self, body: Sequence[Statement]) -> str:
        self._uses.update(each for each in expressions(body) if isinstance(each, Local))
        return "\n".join(self._block(body, 1))

    def _block(self, body: Sequence[Statement], depth: int) -> list[str]:
        printed = []
        for statement in self._inlined(body, depth):
            value = self._text(statement.value)
            match statement:
                case For():
                    taken = set(self._namer.taken)
                    printed.append(
                        f"{INDENT * depth}for {self._declare(statement.target)} in {value}:"
                    )
                    printed += self._block(statement.body, depth + 1)
                    self._namer.taken = taken
                case Assign(target=Local() as local):
                    printed.append(_assignment(self._declare(local), value, depth))
                case Assign():
                    printed.append(_assignment(self._text(statement.target), value, depth))
                case Do(value=Call() as done):
                    printed.append(
                        lines(
                            call(self._function(done.function), map(self._text, done.arguments)),
                            depth,
                        )
                    )
        return printed

    def _declare(self, local: Local) -> str:
        self._names[local] = self._namer.claim(local.hint)
        return self._names[local]

    def _inlined(self, body: Sequence[Statement], depth: int) -> list[Statement]:
        waiting: dict[Expression, Assign] = {}
        result: list[Statement] = []
        for statement in body:
            used = [] if isinstance(statement, For) else list(subexpressions(statement.value))
            # The shortest go in first, so that what gets a line of its own is worth one.
            for inner in sorted((waiting[e] for e in used if e in waiting), key=self._width):
                merged = _with(statement, inner)
                if len(INDENT * depth) + self._width(merged) <= LINE_LENGTH:
                    statement = merged
                    result.remove(inner)
            result.append(statement)
            if isinstance(statement, Assign) and self._may_inline(statement.target):
                waiting[statement.target] = statement
        return result

    def _may_inline(self, target: Local | Subscript) -> bool:
        return isinstance(target, Local) and target.optional and self._uses[target] == 1

    def _width(self, statement: Statement) -> int:
        target = (
            len(self._text(statement.target)) + len(" = ") if isinstance(statement, Assign) else 0
        )
        return target + len(self._text(statement.value))

    def _text(self, expression: Expression, context: int = 0) -> str:
        """In brackets, if it binds less tightly than `context`."""
        text, precedence = self._spelled(expression)
        return f"({text})" if precedence < context else text

    def _spelled(self, expression: Expression) -> tuple[str, int]:
        match expression:
            case Local():
                # One that has no name yet is being measured, and may get a number.
                return self._names.get(expression, f"{expression.hint}_2"), _ATOM
            case Name():
                return expression.text, _ATOM
            case Literal():
                text = str(self._speller.spell(expression.value))
                return text, _UNARY if text.startswith("-") else _ATOM
            case TermOf():
                return str(self._speller.spell(expression.term)), _ATOM
            case Call():
                return (
                    f"{self._function(expression.function)}({self._list(expression.arguments)})",
                    _ATOM,
                )
            case Subscript():
                return f"{expression.view}[{self._list(expression.arguments)}]", _ATOM
            case IfStored():
                stored, computed = (self._text(each, _COMPARISON) for each in expression.arguments)
                return f"{stored} if {self._function('has')}({expression.view}) else {computed}", 0
            case Operation(symbol, (operand,)):
                return symbol + self._text(operand, _ATOM), _UNARY
            case Operation(symbol, (left, right)):
                level = _PRECEDENCE[symbol]
                # Comparisons would chain.
                first = self._text(left, level + (level == _COMPARISON))
                return f"{first} {symbol} {self._text(right, level + 1)}", level
            case Operation():
                raise ValueError(f"{expression.symbol} takes one or two operands")
            case _:
                assert_never(expression)

    def _list(self, arguments: Sequence[Expression]) -> str:
        return ", ".join(map(self._text, arguments))

    def _function(self, name: str) -> str:
        return name if "." in name else self._speller.use(self._library, name)


def _assignment(target: str, value: str, depth: int) -> str:
    """A formatter would break a long one in a way that depends on the expression."""
    text = f"{target} = {value}"
    return lines(text + "  # fmt: skip" * (len(INDENT * depth + text) > LINE_LENGTH), depth)


def _with(statement: Statement, inner: Assign) -> Statement:
    value = substitute(statement.value, lambda each: inner.value if each is inner.target else each)
    return Assign(statement.target, value) if isinstance(statement, Assign) else Do(value)
