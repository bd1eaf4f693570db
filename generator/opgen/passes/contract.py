"""Fuses each product that has no other use into the addition that uses it.

This is the only source of fused multiply-adds: neither target's compiler may make its own.
"""

from dataclasses import replace

from opgen.core.dtypes import Kind
from opgen.core.primitives import PRIMITIVES
from opgen.core.terms import kinds
from opgen.ir.nodes import Apply, Const, Fold, Node, Reduce, apply
from opgen.ir.walk import users
from opgen.passes.graph import Graph

FUSED_PRODUCT = replace(PRIMITIVES["multiply"])
"""A multiplication that the sum directly over it takes as two factors."""


def contract(graph: Graph) -> Graph:
    used_by, roots = users(graph.roots), set(graph.roots)

    def factors(old: Node, new: Node) -> tuple[Node, ...]:
        """Of a product that may be fused; otherwise none."""
        product = isinstance(new, Apply) and new.primitive.name == "multiply" and not new.uniform
        alone = len(used_by[old]) == 1 and old not in roots
        return new.children if product and alone and Kind.REAL in kinds(new.type) else ()

    def rule(old: Node, new: Node) -> Node:
        if isinstance(new, Reduce) and new.fold is Fold.SUM:
            if pair := factors(old.children[0], new.value):
                return new.with_children([Apply(FUSED_PRODUCT, pair)])
        elif isinstance(new, Apply) and new.primitive.name in ("add", "subtract"):
            left, right = new.arguments
            sign = _negated if new.primitive.name == "subtract" else lambda node: node
            if (pair := factors(old.children[0], left)) and (addend := sign(right)):
                return apply("fma", *pair, addend)
            if (pair := factors(old.children[1], right)) and (factor := sign(pair[0])):
                return apply("fma", factor, pair[1], left)
        return new

    return graph.rewritten(rule)


def folded(stage: Node) -> tuple[Node, ...]:
    """The values that a stage's loop computes at each step."""
    value = stage.children[0]
    return value.children if is_fused_product(value) else stage.children


def is_fused_product(node: Node) -> bool:
    return isinstance(node, Apply) and node.primitive is FUSED_PRODUCT


def _negated(node: Node) -> Node | None:
    """None for what may be an integer, whose zero has no sign to flip."""
    if min(kinds(node.type)) < Kind.REAL:
        return None
    return Const(-node.value) if isinstance(node, Const) else apply("negative", node)
