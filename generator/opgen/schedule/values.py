"""Lowers the values of one kernel to statements, each in the outermost loop that can hold it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from opgen.core.dtypes import DType, Kind
from opgen.core.terms import Term, kinds, promoted
from opgen.ir.nodes import Apply, Cast, Const, Fold, Index, Input, Node, Scan, Scatter
from opgen.ir.walk import postorder
from opgen.passes.cuts import Stage, Stored
from opgen.passes.faults import Outside
from opgen.passes.reads import Load, is_costly, operands
from opgen.runtime.tiling.nest import Counts, Kept, Reads, Running
from opgen.schedule.code import (
    Assign,
    Call,
    Expression,
    IfStored,
    Literal,
    Local,
    Name,
    Statement,
    Subscript,
)
from opgen.schedule.frame import Declarations, Scope
from opgen.schedule.host import applied
from opgen.schedule.names import suggest
from opgen.schedule.stages import Dims, Group

_COSTLY = 12
"""Vector instructions in a typical costly primitive."""


def folded_type(stage: Node, fold: Fold) -> Term:
    """The extremes of nothing are those of the dtype that the values have in memory."""
    return stage.type if fold in (Fold.SUM, Fold.PROD) else stage.children[0].storage


def held_as(node: Node) -> Term:
    """The dtype of a temporary for this value. No atomic works on a bool's one byte."""
    widens = isinstance(node, Scatter) and Kind.BOOL in kinds(node.type)
    return promoted(DType.i64, node.type) if widens else node.type


@dataclass(eq=False)
class Block:
    """The body of the outer loop, or of one sweep."""

    dims: Dims | None
    """Those of the sweep."""
    positions: tuple[Local, ...]
    body: list[Statement] = field(default_factory=list)
    values: dict[Node, Expression] = field(default_factory=dict)

    def bind(self, node: Node, value: Expression, hint: str, *, optional: bool = False) -> Local:
        local = self.values[node] = Local(hint, optional)
        self.body.append(Assign(local, value))
        return local


class Values:
    def __init__(self, group: Group, scope: Scope, frame: Declarations, outer: Block) -> None:
        self._group, self._scope, self._frame, self._outer = group, scope, frame, outer
        self._first: dict[tuple[Node, Dims | None], Block] = {}
        """The sweep that first computes each value."""
        self._kept: dict[tuple[Node, Dims | None], str] = {}
        self._roots: list[Node] = []
        self._defined: list[tuple[Node, Dims | None]] = []
        self._readers: dict[str, set[Node]] = defaultdict(set)
        """The nodes that are loads of each view."""
        self._hoisted_views: set[str] = set()
        self._folds: Counter[Dims | None] = Counter()

    def operands(self, node: Node) -> tuple[Node, ...]:
        """What this kernel computes, at the same step, in order to have the node."""
        if node.uniform:
            return ()
        inline = isinstance(node, Scan | Stored) and node in self._group.local
        return node.children if inline else operands(node)

    def compute(self, roots: Sequence[Node], block: Block) -> list[Expression]:
        def earlier(node: Node) -> bool:
            return self._first.get((node, block.dims), block) is not block

        self._roots += roots
        # What an earlier sweep can hand over is needed here only in case tiling finds no room.
        wanted = list(postorder(roots, lambda node: () if earlier(node) else self.operands(node)))
        recalled = {node for node in wanted if earlier(node) and not isinstance(node, Index)}

        def pending(node: Node) -> tuple[Node, ...]:
            return () if node in self._home(node, block).values else self.operands(node)

        for node in postorder(roots, pending):
            home = self._home(node, block)
            if node not in home.values:
                self._define(node, home, recall=node in recalled)
        if block is not self._outer:
            for node in wanted:
                if self._home(node, block) is block:
                    self._first.setdefault((node, block.dims), block)
        return [self._home(root, block).values[root] for root in roots]

    def start(self, node: Node, fold: Fold, loop: Dims, phase: int = 0) -> Local:
        """Declares a stage's running state, and starts it ahead of its sweep."""
        hint = suggest(node, self._scope.names)
        dtype = folded_type(node, fold)
        indexed = fold in (Fold.ARGMAX, Fold.ARGMIN)
        name = self._frame.namer.claim(f"{hint}_slot")
        self._frame.running.append(Running(name, dtype, self._frame.loop(loop), phase, indexed))
        self._folds[loop] += 1
        running = Local(f"{hint}_so_far")
        start = Call(f"running_{fold}", (Name(name), *self._outer.positions))
        self._outer.body.append(Assign(running, start))
        return running

    def hint(self, name: str) -> str:
        """An output's own name goes to its view."""
        return f"{name}_value" if name in self._scope.tensors else name

    def costs(self) -> Counter[Dims | None]:
        """Of each loop's arithmetic, if all the optional kernels run."""
        costs, needed = self._folds.copy(), self._always_computed()
        for node, loop in self._defined:
            if isinstance(node, Apply) and node in needed:
                costs[loop] += _COSTLY if node.primitive.costly else 1
        return costs

    def spared(self) -> dict[str, tuple[str, ...]]:
        """The views that serve only to compute hoisted values, with those values' temporaries."""
        needed, hoisted = self._always_computed(), self._group.hoisted
        parts = {self._scope.temporaries[h]: set(postorder([h], self.operands)) for h in hoisted}
        return {
            view: tuple(name for name, nodes in parts.items() if nodes & readers)
            for view, readers in self._readers.items()
            if not readers & needed and view not in self._hoisted_views
        }

    def views_behind(self, value: Node) -> set[str]:
        """Those that the kernel reads in order to have the value."""
        local = set(self._group.local)
        nodes = set(postorder([value], lambda n: n.children if n in local else self.operands(n)))
        return {view for view, readers in self._readers.items() if readers & nodes}

    def _always_computed(self) -> set[Node]:
        hoisted = set(self._group.hoisted)
        reached = postorder(self._roots, lambda n: () if n in hoisted else self.operands(n))
        return set(reached) - hoisted

    def _home(self, node: Node, block: Block) -> Block:
        # The outer dimensions of a sum over repeats also have axes in its sweep.
        steady = node.uniform if self._group.sums else node.dims <= self._group.outer
        return self._outer if steady else block

    def _define(self, node: Node, block: Block, *, recall: bool) -> None:
        if node in self._scope.sent:
            block.values[node] = Name(self._scope.sent[node])
            return
        if isinstance(node, Const):
            block.values[node] = Literal(node.value)
            return
        arguments = [self._home(each, block).values[each] for each in self.operands(node)]
        value, hint = self._expression(node, arguments, block), suggest(node, self._scope.names)
        source = node.source if isinstance(node, Load) else node
        if held_as(source) != source.type:
            value = Call("cast", (value, Name(self._frame.dtype(node.type))))
        self._defined.append((node, block.dims))
        stored = [self._keep(node, block, hint)] if recall else []
        if node in self._group.hoisted:
            stored.insert(0, self._frame.view(Reads, self._scope.temporaries[node], block.dims))
            self._readers[stored[0]].add(node)
            self._hoisted_views.add(stored[0])
        for view in stored:
            computed = block.bind(node, value, f"{hint}_anew", optional=True)
            value = IfStored(view, (Subscript(view, block.positions), computed))
        if isinstance(node, Input | Index):
            hint = f"{hint}_{block.positions[-1].hint}"
        output = hint in self._scope.tensors
        named = node in self._scope.names and not output and not isinstance(node, Input)
        plain = isinstance(node, Scan) or (bool(stored) and not isinstance(node, Input))
        block.bind(node, value, self.hint(hint), optional=not (named or plain))

    def _expression(self, node: Node, arguments: list[Expression], block: Block) -> Expression:
        frame = self._frame
        match node:
            case Apply():
                return applied(node, arguments)
            case Cast():
                return Call(
                    "cast" if node.rounds else "conform",
                    (*arguments, Name(frame.dtype(node.dtype))),
                )
            case Outside():
                return Call("outside", tuple(arguments))
            case Index():
                return self._load(node, frame.view(Counts, node.dim, block.dims), block.positions)
            case Load():
                view = frame.moved_view(self._source(node.source), block.dims, node)
                subscripts = (*block.positions, *arguments[: len(node.positions)])
                load = self._load(node, view, subscripts)
                padded = len(arguments) > len(node.positions)
                return Call("padded", (Name(view), arguments[-1], *subscripts)) if padded else load
            case Stored() if node in self._group.local:
                return arguments[0]
            case Scan() if node in self._group.local:
                running = self.start(node, node.fold, frozenset({node.along}))
                return Call("advance", (running, block.positions[-1], *arguments))
        return self._load(node, frame.view(Reads, self._source(node), block.dims), block.positions)

    def _load(self, node: Node, view: str, subscripts: tuple[Expression, ...]) -> Subscript:
        self._readers[view].add(node)
        return Subscript(view, subscripts)

    def _source(self, node: Node) -> str:
        assert isinstance(node, Input | Stage)
        return node.name if isinstance(node, Input) else self._scope.temporaries[node]

    def _keep(self, node: Node, block: Block, hint: str) -> str:
        """Has the sweep that first computes the value leave it for later ones."""
        key = node, block.dims
        if key not in self._kept and block.dims is not None:
            name = self._kept[key] = self._frame.namer.claim(f"{hint}_kept")
            self._frame.kept.append(
                Kept(name, node.type, self._frame.loop(block.dims), is_costly(node))
            )
            first = self._first[key]
            first.body.append(Assign(Subscript(name, first.positions), first.values[node]))
        return self._kept[key]
