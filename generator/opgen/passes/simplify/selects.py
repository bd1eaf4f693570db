"""Selects."""

from opgen.ir.nodes import Const, Node, apply
from opgen.passes.simplify.facts import Facts
from opgen.passes.simplify.rules import parts, rule


@rule(before="where(1 < 2, x, y)", after="x")
def select_known_branch(node: Node, _: Facts) -> Node | None:
    """The branch that is never chosen raises nothing, so all of it can go."""
    match parts(node):
        case "where", Const(value=condition), Node() as chosen, Node() as other:
            return chosen if condition else other
    return None


@rule(before="where(p, x, x)", after="x", discards=True)
def select_same_branch(node: Node, _: Facts) -> Node | None:
    """With equal branches the condition decides nothing."""
    match parts(node):
        case "where", _condition, chosen, other if chosen is other:
            return node.children[1]
    return None


@rule(before="where(not p, x, y)", after="where(p, y, x)")
def swap_negated_branches(node: Node, _: Facts) -> Node | None:
    """Swapping the branches is free, and negating is not."""
    match parts(node):
        case "where", condition, chosen, other if parts(condition)[:1] == ("invert",):
            return apply("where", condition.children[0], other, chosen)
    return None


@rule(before="where(p, where(p, x, 1.5), y)", after="where(p, x, y)")
def select_once(node: Node, _: Facts) -> Node | None:
    """Inside a branch its condition is known."""
    if parts(node)[:1] != ("where",):
        return None
    children = list(node.children)
    for side in (1, 2):
        branch = children[side]
        if parts(branch)[:2] == ("where", children[0]):
            taken = branch.children[side]
            # The inner select also converts, and may round a weak real or a long integer.
            if taken.type == branch.type and taken.uniform == branch.uniform:
                children[side] = taken
    return node.with_children(children)


@rule(before="where(p, true, false)", after="p")
def select_condition(node: Node, _: Facts) -> Node | None:
    """Choosing between true and false gives the condition."""
    match parts(node):
        case "where", Node() as condition, Const(value=True), Const(value=False):
            return condition
    return None
