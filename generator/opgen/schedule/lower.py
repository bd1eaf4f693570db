"""Lowers one group of stages to a kernel: its sweeps in order, and the nest that tiling needs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from opgen.core.dtypes import Kind
from opgen.core.terms import kinds
from opgen.ir.nodes import Fold, Index, Input, Node, Reduce, Scatter
from opgen.ir.walk import postorder
from opgen.passes.contract import folded
from opgen.passes.reads import Load, is_costly
from opgen.runtime.tiling.nest import Nest, Temporary, View, Writes
from opgen.schedule.code import Assign, Call, Do, For, Literal, Local, Name, Statement, Subscript
from opgen.schedule.frame import Declarations, Scope
from opgen.schedule.names import dim_name, suggest
from opgen.schedule.stages import Dims, Group, Sink, loop_dims
from opgen.schedule.values import Block, Values, folded_type, held_as


@dataclass(frozen=True)
class Kernel:
    nest: Nest
    body: list[Statement]
    taken: frozenset[str]
    """The names that its locals must avoid."""


def lower(group: Group, scope: Scope, name: str, sources: tuple[str, ...] | None) -> Kernel:
    temporaries = []
    for sink in group.sinks:
        if not (sink.output or sink.fault):
            hint = f"{suggest(sink.value, scope.names)}_stored"
            last = scope.ordered(scope.dilated.get(sink.value, ())) or _fastest_dims(sink.value)
            if group.serves is not None and not last:  # Vectors seldom lie along a window's taps.
                last = scope.ordered(sink.dims & scope.tensor_dims)
            temporaries.append(scope.add_temporary(hint, held_as(sink.value), sink.dims, last))
            scope.temporaries[sink.value] = temporaries[-1].name
    scatter = next((stage for stage in group.local if isinstance(stage, Scatter)), None)
    if scatter and scatter.fold is Fold.SUM and max(kinds(scatter.type)) >= Kind.REAL:
        temporaries.append(scope.add_temporary("rounding_errors", scatter.type, scatter.dims))

    lowering = _Lowering(group, scope)
    phases = lowering.scatter(scatter, temporaries) if scatter else lowering.sweeps()
    frame, outer = lowering.frame, lowering.outer
    costs = lowering.values.costs()
    nest = Nest(
        kernel=name,
        outer=scope.ordered(group.outer),
        views=tuple(lowering.views()),
        cost=costs[None],
        loops=tuple(replace(loop, cost=costs[dims]) for dims, loop in frame.loops.items()),
        phases=phases,
        running=tuple(frame.running),
        kept=tuple(frame.kept),
        temporaries=tuple(temporaries),
        dtypes={name: term for term, name in frame.dtypes.items()},
        scans=group.ordered and not scatter,
        scatters=bool(scatter),
        sources=sources,
        serves=None if group.serves is None else scope.ordered(group.serves),
        cheap=group.serves is not None and not any(is_costly(s.value) for s in group.sinks),
        reports=tuple(sink.fault for sink in group.sinks if sink.fault),
        sums=group.sums,
        copies=_only_copies(group),
    )
    return _kernel(nest, outer, frame)


def clearing(group: Group, filling: Nest, scope: Scope, name: str) -> Kernel:
    """Gives a scatter's result what it has at the positions that nothing goes to."""
    (scatter,) = (stage for stage in group.local if isinstance(stage, Scatter))
    frame, block, result = Declarations(scope), Block(None, (Local("i"),)), filling.temporaries[0]
    start = Call(
        f"{scatter.fold}_of_nothing", (Name(frame.dtype(folded_type(scatter, scatter.fold))),)
    )
    block.body.append(
        Assign(Subscript(frame.view(Writes, result.name, None), block.positions), start)
    )
    nest = Nest(
        kernel=name,
        outer=result.dims,
        views=tuple(frame.views.values()),
        cost=0,
        temporaries=(result,),
        dtypes={name: term for term, name in frame.dtypes.items()},
        sources=filling.sources,
        when=filling.when,
    )
    return _kernel(nest, block, frame)


def _kernel(nest: Nest, outer: Block, frame: Declarations) -> Kernel:
    tile = Local("tile")
    rows = For(outer.positions[0], tile, outer.body)
    body: list[Statement] = [For(tile, Call("tiles", (Name("frame"),)), [rows])]
    return Kernel(nest, body, frozenset(frame.namer.taken))


def _only_copies(group: Group) -> bool:
    (sink, *others), value = group.sinks, group.sinks[0].value
    return (
        not others and bool(sink.output) and isinstance(value, Scatter) and value.dims == sink.dims
    )


def _fastest_dims(value: Node) -> list[str]:
    """For a copy of parts of an input, its last dimensions, along which it is best copied."""
    if not (isinstance(value, Load) and isinstance(value.source, Input)):
        return []
    return list(takewhile(lambda dim: dim not in value.moved, reversed(value.source.shape)))[::-1]


class _Lowering:
    def __init__(self, group: Group, scope: Scope) -> None:
        self._group, self._scope = group, scope
        flat = not group.ordered and not any(isinstance(stage, Reduce) for stage in group.local)
        self.outer = Block(None, (Local("i" if flat else "row"),))
        self.frame = Declarations(scope)
        self.values = Values(group, scope, self.frame, self.outer)

    def sweeps(self) -> int:
        """Puts each reduction and store in the earliest sweep that can make it. Counts phases."""
        group, ready = self._group, self._readiness()
        reductions: dict[tuple[int, Dims], list[Reduce]] = defaultdict(list)
        sinks: dict[tuple[int, Dims], list[Sink]] = defaultdict(list)
        for stage in reversed(group.local):
            if isinstance(stage, Reduce):
                reductions[ready[stage] - 1, loop_dims(stage)].append(stage)
        for sink in group.sinks:
            if sink.dims != group.outer:
                sinks[ready[sink.value], sink.dims - group.outer].append(sink)

        order = sorted(dict.fromkeys([*reductions, *sinks]), key=lambda sweep: sweep[0])
        for sweep in order:
            self._sweep(*sweep, reductions[sweep], sinks[sweep])
        self._store([sink for sink in group.sinks if sink.dims == group.outer], self.outer)
        return order[-1][0] + 1 if order else 0

    def scatter(self, scatter: Scatter, temporaries: Sequence[Temporary]) -> int:
        """Each row's owner folds values into the row, in order."""
        over = loop_dims(scatter)
        running = self.values.start(scatter, scatter.fold, over)
        block = self._block(over)
        value, position = self.values.compute(scatter.children, block)
        views = [Name(self.frame.scattered_view(t.name, over, scatter)) for t in temporaries]
        arguments = (running, views[0], views[-1], value, *block.positions, position)
        block.body.append(Do(Call("scatter", arguments)))
        self._close(block, 0)
        return 1

    def views(self) -> Iterator[View]:
        """Each with what tiling needs in order to tell whether a call uses it."""
        spared, behind = self.values.spared(), defaultdict[str, set[str]](set)
        for sink in self._group.sinks if self._scope.selective else ():
            target = sink.output or sink.fault or self._scope.temporaries[sink.value]
            behind[target] |= self.values.views_behind(sink.value)
        for view in self.frame.views.values():
            users = tuple(target for target, views in behind.items() if view.name in views)
            needed_by = users if len(users) < len(behind) else ()
            yield replace(view, spared_by=spared.get(view.name, ()), needed_by=needed_by)

    def _readiness(self) -> dict[Node, int]:
        """The first phase in which each value can be computed."""
        local = {stage for stage in self._group.local if isinstance(stage, Reduce)}

        def needs(node: Node) -> tuple[Node, ...]:
            return folded(node) if node in local else self.values.operands(node)

        ready: dict[Node, int] = {}
        for node in postorder([sink.value for sink in self._group.sinks], needs):
            ready[node] = max((ready[each] for each in needs(node)), default=0) + (node in local)
        return ready

    def _sweep(self, phase: int, dims: Dims, reductions: list[Reduce], sinks: list[Sink]) -> None:
        block = self._block(dims)
        started = [self.values.start(each, each.fold, dims, phase) for each in reductions]
        for reduction, running in zip(reductions, started, strict=True):
            indexed = reduction.fold in (Fold.ARGMAX, Fold.ARGMIN)
            position = (Index(reduction.over[0]),) if indexed else ()
            values = self.values.compute((*folded(reduction), *position), block)
            block.body.append(Do(Call("accumulate", (running, block.positions[-1], *values))))
        self._store(sinks, block)
        self._close(block, phase)
        for reduction, running in zip(reductions, started, strict=True):
            hint = self.values.hint(suggest(reduction, self._scope.names))
            self.outer.bind(reduction, Call("result", (running,)), hint)

    def _block(self, dims: Dims) -> Block:
        name = "".join(dim_name(dim)[:1].lower() for dim in self._scope.ordered(dims))
        return Block(dims, (*self.outer.positions, Local(name if name.isidentifier() else "step")))

    def _close(self, block: Block, phase: int) -> None:
        assert block.dims is not None
        steps = Call(
            "sweep", (Name(self.frame.loop(block.dims)), block.positions[0], Literal(phase))
        )
        self.outer.body.append(For(block.positions[1], steps, block.body))

    def _store(self, sinks: list[Sink], block: Block) -> None:
        values = self.values.compute([sink.value for sink in sinks], block)
        for sink, value in zip(sinks, values, strict=True):
            # Every load comes before the first store, so an output may be one of the inputs.
            if len(sinks) > 1 and isinstance(value, Local):
                value.optional = False
            if sink.fault:
                block.body.append(Do(Call("report", (Name("frame"), value, *block.positions))))
            else:
                target = sink.output or self._scope.temporaries[sink.value]
                view = self.frame.view(Writes, target, block.dims)
                block.body.append(Assign(Subscript(view, block.positions), value))
