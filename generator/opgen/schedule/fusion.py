"""Groups an op's outputs and stages into kernels.

The baseline, which is always right, gives each stage a kernel and stores it in the workspace. A
stage is instead computed in its consumer's kernel when that kernel's outer loop can be exactly the
stage's dimensions, so it is never recomputed along a dimension that it lacks. A pointwise value is
computed by each kernel that uses it, unless that repeats too much: then it becomes a stage too.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

from opgen.core.signature import Signature
from opgen.ir.nodes import Apply, Cast, Const, Input, Node, Reduce, Scan, Scatter
from opgen.ir.op import Define
from opgen.ir.walk import postorder, users
from opgen.passes.contract import FUSED_PRODUCT
from opgen.passes.cuts import Stage, Stored, is_costly_step
from opgen.passes.graph import Graph
from opgen.passes.reads import Load, operands
from opgen.passes.scatters import has_scatter
from opgen.schedule.stages import Dims, Group, Sink, listed

_LOAD, _COSTLY = 4, 12
_MOST_REPEATED = 32
"""In vector instructions: about what it takes to send a value through memory."""
_SIBLINGS_TRIED = 4

Uses = dict[Group, bool]
"""A value's consumers, and whether each reads it only at its own position."""


def group_stages(graph: Graph, signature: Signature) -> tuple[Graph, list[Group]]:
    """The graph with any new stages, and its kernels in the order in which they run."""
    grouper = _Grouper(graph.roots, [x.dims for x in (*signature.inputs, *signature.outputs)])
    for sinks in _outputs_by_dims(graph, signature):
        grouper.start(sinks)
    for node in _consumers_first(graph.roots):
        grouper.visit(node)
    grouper.join_readers()
    order = TopologicalSorter({group: group.needs for group in grouper.groups}).static_order()
    return _with_cuts(graph, list(order), grouper.cuts)


def _outputs_by_dims(graph: Graph, signature: Signature) -> Iterable[list[Sink]]:
    """An axis of size 1, such as `keepdims` leaves, needs no loop."""
    ones = {s.dim for s in graph.steps if isinstance(s, Define) and s.size is Const(1)}
    by_dims: dict[Dims | str, list[Sink]] = defaultdict(list)
    for output in (each for each in signature.outputs if each.name in graph.outputs):
        value, fault = graph.outputs[output.name], graph.faults.get(output.name)
        dims = (frozenset(output.dims) - ones).union(value.dims, fault.dims if fault else ())
        sink = Sink(value, dims, output.name)
        by_dims[output.name if sink.sums_repeats else dims].append(sink)
        if fault:
            dims = fault.dims if has_scatter(value) else dims
            by_dims[dims].append(Sink(fault, dims, fault=output.name))
    return by_dims.values()


def _consumers_first(roots: Sequence[Node]) -> Iterator[Node]:
    """Of the stages that could come next the largest does, and so has first claim on a kernel."""
    waiting = {node: len(holders) for node, holders in users(roots).items()}
    nodes = list(waiting)
    ranks = {
        node: (-len(node.dims) if isinstance(node, Stage) else -math.inf, -at)
        for at, node in enumerate(nodes)
    }
    ready = sorted(ranks[node] for node in nodes if not waiting[node])
    while ready:
        yield (node := nodes[-heapq.heappop(ready)[1]])
        for child in node.children:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, ranks[child])


def _with_cuts(graph: Graph, groups: list[Group], cuts: set[Node]) -> tuple[Graph, list[Group]]:
    done: dict[Node, Node] = {}

    def cut(old: Node, new: Node) -> Node:
        if old in cuts:
            new = done[Stored(old)] = Stored(new)
        return done.setdefault(old, new)

    graph = graph.rewritten(cut)
    for group in groups:
        group.sinks = [replace(sink, value=done[sink.value]) for sink in group.sinks]
        group.local = [done[stage] for stage in group.local]
        group.reasons = {done[stage]: reason for stage, reason in group.reasons.items()}
    return graph, groups


class _Grouper:
    def __init__(self, roots: Sequence[Node], shapes: Iterable[tuple[str, ...]]) -> None:
        self._shapes = {shape for shape in shapes if shape}
        self.groups: list[Group] = []
        self.cuts: set[Node] = set()
        """The pointwise values that become stages."""
        self._stored: set[Node] = set()
        self._uses: dict[Node, Uses] = defaultdict(dict)
        self._joined: dict[Group, Group] = {}
        self._reduced: dict[Node, frozenset[Dims]] = {}
        """The dimensions of each reduction that a value is computed from, at its own position."""
        self._broadcast: set[Node] = set()
        """The values with more dimensions than anything that they are computed from."""
        for node in postorder(roots):
            peers = (each for each in operands(node) if each.dims == node.dims)
            if isinstance(node, Apply | Cast) and self._broadcast.issuperset(peers):
                self._broadcast.add(node)
            own = [node.dims] if isinstance(node, Reduce) else []
            self._reduced[node] = frozenset(own).union(
                *map(self._reduced.__getitem__, operands(node))
            )

    def start(self, sinks: list[Sink]) -> None:
        self.groups.append(group := Group(sinks[0].dims, sinks))
        self._need(group, [sink.value for sink in sinks])

    def visit(self, node: Node) -> None:
        """Comes after the visits to all of the node's consumers."""
        if isinstance(node, Stage):
            self._place(node, self._users(node))
            return
        if node.uniform:
            return
        if reason := self._reason_to_store(node):
            self.cuts.add(node)
            self._place(Stored(node), self._uses.pop(node), reason)
        for group in self._users(node):
            group.values += 1
            self._need(group, operands(node))
            if isinstance(node, Load):
                self._uses[node.source][group] = False

    def join_readers(self) -> None:
        """Makes one kernel of siblings: those that pass over the same memory."""
        for node in [each for each in self._uses if isinstance(each, Input | Load | Stage)]:
            readers = [g for g, own in self._users(node).items() if own and g.covers(node.dims)]
            self._join([g for g in readers if self._walks_columns(node.dims, g.outer)])
            self._join([g for g in readers if not self._walks_columns(node.dims, g.outer)])

    def _walks_columns(self, dims: Dims, outer: Dims) -> bool:
        """Whether sweeping all but `outer` would cut across the rows of a row-major tensor.

        A reduction may have to. Pointwise work is slower for joining it.
        """
        swept = dims - outer
        return any(shape[-1] in outer and not swept.isdisjoint(shape) for shape in self._shapes)

    def _need(self, group: Group, values: Iterable[Node]) -> None:
        for node in values:
            self._uses[node].setdefault(group, True)

    def _users(self, node: Node) -> Uses:
        uses: Uses = {}
        for group, own in self._uses[node].items():
            while group in self._joined:
                group = self._joined[group]
            uses[group] = own and uses.get(group, True)
        self._uses[node] = uses
        return uses

    def _reason_to_store(self, node: Node) -> str | None:
        groups, reduced = list(self._users(node)), self._reduced[node]
        pointwise = isinstance(node, Cast) or (
            isinstance(node, Apply) and node.primitive is not FUSED_PRODUCT
        )
        if not pointwise or node in self._stored:
            return None
        for group in groups:
            # Its reductions would have to be stored anyway, and now they share its kernel.
            if reduced and (lacked := group.outer - node.dims) and node.dims - group.outer:
                return f"it would be computed again at each position in {listed(lacked)}"
            if group.is_full and (reduced or _cost(node) > _MOST_REPEATED):
                return "one kernel for all would take too long to compile"
        if node in self._broadcast and len(node.dims) > max(len(g.outer) for g in groups):
            return None  # It is larger than its operands and than what is made of it.
        if len(groups) > 1 and (extra := _cost(node) - _LOAD) * (len(groups) - 1) > _MOST_REPEATED:
            shared = (
                g for g in groups if g.covers(node.dims) or (reduced and g.outer >= node.dims)
            )
            self._join(list(shared))
            if extra * (len(self._users(node)) - 1) > _MOST_REPEATED:
                return "several kernels use it, and it costs more to compute than to load"
        return None

    def _place(self, stage: Stage, uses: Uses, reason: str | None = None) -> None:
        if isinstance(stage, Reduce):
            self._join(
                [g for g, own in uses.items() if not self._objection(stage, g, own)], stage.dims
            )
            uses = self._users(stage)
        objections = {group: self._objection(stage, group, own) for group, own in uses.items()}
        hosts = (group for group, objection in objections.items() if not objection)
        home = next((g for g in hosts if not any(map(g.runs_after, uses))), None)
        if home is None:
            self.groups.append(home := Group(stage.dims, []))

        home.local.append(stage)
        if isinstance(stage, Reduce):
            home.outer = home.outer if home.sums else stage.dims
        elif isinstance(stage, Scan | Scatter):
            home.outer = stage.dims - {stage.along if isinstance(stage, Scan) else stage.into}
            home.ordered = True
        else:
            self._stored.add(stage.value)
            if stage.dims in self._reduced[stage.value] and home.can_loop_over(stage.dims):
                home.outer = stage.dims
        if elsewhere := [group for group in uses if group is not home]:
            home.sinks.append(Sink(stage, stage.dims))
            found = next(filter(None, objections.values()), "several kernels use it")
            home.reasons[stage] = reason or found
        for group in elsewhere:
            group.needs.append(home)
        self._need(home, stage.children)

    def _objection(self, stage: Stage, group: Group, own: bool) -> str | None:
        if not own:
            return "it is read at other positions than its own"
        # A kernel of its own can have it as the epilogue of a reduction that this one cannot hold.
        if isinstance(stage, Stored) and stage.dims in self._reduced[stage.value] - {group.outer}:
            hindered = group.is_full or self._walks_columns(group.outer, stage.dims)
            holds = group.can_loop_over(stage.dims) and not hindered
            return None if holds else "it follows from a reduction that its users cannot hold"
        if (
            isinstance(stage, Reduce)
            and self._walks_columns(group.outer, stage.dims)
            and (group.outer - stage.dims).isdisjoint(stage.over)
            and group.can_loop_over(stage.dims)
        ):
            return "its user would have to walk down columns that it does not"
        return group.objection(stage)

    def _join(self, groups: list[Group], outer: Dims | None = None) -> None:
        """Makes as few kernels of them as it can. `outer` is a loop that each of them can have."""
        kept: list[Group] = []
        for group in groups:
            for into in kept[-_SIBLINGS_TRIED:]:
                dims = min(into.outer, group.outer, key=len) if outer is None else outer
                if into.can_join(group, dims):
                    self._merge(group, into, dims)
                    break
            else:
                kept.append(group)

    def _merge(self, group: Group, into: Group, outer: Dims) -> None:
        into.outer = outer
        into.sinks += group.sinks
        into.local += group.local
        into.needs += group.needs
        into.values += group.values
        into.reasons |= group.reasons
        self._joined[group] = into
        self.groups.remove(group)
        for other in self.groups:
            other.needs = [into if each is group else each for each in other.needs]


def _cost(root: Node) -> int:
    """Of computing a value from what is in memory. Counting stops once it is clearly too much."""
    total, seen, pending = 0, {root}, [root]
    while pending and total <= _MOST_REPEATED + _LOAD:
        node = pending.pop()
        loaded = isinstance(node, Input | Load | Stage)
        total += _LOAD if loaded else _COSTLY if is_costly_step(node) else 1
        fresh = [each for each in operands(node) if not each.uniform and each not in seen]
        pending += dict.fromkeys(fresh)
        seen.update(fresh)
    return total
