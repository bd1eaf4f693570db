"""What the host computes for a call: the op's steps, and the numbers that its kernels need."""

from collections.abc import Iterable, Mapping, Sequence
from typing import assert_never

from opgen.core.dtypes import DType
from opgen.ir.nodes import Apply, Attribute, Cast, Chosen, Const, Node, Size
from opgen.ir.op import Default, Define, Require, Step
from opgen.ir.walk import postorder, rewrite
from opgen.passes.reads import Load, operands
from opgen.passes.simplify import simplified
from opgen.schedule.code import (
    Assign,
    Call,
    Do,
    Expression,
    Literal,
    Local,
    Operation,
    Statement,
    TermOf,
)
from opgen.schedule.names import suggest

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def sent_values(roots: Iterable[Node]) -> list[Node]:
    """The largest uniform values under the roots, but for the literals that a kernel can spell."""

    def below(node: Node) -> tuple[Node, ...]:
        if isinstance(node, Load):
            return (node.source, *operands(node))
        return () if node.uniform else node.children

    nodes = postorder(roots, below)
    return [
        node
        for node in nodes
        if node.uniform and (not isinstance(node, Const) or isinstance(node.value, complex))
    ]


def coefficients(roots: Iterable[Node]) -> list[Node]:
    """The integers that tiling needs for shifted loads, but for literals."""
    loads = (node for node in postorder(roots) if isinstance(node, Load))
    found = (each for load in loads for each in load.integers if not isinstance(each, Const))
    return list(dict.fromkeys(found))


def applied(node: Apply, arguments: Sequence[Expression]) -> Expression:
    # Python's `**` binds more tightly than a minus on its left, which misleads readers.
    if node.primitive.symbol in (None, "**"):
        return Call(node.primitive.name, tuple(arguments))
    symbol = str(node.primitive.symbol)
    if symbol in _MIRRORED and isinstance(arguments[0], Literal):  # As `0 < a <= 1` leaves it.
        return Operation(_MIRRORED[symbol], (arguments[1], arguments[0]))
    return Operation(symbol, tuple(arguments))


def derivation(
    steps: Sequence[Step],
    sent: Mapping[Node, str],
    located: Mapping[Node, str],
    names: Mapping[Node, str],
) -> list[Statement]:
    """The body of the op's `derive` function."""
    body: list[Statement] = []
    values: dict[Node, Expression] = {}

    def value(node: Node) -> Expression:
        root = rewrite([node], simplified)[node]
        for each in postorder([root], lambda parent: () if parent in values else parent.children):
            if isinstance(each, Const):
                values[each] = Literal(each.value)
            elif each not in values:
                local = values[each] = Local(suggest(each, names), optional=True)
                body.append(Assign(local, _evaluated(each, [values[c] for c in each.children])))
        return values[root]

    def do(method: str, *arguments: Expression) -> None:
        body.append(Do(Call(f"call.{method}", arguments)))

    for step in steps:
        match step:
            case Default():
                do("default", Literal(step.parameter), *map(value, step.values))
            case Define():
                do("define", Literal(step.dim), value(step.size))
            case Require():
                do("require", value(step.condition), Literal(step.message))
            case _:
                assert_never(step)
    for node, name in sent.items():
        do("specialize" if _is_switch(node) else "send", Literal(name), value(node))
    for node, name in located.items():
        do("locate", Literal(name), value(node))
    return body


def _is_switch(node: Node) -> bool:
    """Whether it is a condition that follows from switches and `specialize` alone."""

    def fixed(each: Node) -> bool:
        asked = isinstance(each, Apply) and each.primitive.name == "specialize"
        return asked or isinstance(each, Chosen | Const)

    nodes = postorder([node], lambda each: () if fixed(each) else each.children)
    return node.type.members == (DType.bool,) and all(fixed(n) or n.children for n in nodes)


def _evaluated(node: Node, arguments: list[Expression]) -> Expression:
    match node:
        case Size():
            return Call("call.size", (Literal(node.dim),))
        case Attribute():
            element = () if node.element is None else (Literal(node.element),)
            return Call("call.attribute", (Literal(node.name), *element))
        case Chosen():
            return Call("call.chosen", (Literal(node.name), Literal(node.choice)))
        case Cast():
            return Call("call.cast", (*arguments, TermOf(node.dtype), Literal(node.rounds)))
    assert isinstance(node, Apply)
    return applied(node, arguments)
