"""The reverse of a read: another read where its positions can be solved, and else a scatter."""

from collections.abc import Iterator, Mapping
from functools import partial, reduce

from opgen.core.signature import BATCH
from opgen.differentiate.cotangent import ZERO, Cotangent
from opgen.differentiate.dimensions import Dimensions
from opgen.ir.nodes import Apply, Cast, Const, Fold, Index, Node, Read, Reduce, Scatter, Size, apply
from opgen.ir.substitution import row_major, size_of
from opgen.ir.walk import postorder
from opgen.passes.affine import Block, as_affine
from opgen.passes.faults import is_inside
from opgen.passes.simplify.rules import parts

Positions = Mapping[str, Node]

_NOWHERE = Const(-1)


def through_read(
    read: Read, g: Cotangent, dimensions: Dimensions
) -> Iterator[tuple[Node, Cotangent, frozenset[str]]]:
    positions = dict(zip(read.along, read.positions, strict=True))
    if read.fallback:
        yield read.fallback, g.where(apply("invert", _all_inside(positions))), read.dims
        if lacked := {dim: at for dim, at in positions.items() if dim not in read.value.dims}:
            g = g.where(_all_inside(lacked))
    elif read.checked:
        positions = {dim: _checked(dim, at, g.live) for dim, at in positions.items()}
    positions = {dim: at for dim, at in positions.items() if dim in read.value.dims}
    over = read.dims - (read.value.dims - set(read.along))
    idle = over.difference(*(at.dims for at in positions.values()))
    g = g.summed(idle)

    back = partial(_sent_back, positions=positions, over=over - idle, dimensions=dimensions)
    live = back(g.live or Const(True), Fold.MAX, Const(False))
    yield read.value, Cotangent.of(back(g.value, Fold.SUM, ZERO), live), read.value.dims


def _all_inside(positions: Positions) -> Node:
    return reduce(partial(apply, "bitwise_and"), map(is_inside, positions, positions.values()))


def _checked(dim: str, position: Node, live: Node | None) -> Node:
    """The same position, which raises the read's IndexError where it is live."""
    checked = apply("add", position, Read(Const(0), (dim,), (position,)))
    return checked if live is None else apply("where", live, checked, _NOWHERE)


def _sent_back(
    value: Node,
    fold: Fold,
    nothing: Node,
    positions: Positions,
    over: frozenset[str],
    dimensions: Dimensions,
) -> Node:
    """Folds `value` over dimensions, each element into the place that `positions` give it."""

    def others(dim: str) -> frozenset[str]:
        return frozenset[str]().union(*(at.dims for d, at in positions.items() if d != dim))

    # In a transposition, a dimension is filled by one position while another still runs along it.
    for dim in [dim for dim in positions if dim in others(dim)]:
        twin = dimensions.add(f"{dim}_read", Size(dim))
        value, over = _renamed(value, dim, twin), over - {dim} | {twin}
        positions = {each: _renamed(at, dim, twin) for each, at in positions.items()}

    positions, reached = dict(positions), []
    for dim, position in list(positions.items()):
        if blocks := _solved_in_blocks(dim, position, over - others(dim), dimensions):
            found, member, reach = blocks
            value, over = Reduce(fold, _factors_at(value, found), (member,)), over - found.keys()
            reached.append(apply("less", Index(dim), reach))
            del positions[dim]

    solutions: dict[str, Node] = {}
    unsolved: dict[str, Node] = {}
    for dim, position in positions.items():
        if solution := _solved(dim, position, over - others(dim), dimensions):
            solutions |= solution
        else:
            unsolved[dim] = position
    if solutions:
        value = Read(value, tuple(solutions), tuple(solutions.values()), nothing, checked=False)
        over = over.difference(solutions)

    moving = {dim: at for dim, at in unsolved.items() if at.dims & over}
    if left := over.difference(*(at.dims for at in moving.values())):
        value, over = Reduce(fold, value, tuple(sorted(left))), over - left
    if sum(len(at.dims & over) for at in moving.values()) > len(over):
        value = _scattered_jointly(value, fold, moving, over, dimensions)
    else:
        for dim, at in moving.items():
            value = Scatter(fold, value, tuple(sorted(at.dims & over)), dim, at, checked=False)
    reached += [apply("equal", Index(dim), at) for dim, at in unsolved.items() if dim not in moving]
    for condition in reached:
        value = apply("where", condition, value, nothing)
    return value


def _solved_in_blocks(
    dim: str, position: Node, free: frozenset[str], dimensions: Dimensions
) -> tuple[Positions, str, Node] | None:
    """For `index(O) // size`, or that times `K` plus `index(K)`: as when channels form groups.

    Gives the indices at which the position is `index(dim)`, a new dimension that they run along
    through one block, and the end of the positions that are reached.
    """

    def admits(block: Block) -> bool:
        return block.dim in free and dimensions.facts.divides(block.size, block.dim)

    terms = as_affine(position, admits) or {}
    block = next((by for by in terms if isinstance(by, Block)), None)
    if block is None:
        return None
    step, at = terms.pop(block), {}
    if isinstance(step, Size) and step.dim in free - {block.dim} and terms == {step.dim: Const(1)}:
        at[step.dim] = apply("remainder", Index(dim), step)
    elif terms or step is not Const(1):
        return None
    member = dimensions.add(f"{block.dim}_member", block.size)
    first = apply("multiply", apply("floor_divide", Index(dim), step), block.size)
    at[block.dim] = apply("add", first, Index(member))
    return at, member, apply("multiply", apply("floor_divide", Size(block.dim), block.size), step)


def _factors_at(value: Node, positions: Positions) -> Node:
    """A read of each factor, so that a sum of the product is still a contraction."""

    def read(node: Node) -> Node:
        at = {dim: each for dim, each in positions.items() if dim in node.dims}
        return Read(node, tuple(at), tuple(at.values()), checked=False) if at else node

    is_product = parts(value)[:1] == ("multiply",)
    return value.with_children(list(map(read, value.children))) if is_product else read(value)


def _solved(
    dim: str, position: Node, free: frozenset[str], dimensions: Dimensions
) -> Positions | None:
    """For one of the free dimensions, the index at which the position is `index(dim)`.

    The position's other dimensions are then summed over, so this is the one likely to be longest.
    """
    if (turned := _turned_back(dim, position)) and dim in free:
        return {dim: turned}
    terms = as_affine(position) or {}
    candidates = sorted(by for by in terms if isinstance(by, str) and by in free)
    if not candidates:
        return None
    unknown = min(candidates, key=lambda by: (by != dim, by not in dimensions.of_outputs))
    step = terms.pop(unknown)
    least, most = dimensions.facts.range(step)
    # A step that grows with the sizes would leave nearly all of the terms of that sum empty.
    sparse = len(candidates) > 1 and any(isinstance(node, Size) for node in postorder([step]))
    if least <= 0 <= most or sparse or unknown == BATCH:
        return None

    distance: Node = Index(dim)
    for by, coefficient in terms.items():
        term = apply("multiply", Index(by), coefficient) if isinstance(by, str) else coefficient
        distance = apply("subtract", distance, term)
    if least == most and abs(least) == 1:
        return {unknown: apply("multiply", distance, step)}
    exact = apply("equal", apply("remainder", distance, step), 0)
    return {unknown: apply("where", exact, apply("floor_divide", distance, step), _NOWHERE)}


def _turned_back(dim: str, position: Node) -> Node | None:
    """The inverse of `(index(dim) + shift) % dim`, if the position is that."""
    match parts(position):
        case "remainder", moved, size if size is Size(dim):
            terms = as_affine(moved) or {}
            if terms.keys() == {dim, None} and terms[dim] is Const(1):
                return apply("remainder", apply("subtract", Index(dim), terms[None]), size)
    return None


def _scattered_jointly(
    value: Node, fold: Fold, positions: Positions, over: frozenset[str], dimensions: Dimensions
) -> Node:
    """Where positions run along one dimension together, into one row-major dimension for all."""
    dims = tuple(positions)
    joint = dimensions.add("_".join(dims), size_of(dims))
    place = row_major(dims)
    target = _at(place, positions)
    target = apply("where", _all_inside(positions), target, _NOWHERE)
    flat = Scatter(fold, value, tuple(sorted(over)), joint, target, checked=False)
    return Read(flat, (joint,), (place,), checked=False)


def _renamed(value: Node, dim: str, twin: str) -> Node:
    return _at(value, {dim: Index(twin)})


def _at(value: Node, positions: Positions) -> Node:
    """A read that goes through arithmetic, so that an affine position is still seen to be one."""

    def operands(node: Node) -> tuple[Node, ...]:
        moves = not node.dims.isdisjoint(positions)
        return node.children if moves and isinstance(node, Apply | Cast) else ()

    done: dict[Node, Node] = {}
    for node in postorder([value], operands):
        at = {dim: each for dim, each in positions.items() if dim in node.dims}
        if isinstance(node, Index) or not at:
            done[node] = next(iter(at.values()), node)
        elif operands(node):
            done[node] = node.with_children([done[child] for child in node.children])
        else:
            done[node] = Read(node, tuple(at), tuple(at.values()), checked=False)
    return done[value]
