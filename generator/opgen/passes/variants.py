"""Takes an op with reductions apart, into one for each answer of its `specialize`s.

A kernel would leave out the arithmetic of the other answers by itself. Scheduled apart, it is also
spared their registers and temporaries, and its products fuse into its sums.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from opgen.core.dtypes import Kind
from opgen.core.terms import kinds
from opgen.ir.nodes import Const, Node, Reduce
from opgen.ir.op import Op
from opgen.ir.walk import postorder, rewrite
from opgen.passes import graph_of
from opgen.passes.simplify import simplified, simplify
from opgen.passes.simplify.facts import Facts
from opgen.passes.simplify.rules import either_order, is_bool, parts

Answers = tuple[tuple[Node, bool], ...]

MOST_VARIANTS = 8


def variants(op: Op) -> list[tuple[Answers, Op]]:
    """One that can raise IndexError stays whole, since its kernels share the faults' numbers."""
    roots = op.outputs.values()
    reduces = any(isinstance(node, Reduce) for node in postorder(roots))
    if not reduces or any(map(Facts().may_raise, roots)):
        return [((), op)]
    found = list(islice(_answered(op, ()), MOST_VARIANTS + 1))
    return found if len(found) <= MOST_VARIANTS else [((), op)]


def _answered(op: Op, answers: Answers) -> Iterator[tuple[Answers, Op]]:
    """Equalities and outer questions come first, since their answers may settle the others."""
    choices = (node for node in postorder(op.outputs.values()) if parts(node)[:1] == ("where",))
    asked = [node.children[0] for node in choices if _is_question(node.children[0])]
    if not asked:
        yield answers, op
        return
    question = max(reversed(asked), key=lambda each: bool(_equated(each)))
    for answer in (True, False):
        yield from _answered(_given(op, question, answer), (*answers, (question, answer)))


def _is_question(condition: Node) -> bool:
    return condition.uniform and parts(condition)[:1] == ("specialize",)


def _equated(question: Node) -> dict[Node, Node]:
    """What a yes to `x == literal` makes of a real `x`. Zero would leave its sign open."""
    return {
        a: Const(float(b.value.real))
        for a, b in either_order(question.children[0], "equal")
        if isinstance(b, Const) and b.value and kinds(a.type) == {Kind.REAL}
    }


def _given(op: Op, question: Node, answer: bool) -> Op:
    known = {question: Const(answer), **(_equated(question) if answer else {})}

    def settled(old: Node, new: Node) -> Node:
        if not (old.uniform and is_bool(old)):
            return new
        value = rewrite([old], lambda each, made: known.get(each) or simplified(each, made))[old]
        return value if isinstance(value, Const) else new

    graph = simplify(graph_of(op).rewritten(settled))
    return replace(op, outputs=graph.outputs, names=graph.names)
