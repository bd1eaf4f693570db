"""What a rule is, and the words in which rules match nodes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, TypeVar

from opgen.core.dtypes import Kind
from opgen.core.terms import kinds
from opgen.ir.nodes import Apply, Const, Node

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule(Generic[Function]):
    """`rewrite` gives a replacement or None. `before` and `after` are its test and its manual."""

    rewrite: Function
    before: str
    after: str
    discards: bool
    """It leaves out an operand that was evaluated, and with it any IndexError of that operand."""

    @property
    def name(self) -> str:
        return self.rewrite.__name__

    @property
    def reason(self) -> str:
        return " ".join((inspect.getdoc(self.rewrite) or "").split())


def rule(
    *, before: str, after: str, discards: bool = False
) -> Callable[[Function], Rule[Function]]:
    return lambda rewrite: Rule(rewrite, before, after, discards)


def rules_in(*modules: ModuleType) -> tuple[Rule[Any], ...]:
    """In the order in which they are written, which is the order in which they are tried."""
    return tuple(each for m in modules for each in vars(m).values() if isinstance(each, Rule))


def parts(node: Node) -> tuple[Any, ...]:
    """A primitive's name and then its operands, to `match` on; nothing for any other node."""
    return (node.primitive.name, *node.arguments) if isinstance(node, Apply) else ()


def either_order(node: Node, *names: str) -> list[tuple[Node, Node]]:
    """The two operands both ways round, if the node applies one of these commutative primitives."""
    match parts(node):
        case name, a, b if name in names:
            return [(a, b), (b, a)]
    return []


def is_whole(node: Node) -> bool:
    """Whether it is a bool or an integer in every call."""
    return max(kinds(node.type)) <= Kind.INT


def is_bool(node: Node) -> bool:
    return kinds(node.type) == {Kind.BOOL}


def may_be_complex(node: Node) -> bool:
    return Kind.COMPLEX in kinds(node.type)


def integer(node: Node) -> int | None:
    """The value of an integer literal."""
    return node.value if isinstance(node, Const) and type(node.value) is int else None
