"""Rewrites that change no result."""

from collections.abc import Callable

import numpy as np

from opgen.core.dtypes import DType
from opgen.core.terms import resolve
from opgen.ir.nodes import Apply, Const, Node, apply
from opgen.passes.graph import Graph


def fold_literals(node: Node) -> Node | None:
    """Generated code must not leave these to Python, whose `1 / 0` and `2 ** 64` are not ours."""
    if not isinstance(node, Apply):
        return None
    literals = [each for each in node.arguments if isinstance(each, Const)]
    if len(literals) < len(node.arguments):
        return None
    types = [resolve(each.type, {}, DType.f64) for each in literals]
    values = [np.asarray(each.value) for each in literals]
    return Const(node.primitive.evaluate(values, types, DType.f64).item())


def drop_detach(node: Node) -> Node | None:
    """It concerns gradients alone."""
    return (
        node.arguments[0] if isinstance(node, Apply) and node.primitive.name == "detach" else None
    )


def square_by_product(node: Node) -> Node | None:
    """One multiplication is the correctly rounded square."""
    if isinstance(node, Apply) and node.primitive.name == "power" and node.arguments[1] is Const(2):
        return apply("multiply", node.arguments[0], node.arguments[0])
    return None


RULES: tuple[Callable[[Node], Node | None], ...] = (fold_literals, drop_detach, square_by_product)


def simplified(_: Node, node: Node) -> Node:
    return next(filter(None, (rule(node) for rule in RULES)), node)


def simplify(graph: Graph) -> Graph:
    return graph.rewritten(simplified)
