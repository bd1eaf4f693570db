"""What an expression can stand for, besides a node of the graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import assert_never

from opgen.ir.nodes import Node, Size
from opgen.syntax import Span
from opgen.syntax.diagnostics import fault


@dataclass(frozen=True)
class Dimension:
    """Where a number is wanted, it is its size."""

    name: str


@dataclass(frozen=True)
class Text:
    """A string or a switch between strings: for each that it can be, whether it is."""

    cases: Mapping[str, Node]


@dataclass(frozen=True)
class Several:
    """A tuple, or the outputs of an op that has more than one."""

    items: tuple[Node, ...]


@dataclass(frozen=True)
class Unusable:
    """A name with no value. With no reason, its definition has a fault that is reported already."""

    reason: str | None = None
    hint: str | None = None


Value = Node | Dimension | Text | Several


def as_node(value: Value, span: Span) -> Node:
    match value:
        case Node():
            return value
        case Dimension():
            return Size(value.name)
        case Text():
            hint = 'a switch is compared with one of its choices: mode == "a"'
            raise fault(span, "expected a number, but this is a string", hint)
        case Several():
            hint = "take one as `t[0]`, or name each: let a, b = ..."
            raise fault(span, f"expected one value, but this is {len(value.items)}", hint)
        case _:
            assert_never(value)


def check_uniform(node: Node, span: Span, user: str) -> Node:
    if not node.uniform:
        hint = "it is computed before any tensor is read, with no index, read or reduction"
        raise fault(span, f"{user} can depend only on sizes and attributes", hint)
    return node


def quoted(choice: object) -> str:
    return f'"{choice}"'
