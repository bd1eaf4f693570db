"""Marks the reads and scatters that are proved in bounds, and refuses those proved not to be."""

from collections.abc import Sequence
from dataclasses import replace

from opgen.check.bounds.facts import Facts
from opgen.check.bounds.points import (
    FALSE,
    Formulas,
    all_of,
    all_within,
    free_point,
    has_unknowns,
    negated,
    within,
)
from opgen.check.bounds.uses import Uses, results
from opgen.check.bounds.witness import counterexample
from opgen.check.sites import Site, aims, can_raise, stray_position
from opgen.core.dtypes import Kind
from opgen.core.terms import kinds
from opgen.ir.marks import unmarked
from opgen.ir.nodes import Cast, Node, Read, Scatter
from opgen.ir.op import Op
from opgen.ir.walk import postorder, rewrite
from opgen.syntax.diagnostics import Faults


def prove_bounds(op: Op, sites: Sequence[Site]) -> Op:
    """`op` is as its spec wrote it, with nothing marked yet."""
    roots = [node for node, _ in results(op)]
    nodes = [node for node in postorder(roots) if isinstance(node, Read | Scatter)]
    # An inlined op's stated gradient has no say in what is proved of the outputs.
    plain = unmarked(op.marked.values())
    reads = [node for node in dict.fromkeys([*nodes, *plain.values()]) if isinstance(node, Read)]
    if not nodes and not reads:
        return op
    inside = _always_inside(op, reads)
    proved = _inside_where_used(op, [n for n in nodes if can_raise(n) and n not in inside], sites)

    def mark(old: Node, new: Node) -> Node:
        old = plain.get(old, old)
        if isinstance(new, Read) and old in inside:
            return _unguarded(new)
        if isinstance(new, Read | Scatter) and old in proved:
            return replace(new, checked=False)
        return new

    done = rewrite([*roots, *op.names, *op.marked.values()], mark)
    return replace(
        op,
        outputs={name: done[node] for name, node in op.outputs.items()},
        gradients={name: done[node] for name, node in op.gradients.items()},
        names={done[node]: name for node, name in op.names.items()},
        marked={name: done[node] for name, node in op.marked.items()},
    )


def _always_inside(op: Op, reads: Sequence[Read]) -> set[Node]:
    """Memory safety rests on this, so it assumes no use, no guard, and that integers wrap."""
    formulas = Formulas(faults_count=False)
    facts = Facts(op, formulas)

    def is_inside(read: Read) -> bool:
        # Without a fallback's own dimensions, the proofs for the read's users would not hold.
        if facts.solver.spent or replace(read, fallback=None).dims != read.dims:
            return False
        point = free_point(read.dims)
        return all(
            facts.exclude(negated(within(dim, position)), wraps=True, given=[all_within(point)])
            for dim, position in formulas.aim(read, point).items()
        )

    return {read for read in reads if is_inside(read)}


def _inside_where_used(op: Op, nodes: Sequence[Read | Scatter], sites: Sequence[Site]) -> set[Node]:
    formulas, faults = Formulas(faults_count=True), Faults()
    facts, uses = Facts(op, formulas), Uses(op, nodes, formulas)

    def is_inside(node: Read | Scatter, dim: str, written: Node) -> bool:
        proved = True
        for use in uses.of_positions(node):
            if facts.solver.spent:
                return False
            position = formulas.at(written, use.point)
            # Data can be any i64, so a position that follows from it has to allow for overflow.
            from_data = has_unknowns(position)
            if facts.exclude(all_of(use.possible, negated(within(dim, position))), from_data):
                continue
            proved = False
            if from_data or use.certain is FALSE:
                continue
            if example := counterexample(op, facts, use.certain, dim, position):
                faults.add(stray_position(sites, node, dim, example))
                break
        return proved

    verdicts = {node: [is_inside(node, *aim) for aim in aims(node).items()] for node in nodes}
    faults.raise_any()
    return {node for node, each in verdicts.items() if all(each)}


def _unguarded(read: Read) -> Node:
    """Of the same type, and with the same `max` of nothing, as with its fallback."""
    bare = Read(read.value, read.along, read.positions, checked=False, inside=True)
    narrower = bare.storage != read.storage and Kind.INT in kinds(read.type)
    return Cast(bare, read.type, rounds=False) if narrower or bare.type != read.type else bare
