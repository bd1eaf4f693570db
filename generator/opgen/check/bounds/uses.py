"""The points at which, and the conditions under which, each value reaches a result of its op."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opgen.check.bounds.points import (
    FALSE,
    TRUE,
    Formulas,
    Point,
    all_of,
    all_within,
    either,
    free_point,
    has_unknowns,
    negated,
    restricted,
)
from opgen.ir.nodes import Apply, Node, Read, Reduce, Scan, Scatter, apply
from opgen.ir.op import Op
from opgen.ir.walk import postorder

_MAX_POINTS = 32
"""A chain of stencils uses its first value at exponentially many. Then any point is assumed."""


@dataclass(frozen=True)
class Use:
    point: Point
    possible: Node
    """Holds whenever the value is used at the point."""
    certain: Node
    """Has no unknowns, and holds only if the value is used there."""

    def moved(self, point: Point, guard: Node) -> "Use":
        certain = FALSE if has_unknowns(guard) else all_of(self.certain, guard)
        return Use({**self.point, **point}, all_of(self.possible, guard), certain)


def results(op: Op) -> list[tuple[Node, tuple[str, ...]]]:
    """The outputs and the stated gradients, each with its tensor's dimensions."""
    outputs = [(op.outputs[y.name], y.dims) for y in op.signature.outputs]
    inputs = (x for x in op.signature.inputs if x.name in op.gradients)
    return outputs + [(op.gradients[x.name], x.dims) for x in inputs]


class Uses:
    """Follows values down to the `wanted` nodes, by the paths on which a fault would come up."""

    def __init__(self, op: Op, wanted: Sequence[Node], formulas: Formulas) -> None:
        self._formulas = formulas
        order = list(postorder(node for node, _ in results(op)))
        # A path meets a node once, so one set of variables serves all paths through it.
        self._numbers = {node: number for number, node in enumerate(order, 1)}
        self._found: dict[Node, dict[object, Use]] = {node: {} for node in wanted}
        for node in order:
            if any(child in self._found for child in node.children):
                self._found.setdefault(node, {})
        for node, dims in results(op):
            point = free_point(dims)
            self._add(node, Use({}, TRUE, TRUE).moved(point, all_within(point)))
        for node in reversed(order):
            if any(child in self._found for child in node.children):
                for use in self._of(node):
                    for child, inner in self._below(node, use):
                        self._add(child, inner)

    def of_positions(self, node: Read | Scatter) -> list[Use]:
        uses = self._of(node)
        return uses if isinstance(node, Read) else [self._folded(node, use) for use in uses]

    def _of(self, node: Node) -> list[Use]:
        if len(self._found[node]) <= _MAX_POINTS:
            return list(self._found[node].values())
        anywhere = free_point(node.dims, -self._numbers[node])
        return [Use(anywhere, all_within(anywhere), FALSE)]

    def _add(self, node: Node, use: Use) -> None:
        if node in self._found:
            key = restricted(use.point, node)
            old = self._found[node].get(key, Use({}, FALSE, FALSE))
            merged = either(old.possible, use.possible), either(old.certain, use.certain)
            self._found[node][key] = Use(dict(key), *merged)

    def _folded(self, node: Reduce | Scatter, use: Use) -> Use:
        point = free_point(node.over, self._numbers[node])
        return use.moved(point, all_within(point))

    def _below(self, node: Node, use: Use) -> Iterator[tuple[Node, Use]]:
        match node:
            case Apply() if node.primitive.conditions:
                condition, chosen, other = node.arguments
                holds = self._formulas.at(condition, use.point)
                yield condition, use
                yield chosen, use.moved({}, holds)
                yield other, use.moved({}, negated(holds))
            case Read():
                aim = self._formulas.aim(node, use.point)
                yield node.value, use.moved(aim, all_within(aim))
                yield from ((position, use) for position in node.positions)
                if node.fallback:
                    yield node.fallback, use.moved({}, negated(all_within(aim)))
            case Reduce():
                yield node.value, self._folded(node, use)
            case Scan():
                point = free_point([node.along], self._numbers[node])
                earlier = apply("less_equal", point[node.along], use.point[node.along])
                inner = use.moved(point, all_of(all_within(point), earlier))
                yield from ((child, inner) for child in node.children)
            case Scatter():
                inner = self._folded(node, use)
                position = self._formulas.at(node.position, inner.point)
                yield node.position, inner
                yield node.value, inner.moved({}, apply("equal", position, use.point[node.into]))
            case _:
                yield from ((child, use) for child in node.children)
