"""What every call of an op satisfies, and the questions that are asked under it."""

from collections import defaultdict
from collections.abc import Sequence

from opgen.check.bounds.points import Formulas, Leaf, leaves
from opgen.check.bounds.smt import Script
from opgen.check.bounds.solver import Solver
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
        self.solver = Solver()
        self._about = _by_variable(self.all)

    def exclude(self, goal: Node, wraps: bool, given: Sequence[Node] = ()) -> bool:
        """Whether `goal` is proved never to hold."""
        script = Script([*self.bearing_on([goal], given), goal], self.switches, wraps)
        return self.solver.ask(script.text).impossible

    def bearing_on(self, goals: Sequence[Node], given: Sequence[Node] = ()) -> list[Node]:
        """Those linked to the goals by shared variables. The rest only distract the solver."""
        extra = _conjuncts(given)
        about, reached = _by_variable(extra), set[Node]()
        pending = list(dict.fromkeys(map(_variable, leaves(*goals))))
        seen = set(pending)
        for variable in pending:
            for fact in {*self._about[variable], *about[variable]} - reached:
                reached.add(fact)
                linked = set(map(_variable, leaves(fact))) - seen
                seen |= linked
                pending += linked
        return [fact for fact in dict.fromkeys([*self.all, *extra]) if fact in reached]


def _by_variable(facts: Sequence[Node]) -> dict[object, list[Node]]:
    about = defaultdict(list)
    for fact in facts:
        for leaf in leaves(fact):
            about[_variable(leaf)].append(fact)
    return about


def _variable(leaf: Leaf) -> object:
    return leaf.name if isinstance(leaf, Chosen) else leaf


def _conjuncts(formulas: Sequence[Node]) -> list[Node]:
    def parts(node: Node) -> tuple[Node, ...]:
        is_and = isinstance(node, Apply) and node.primitive.name == "bitwise_and"
        return node.children if is_and else ()

    return [node for node in postorder(formulas, parts) if not parts(node)]
