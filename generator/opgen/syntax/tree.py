"""The syntax tree: what a spec says, with the place where it says it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, dataclass_transform

from opgen.syntax.source import Span


@dataclass_transform(eq_default=False, frozen_default=True)
class _Frozen(type):
    def __init__(cls, *args: Any) -> None:
        super().__init__(*args)
        dataclass(frozen=True, eq=False)(cls)  # type: ignore[arg-type]


class Syntax(metaclass=_Frozen):
    span: Span

    def walk(self) -> Iterator[Syntax]:
        """This and all below it, in source order."""
        stack: list[object] = [self]
        while stack:
            item = stack.pop()
            if isinstance(item, Syntax):
                yield item
                stack += reversed(vars(item).values())
            elif isinstance(item, tuple):
                stack += reversed(item)


class Name(Syntax):
    text: str
    """Normalised as Python normalises an identifier."""


class Number(Syntax):
    value: int | float | complex


class String(Syntax):
    value: str


class Batch(Syntax):
    """`...`."""


class Gradient(Syntax):
    """`tensor.grad`."""

    tensor: Name


class Broken(Syntax):
    """A statement with a syntax error, which is reported already."""

    names: tuple[Name, ...]
    """Those to which it may have been meant to give a value."""


class Unary(Syntax):
    operator: str
    operand: Expression


class Binary(Syntax):
    operator: str
    left: Expression
    right: Expression


class Comparison(Syntax):
    """`a < b <= c`, with one operand more than it has operators."""

    operators: tuple[str, ...]
    operands: tuple[Expression, ...]


class Keyword(Syntax):
    name: Name
    value: Expression


class Otherwise(Syntax):
    """`else value`."""

    value: Expression


class Arguments(Syntax):
    positional: tuple[Expression, ...]
    keywords: tuple[Keyword, ...]
    otherwise: Otherwise | None


class Call(Syntax):
    callee: Name
    arguments: Arguments


class Subscript(Syntax):
    value: Expression
    arguments: Arguments


class Tuple(Syntax):
    items: tuple[Expression, ...]


class List(Syntax):
    items: tuple[Expression, ...]


Atom = Name | Number | String | Batch | Gradient | Tuple | List
Expression = Atom | Unary | Binary | Comparison | Call | Subscript


class Let(Syntax):
    names: tuple[Name, ...]
    value: Expression


class Assign(Syntax):
    output: Name
    value: Expression


class AssignGradient(Syntax):
    target: Gradient
    value: Expression


class Dim(Syntax):
    name: Name
    size: Expression


class Require(Syntax):
    condition: Expression
    message: String | None


class Reference(Syntax):
    code: String


class Example(Syntax):
    arguments: Arguments
    results: Arguments


Statement = Let | Assign | AssignGradient | Dim | Require | Reference | Example | Broken


class TypeVariable(Syntax):
    name: Name
    choices: tuple[Name, ...]


class Extent(Syntax):
    """An entry of a shape."""

    dim: Name | Batch | Number
    marked: bool = False
    """Whether a name has `?` after it, or `...` has `!`."""
    size: Expression | None = None


class Annotation(Syntax):
    """`T[..., N]`, `int[2]`, `axis`: only the checker tells them apart."""

    dtype: Name | Call
    shape: tuple[Extent, ...] | None


class Choices(Syntax):
    options: tuple[String, ...]


class Parameter(Syntax):
    name: Name
    annotation: Annotation | Choices
    default: Expression | None


class OpDefinition(Syntax):
    name: Name
    variables: tuple[TypeVariable, ...]
    parameters: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    doc: String | None
    body: tuple[Statement, ...]


class FnDefinition(Syntax):
    name: Name
    parameters: tuple[Name, ...]
    body: Expression


class BrokenDefinition(Syntax):
    """An op or fn of which a syntax error has left only the name."""

    name: Name


Definition = OpDefinition | FnDefinition | BrokenDefinition
