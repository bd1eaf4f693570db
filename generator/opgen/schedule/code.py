"""The loop IR: structured statements over locals, with no notion of a target or of text.

An access is a `Subscript` by loop positions, which carry their bounds, so no access lacks its mask.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from opgen.core.terms import Term


@dataclass(eq=False)
class Local:
    """Assigned once. It gets a name like `hint`, unless it is `optional` and has one use."""

    hint: str
    optional: bool = False


@dataclass(frozen=True)
class Name:
    """Of something that is in scope throughout."""

    text: str


@dataclass(frozen=True)
class Literal:
    value: bool | int | float | complex | str


@dataclass(frozen=True)
class TermOf:
    """A dtype as the host's code declares it."""

    term: Term


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Operation:
    symbol: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Subscript:
    view: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class IfStored:
    """The first argument, a load of `view`, if tiling chose to store that; otherwise the second."""

    view: str
    arguments: tuple[Expression, ...]


Compound = Call | Operation | Subscript | IfStored
Expression = Local | Name | Literal | TermOf | Compound


@dataclass(frozen=True)
class Assign:
    target: Local | Subscript
    value: Expression


@dataclass(frozen=True)
class Do:
    value: Expression


@dataclass(frozen=True)
class For:
    target: Local
    value: Expression
    body: list[Statement] = field(default_factory=list)


Statement = Assign | Do | For


def subexpressions(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Compound):
        for argument in expression.arguments:
            yield from subexpressions(argument)


def expressions(body: Sequence[Statement]) -> Iterator[Expression]:
    """All that the statements evaluate."""
    for statement in body:
        yield from subexpressions(statement.value)
        if isinstance(statement, For):
            yield from expressions(statement.body)
        elif isinstance(statement, Assign) and isinstance(statement.target, Subscript):
            yield from subexpressions(statement.target)


def substitute(expression: Expression, rule: Callable[[Expression], Expression]) -> Expression:
    """Applies the rule from the leaves up."""
    if isinstance(expression, Compound):
        arguments = tuple(substitute(argument, rule) for argument in expression.arguments)
        expression = replace(expression, arguments=arguments)
    return rule(expression)


def without_views(body: Sequence[Statement], views: set[str]) -> list[Statement]:
    """The same results, computing again what would have been stored in these views."""

    def recompute(expression: Expression) -> Expression:
        if isinstance(expression, IfStored) and expression.view in views:
            return expression.arguments[1]
        return expression

    result: list[Statement] = []
    for statement in body:
        if isinstance(statement, For):
            result.append(replace(statement, body=without_views(statement.body, views)))
        elif not (isinstance(statement, Assign) and getattr(statement.target, "view", "") in views):
            result.append(replace(statement, value=substitute(statement.value, recompute)))
    return result
