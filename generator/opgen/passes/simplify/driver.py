"""Applies rules until none fires, and keeps what no rule may change.

A rule answers only for the numbers. A value's type, its precision, its IndexErrors and the
identity of a `max` over it are looked after here, once for all rules.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from weakref import WeakSet

from opgen.core.dtypes import DType, Kind
from opgen.core.terms import Promoted, Term
from opgen.ir.nodes import Apply, Cast, Fold, Node, Read, Reduce, Scatter
from opgen.ir.walk import postorder
from opgen.passes.simplify.dtypes import same_dtype, same_limits
from opgen.passes.simplify.facts import Facts
from opgen.passes.simplify.rules import Rule, is_whole

NodeRule = Rule[Callable[[Node, Facts], Node | None]]


class Simplifier:
    def __init__(self, rules: Sequence[NodeRule], facts: Facts) -> None:
        self._rules, self._facts = rules, facts
        self._final: WeakSet[Node] = WeakSet()

    def simplified(self, old: Node, new: Node) -> Node:
        """The simplest form of `old`, given `new`, which is `old` with its children in theirs."""
        node = _over_new_children(old, new)
        while node not in self._final:
            replacement = self.step(node)
            if replacement is None:
                self._final.add(node)
            else:
                node = self._with_final_children(replacement)
        return node

    def step(self, node: Node) -> Node | None:
        """What the first rule that fires makes of the node."""
        for rule in self._rules:
            found = rule.rewrite(node, self._facts)
            if found is None or (rule.discards and self._facts.may_raise(node)):
                continue
            found = _standing_for(node, found)
            if found is not None and found is not node:
                return found
        return None

    def _with_final_children(self, root: Node) -> Node:
        """Simplifies the few nodes that a rule has built below its result."""
        done: dict[Node, Node] = {}

        def rebuilt(node: Node) -> Node:
            return node.with_children([done.get(child, child) for child in node.children])

        for node in postorder(root.children, lambda n: () if n in self._final else n.children):
            done[node] = self.simplified(node, rebuilt(node))
        return _over_new_children(root, rebuilt(root))


def _over_new_children(old: Node, new: Node) -> Node:
    """`new`, mended where it depends on more than the values of its children."""
    if new.uniform and not old.uniform and not _is_exact(old):
        return old
    if isinstance(new, Reduce | Scatter) and new.fold in (Fold.MAX, Fold.MIN):
        storage = old.children[0].storage
        if not same_limits(storage, new.value.storage):
            return replace(new, value=Cast(new.value, storage, rounds=False))
    return _with_valid_proof(old, new)


def _standing_for(old: Node, new: Node) -> Node | None:
    """`new` in the type of `old`. None if a real would move between the kernel and the host."""
    if new.uniform != old.uniform and not is_whole(old):
        return None
    if new not in old.children:
        new = _with_valid_proof(old, new)
    if not same_dtype(new.type, old.type):
        new = Cast(new, _plainest(old.type), rounds=False)
    return new if same_dtype(new.type, old.type) else None


def _with_valid_proof(old: Node, new: Node) -> Node:
    """A proof of bounds may count on a dimension of the read not being empty."""
    if isinstance(old, Read) and isinstance(new, Read) and new.inside and new.dims != old.dims:
        return replace(new, inside=False)
    return new


def _is_exact(node: Node) -> bool:
    """Whether the host, which works in f64, computes it as a kernel would."""
    in_reals = isinstance(node, Apply) and node.primitive.floor.kind >= Kind.REAL
    return not in_reals and all(map(is_whole, (node, *node.children)))


def _plainest(term: Promoted) -> Term:
    first, *others = term.members
    return first if isinstance(first, DType) and not others else term
