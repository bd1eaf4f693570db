"""Removes from a kernel's statements what lowering leaves behind and nothing needs."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from opgen.passes.simplify.rules import rule, rules_in
from opgen.schedule.code import (
    Assign,
    Expression,
    For,
    Local,
    Statement,
    Subscript,
    expressions,
    substitute,
)

Body = list[Statement]


@rule(before="a = x[i]\nb = exp(a)\ny[i] = a", after="a = x[i]\ny[i] = a")
def drop_dead_locals(body: Body) -> Body:
    """Computing a local has no effect but its value."""
    used = {each for each in expressions(body) if isinstance(each, Local)}

    def is_needed(statement: Statement) -> bool:
        local = statement.target if isinstance(statement, Assign) else None
        return not isinstance(local, Local) or local in used

    return _kept(body, is_needed)


@rule(before="a = x[i]\nb = a\ny[i] = b * b", after="a = x[i]\ny[i] = a * a")
def drop_copies(body: Body) -> Body:
    """A local is assigned once, so a copy of one is a second name for it."""
    for statement in _statements(body):
        match statement:
            # A copy that must have its own line keeps a load from being moved past a store.
            case Assign(Local() as copy, Local() as first) if copy.optional or not first.optional:
                return _renamed(body, copy, first)
    return body


@rule(before="for n in sweep(along_N, i, 0):\n    pass\ny[i] = 0", after="y[i] = 0")
def drop_empty_loops(body: Body) -> Body:
    """A loop does nothing but its body. One around it may then be empty in turn."""
    return _kept(body, lambda statement: not isinstance(statement, For) or bool(statement.body))


RULES = rules_in(sys.modules[__name__])


def tidy(body: Body) -> Body:
    """Applies the rules until none fires. Each that fires removes a statement."""
    count = None
    while count != (count := sum(1 for _ in _statements(body))):
        for each in RULES:
            body = each.rewrite(body)
    return body


def _statements(body: Sequence[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, For):
            yield from _statements(statement.body)


def _kept(body: Body, keeps: Callable[[Statement], bool]) -> Body:
    return [
        replace(each, body=_kept(each.body, keeps)) if isinstance(each, For) else each
        for each in body
        if keeps(each)
    ]


def _renamed(body: Body, copy: Local, first: Local) -> Body:
    """Without the assignment to `copy`, and with `first` in its place."""

    def renamed(expression: Expression) -> Expression:
        return substitute(expression, lambda each: first if each is copy else each)

    result: Body = []
    for statement in body:
        match statement:
            case Assign(target=target) if target is copy:
                continue
            case Assign(target=Subscript() as target):
                at = tuple(map(renamed, target.arguments))
                statement = replace(statement, target=replace(target, arguments=at))
            case For():
                statement = replace(statement, body=_renamed(statement.body, copy, first))
        result.append(replace(statement, value=renamed(statement.value)))
    return result
