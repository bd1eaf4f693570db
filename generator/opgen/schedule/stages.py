"""Groups an op's outputs and stages into kernels.

The baseline, which is always right, gives each stage a kernel and stores it in the workspace. A
stage is instead computed in its consumer's kernel when that kernel's outer loop can be exactly the
stage's dimensions, so it is never recomputed along a dimension that it lacks.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from opgen.core.signature import Signature
from opgen.ir.nodes import Node, Reduce, Scan, Scatter
from opgen.ir.walk import postorder
from opgen.passes.cuts import Stage, Stored
from opgen.passes.graph import Graph
from opgen.passes.reads import Load, operands

Dims = frozenset[str]


@dataclass(frozen=True)
class Sink:
    """A value that a kernel computes at every point of `dims`, and stores."""

    value: Node
    dims: Dims
    output: str | None = None
    """Where it goes. With none it goes to the workspace, unless it is a fault."""
    fault: bool = False


@dataclass(eq=False)
class Group:
    """One kernel."""

    outer: Dims
    sinks: list[Sink]
    local: list[Node] = field(default_factory=list)
    """The stages that it computes."""
    ordered: bool = False
    """Whether it scans or scatters, and so takes its inner loops one element at a time."""
    needs: list["Group"] = field(default_factory=list)
    serves: Dims | None = None
    """For an optional kernel, the dimensions of the loop that it spares repeated work."""
    hoisted: list[Node] = field(default_factory=list)
    """The values that it reads from an optional kernel, if that one runs."""

    def can_loop_over(self, dims: Dims) -> bool:
        """Until a kernel has a reduction, any of its dimensions can move to the inner loops."""
        if self.ordered:
            return False
        fixed = any(isinstance(stage, Reduce) for stage in self.local)
        return dims == self.outer if fixed else dims <= self.outer

    def can_scan(self, scan: Scan) -> bool:
        alike = all(sink.dims == scan.dims for sink in self.sinks)
        others = (stage for stage in self.local if not isinstance(stage, Stored))
        return alike and all(isinstance(s, Scan) and s.along == scan.along for s in others)

    def runs_after(self, other: "Group") -> bool:
        seen, pending = set(), list(self.needs)
        while pending:
            group = pending.pop()
            if group not in seen:
                seen.add(group)
                pending += group.needs
        return other in seen


def group_stages(graph: Graph, signature: Signature) -> list[Group]:
    """In the order in which they run."""
    grouper = _Grouper()
    by_dims: dict[Dims, list[Sink]] = defaultdict(list)
    for output in signature.outputs:
        dims = frozenset(output.dims)
        by_dims[dims].append(Sink(graph.outputs[output.name], dims, output.name))
        if output.name in graph.faults:
            by_dims[dims].append(Sink(graph.faults[output.name], dims, fault=True))
    for dims, sinks in by_dims.items():
        grouper.add(Group(dims, sinks), [sink.value for sink in sinks])
    for node in reversed(list(postorder(graph.roots))):
        if isinstance(node, Stage):
            grouper.place(node)
    return list(TopologicalSorter({group: group.needs for group in grouper.groups}).static_order())


class _Grouper:
    def __init__(self) -> None:
        self.groups: list[Group] = []
        self._uses: dict[Node, dict[Group, bool]] = defaultdict(dict)
        """For each stage, its consumers, and whether each reads it only at its own position."""

    def add(self, group: Group, values: Iterable[Node]) -> None:
        """Notes that the group computes these values."""
        if group not in self.groups:
            self.groups.append(group)
        for node in postorder(values, operands):
            if isinstance(node, Stage):
                self._uses[node].setdefault(group, True)
            elif isinstance(node, Load) and isinstance(node.source, Stage):
                self._uses[node.source][group] = False

    def place(self, stage: Stage) -> None:
        """Comes after all of the stage's consumers are placed."""
        uses = self._uses[stage]
        hosts = [group for group, own in uses.items() if own and _fits(stage, group)]
        independent = not any(a.runs_after(b) for a in hosts for b in uses)
        if isinstance(stage, Reduce) and len(hosts) > 1 and independent:
            for other in hosts[1:]:
                self._merge(other, hosts[0])
        first = (group for group in hosts if group in uses)
        home = next((g for g in first if not any(map(g.runs_after, uses))), Group(stage.dims, []))

        home.local.append(stage)
        if isinstance(stage, Reduce):
            home.outer = stage.dims
        elif not isinstance(stage, Stored):
            home.outer = stage.dims - {stage.along if isinstance(stage, Scan) else stage.into}
            home.ordered = True
        elsewhere = [group for group in uses if group is not home]
        if elsewhere:
            home.sinks.append(Sink(stage, stage.dims))
        for group in elsewhere:
            group.needs.append(home)
        self.add(home, stage.children)

    def _merge(self, group: Group, into: Group) -> None:
        into.sinks += group.sinks
        into.local += group.local
        into.needs += group.needs
        self.groups.remove(group)
        for other in self.groups:
            other.needs = [into if each is group else each for each in other.needs]
        for uses in self._uses.values():
            if group in uses:
                uses[into] = uses.pop(group) & uses.get(into, True)


def _fits(stage: Stage, group: Group) -> bool:
    if isinstance(stage, Reduce):
        return group.can_loop_over(stage.dims)
    return isinstance(stage, Scan) and group.can_scan(stage)


def loop_dims(stage: Node) -> Dims:
    """The dimensions that a stage's own loop runs along."""
    if isinstance(stage, Reduce | Scatter):
        return frozenset(stage.over)
    return frozenset({stage.along} if isinstance(stage, Scan) else ())
