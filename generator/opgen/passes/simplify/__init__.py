"""Rewrites that change no result: two tables of rules, under one driver."""

from opgen.passes.graph import Graph
from opgen.passes.simplify import algebra, casts, cheaper, indices, positions, selects
from opgen.passes.simplify.driver import Simplifier
from opgen.passes.simplify.facts import Facts
from opgen.passes.simplify.rules import rules_in

SECTIONS = (algebra, casts, selects, indices, positions)
RULES = rules_in(*SECTIONS)
CHEAPER_FORMS = rules_in(cheaper)

simplified = Simplifier(RULES, Facts()).simplified
"""A step for `opgen.ir.walk.rewrite`. It assumes no `require`, so it may be applied to one."""


def simplify(graph: Graph) -> Graph:
    facts = Facts(graph.steps, graph.tensor_dims)
    return graph.rewritten(Simplifier(RULES, facts).simplified)


def cheapen(graph: Graph) -> Graph:
    return graph.rewritten(Simplifier(CHEAPER_FORMS, Facts()).simplified)
