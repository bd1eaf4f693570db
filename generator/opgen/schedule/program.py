"""An op from its checked graph to all that its package will hold."""

from dataclasses import dataclass, replace

from opgen.core.signature import BATCH
from opgen.ir.nodes import Input, Node
from opgen.ir.op import Op
from opgen.ir.walk import postorder
from opgen.passes import prepare
from opgen.passes.conditions import check_in_kernels
from opgen.passes.graph import Graph
from opgen.passes.reads import Load
from opgen.passes.repeats import sum_over_repeats
from opgen.passes.variants import Answers, variants
from opgen.schedule.code import Statement, without_views
from opgen.schedule.explain import explain
from opgen.schedule.frame import Scope
from opgen.schedule.fusion import group_stages
from opgen.schedule.hoist import group_sources, with_hoists
from opgen.schedule.host import coefficients, derivation, sent_values
from opgen.schedule.lower import Kernel, clearing, lower
from opgen.schedule.names import Namer, suggest
from opgen.schedule.stages import Group, loop_dims
from opgen.schedule.tidy import tidy


@dataclass(frozen=True)
class Program:
    op: Op
    derivation: list[Statement]
    kernels: list[Kernel]
    checked: tuple[str, ...]
    """The dimensions that an IndexError can name."""
    conditions: dict[str, str]
    """Those among them that stand for a `require`, each with its message."""
    explanation: str
    """What each kernel computes, and why there are no fewer."""
    reads: dict[str, tuple[str, ...]]
    """For a gradient, the inputs whose elements each output depends on."""

    @property
    def in_place(self) -> bool:
        """Whether each element of an input is read only at the step that could overwrite it."""
        nests = [kernel.nest for kernel in self.kernels if kernel.nest.serves is None]
        moves = any(view.gathered or view.shifts for view in nests[-1].views)
        return len(nests) == 1 and not nests[0].loops and not moves


@dataclass(frozen=True)
class _Case:
    """The kernels of one of an op's variants."""

    answers: Answers
    graph: Graph
    groups: list[Group]
    last: Group
    roots: list[Node]
    names: dict[Node, str]

    @classmethod
    def of(cls, op: Op, answers: Answers) -> "_Case":
        prepared = prepare(op)
        graph, fused = group_stages(prepared, op.signature)
        # Scheduled apart, the sums cost nothing to the calls in which no input is repeated.
        summed, summing = group_stages(sum_over_repeats(prepared, op.signature), op.signature)
        roots = [*graph.roots, *summed.roots, *(question for question, _ in answers)]
        names = {**summed.names, **graph.names}
        return cls(answers, graph, [*fused, *summing], fused[-1], roots, names)


def body_for(kernel: Kernel, *, cuda: bool) -> list[Statement]:
    cheap = {kept.name for kept in kernel.nest.kept if not kept.costly}
    return tidy(without_views(kernel.body, set() if cuda else cheap))


def schedule(op: Op) -> Program:
    op, conditions = check_in_kernels(op)
    signature = op.signature
    cases = [_Case.of(variant, answers) for answers, variant in variants(op)]
    roots = [root for case in cases for root in case.roots]
    known = {node: name for case in cases for node, name in case.names.items()}
    known |= {q: op.names[q] for case in cases for q, _ in case.answers if q in op.names}
    namer = Namer()
    tensors = (*signature.outputs, *signature.inputs)
    inside = (sorted(node.dims | loop_dims(node)) for node in postorder(roots))
    order = dict.fromkeys(dim for dims in (*(t.dims for t in tensors), *inside) for dim in dims)
    names = {tensor.name: namer.claim(tensor.name) for tensor in tensors}
    sent = {node: namer.claim(suggest(node, known)) for node in sent_values(roots)}
    integers = Namer()
    located = {node: integers.claim(suggest(node, known)) for node in coefficients(roots)}
    dilated = {node.source: node.divided for node in postorder(roots) if isinstance(node, Load)}
    public = cases[0].graph.tensor_dims
    selective = bool(signature.cotangents)
    scope = Scope(list(order), known, sent, located, names, {}, namer, selective, public, dilated)

    batched = frozenset(tensor.name for tensor in signature.inputs if BATCH in tensor.dims)
    groups = {group: case for case in cases for group in with_hoists(case.groups, batched)}
    # PTX allows only ASCII in a kernel's name.
    stem, kernel_names = signature.name if signature.name.isascii() else "op", Namer()
    kernels, lowered = [], []
    for group, case in groups.items():
        sources = group_sources(group)
        fewer = tuple(sorted(sources)) if sources and sources < batched else None
        role = "kernel" if group is case.last else "summed" if group.sums else "stage"
        role = role if group.serves is None else "hoisted"
        kernel = lower(group, scope, kernel_names.claim(f"{stem}_{role}"), fewer)
        when = tuple((sent[question], answer) for question, answer in case.answers)
        lowered.append(kernel := replace(kernel, nest=replace(kernel.nest, when=when)))
        if kernel.nest.scatters:
            kernels.append(clearing(group, kernel.nest, scope, kernel_names.claim(f"{stem}_clear")))
        kernels.append(kernel)
    host = derivation(op.steps, sent, located, known)
    explanation = explain(list(groups), lowered, scope)
    graphs = [case.graph for case in cases]
    reads = {y.name: _inputs_behind(graphs, y.name) for y in signature.outputs if y.like}
    return Program(op, host, kernels, graphs[0].checked, conditions, explanation, reads)


def _inputs_behind(graphs: list[Graph], output: str) -> tuple[str, ...]:
    roots = (root for g in graphs for root in (g.outputs[output], g.faults.get(output)) if root)
    return tuple(sorted({node.name for node in postorder(roots) if isinstance(node, Input)}))
