"""What every call of an op satisfies, and the questions that are asked under it."""

from collections.abc import Sequence

from opgen.check.bounds.points import Formulas, Leaf, leaves
from opgen.check.bounds.smt import Script
from opgen.check.bounds.solver import solve
from opgen.core.signature import Switch
from opgen.ir.nodes import Apply, Chosen, Node, Size, apply
from opgen.ir.op import Default, Define, Op
from opgen.ir.walk import postorder


def conditions(op: Op) -> list[Node]:
    """Its `require`s and `dim`s. A default says nothing, since a caller may pass any value."""
    return [
        apply("equal", Size(step.dim), step.size) if isinstance(step, Define) else step.condition
        for step in op.steps
        if not isinstance(step, Default)
    ]


class Facts:
    def __init__(self, op: Op, formulas: Formulas) -> None:
        self.switches = {p.name: p for p in op.signature.parameters if isinstance(p, Switch)}
        self.all = _conjuncts([formulas.at(condition, {}) for condition in conditions(op)])

    def exclude(self, goal: Node, wraps: bool, given: Sequence[Node] = ()) -> bool:
        """Whether `goal` is proved never to hold."""
        script = Script([*self.bearing_on([goal], given), goal], self.switches, wraps)
        return solve(script.text).impossible

    def bearing_on(self, goals: Sequence[Node], given: Sequence[Node] = ()) -> list[Node]:
        """Those linked to the goals by shared variables. The rest only distract the solver."""
        facts = {fact: set(map(_variable, leaves(fact))) for fact in self.all + _conjuncts(given)}
        reached, before = set(map(_variable, leaves(*goals))), 0
        while len(reached) > before:
            before = len(reached)
            reached = reached.union(*(each for each in facts.values() if each & reached))
        return [fact for fact, variables in facts.items() if variables & reached]


def _variable(leaf: Leaf) -> object:
    return leaf.name if isinstance(leaf, Chosen) else leaf


def _conjuncts(formulas: Sequence[Node]) -> list[Node]:
    def parts(node: Node) -> tuple[Node, ...]:
        is_and = isinstance(node, Apply) and node.primitive.name == "bitwise_and"
        return node.children if is_and else ()

    return [node for node in postorder(formulas, parts) if not parts(node)]
