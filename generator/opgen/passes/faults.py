"""Makes every read total, and turns the IndexErrors that it could raise into values.

A value that is named once may be used under several conditions, so a read has no one guard. Its
fault flows beside it instead, through `where` like any value, and counts if it reaches an output.
"""

from dataclasses import replace
from functools import reduce

from opgen.core.dtypes import DType
from opgen.core.terms import Term
from opgen.ir.nodes import Apply, Const, Fold, Input, Node, Read, Reduce, Scan, Scatter, Size, apply
from opgen.ir.walk import postorder
from opgen.passes.cuts import Stage
from opgen.passes.graph import Graph


class Outside(Node):
    """0 if `position` is from 0 to below `size`; else a fault, as the fault word encodes them."""

    position: Node
    size: Node
    number: Node

    def _type(self) -> Term:
        return DType.i64


def make_faults_values(graph: Graph) -> Graph:
    tracker = _Tracker()
    total = graph.rewritten(tracker.visit)
    faults = {name: fault for name, node in graph.outputs.items() if (fault := tracker.of[node])}
    return replace(total, faults=faults, checked=tuple(tracker.numbers))


class _Tracker:
    def __init__(self) -> None:
        self.of: dict[Node, Node | None] = {}
        """The fault of each node of the old graph, if it can have one."""
        self.numbers: dict[str, int] = {}

    def visit(self, old: Node, new: Node) -> Node:
        faults = [self.of[child] for child in old.children]
        fault = _worst(*faults)
        match new:
            case Read():
                new, fault = self._read(new, faults)
            case Scatter():
                new, fault = self._scatter(new, *faults)
            case Apply() if new.primitive.conditions:
                fault = _worst(faults[0], _chosen(new.arguments[0], faults[1], faults[2]))
            case Reduce() if fault:
                fault = Reduce(Fold.MAX, fault, new.over)
            case Scan() if fault:
                fault = Scan(Fold.MAX, fault, new.along)
        self.of[old] = fault
        return new

    def _outside(self, dim: str, position: Node) -> Node:
        number = self.numbers.setdefault(dim, len(self.numbers) + 1)
        return Outside(position, Size(dim), Const(number))

    def _read(self, read: Read, faults: list[Node | None]) -> tuple[Node, Node | None]:
        def at_positions(value: Node, fallback: Node | None = None) -> Node:
            return Read(value, read.along, read.positions, fallback, False, read.inside)

        pairs = list(zip(read.along, read.positions, strict=True))
        of_value = faults[0] and at_positions(faults[0])
        of_positions = faults[1 : 1 + len(pairs)]
        if read.fallback is None:
            own = [self._outside(dim, position) for dim, position in pairs if read.checked]
            return at_positions(read.value), _worst(of_value, *of_positions, *own)
        inside = reduce(_both, (is_inside(dim, position) for dim, position in pairs))
        fault = _worst(*of_positions, _chosen(inside, of_value, faults[-1]))
        # A load can fill its own masked lanes, and spends nothing on them away from the edges.
        stored = isinstance(read.value, Input | Stage) and read.value.dims.issuperset(read.along)
        if stored and read.fallback.uniform and read.type == read.value.type:
            return at_positions(read.value, read.fallback), fault
        return apply("where", inside, at_positions(read.value), read.fallback), fault

    def _scatter(
        self, scatter: Scatter, of_value: Node | None, of_position: Node | None
    ) -> tuple[Node, Node | None]:
        over, into, position = scatter.over, scatter.into, scatter.position
        misplaced = _worst(of_position, self._outside(into, position) if scatter.checked else None)
        fault = _worst(
            misplaced and Reduce(Fold.MAX, misplaced, over),
            of_value and Scatter(Fold.MAX, of_value, over, into, position, checked=False),
        )
        return Scatter(scatter.fold, scatter.value, over, into, position, checked=False), fault


def _both(a: Node, b: Node) -> Node:
    return apply("bitwise_and", a, b)


def is_inside(dim: str, position: Node) -> Node:
    below = apply("less", position, Size(dim))
    if isinstance(position, Const):
        return below if int(position.value.real) >= 0 else Const(False)
    return _both(apply("greater_equal", position, 0), below)


def _worst(*faults: Node | None) -> Node | None:
    """Each cause counts once, however many paths it has come by."""

    def causes(fault: Node) -> tuple[Node, ...]:
        joined = isinstance(fault, Apply) and fault.primitive.name == "maximum"
        return fault.children if joined else ()

    present = [node for node in postorder(filter(None, faults), causes) if not causes(node)]
    return reduce(lambda a, b: apply("maximum", a, b), present) if present else None


def _chosen(condition: Node, a: Node | None, b: Node | None) -> Node | None:
    return a if a is b else apply("where", condition, a or 0, b or 0)
