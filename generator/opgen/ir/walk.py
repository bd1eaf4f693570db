"""Traversal and rewriting of graphs, with no recursion, so that depth is no limit."""

from collections.abc import Callable, Iterable, Iterator

from opgen.ir.nodes import Node, Read, Reduce, Scan, Scatter


def postorder(
    roots: Iterable[Node], children: Callable[[Node], Iterable[Node]] = lambda node: node.children
) -> Iterator[Node]:
    """Each node under the roots once, after its children, in an order fixed by the graph."""
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        parent, pending = stack[-1]
        child = next((node for node in pending if node not in seen), None)
        if child is not None:
            seen.add(child)
            stack.append((child, iter(children(child))))
        else:
            stack.pop()
            if parent is not None:
                yield parent


def rewrite(roots: Iterable[Node], rule: Callable[[Node, Node], Node]) -> dict[Node, Node]:
    """Maps each node to `rule(node, node with its children already rewritten)`."""
    done: dict[Node, Node] = {}
    for node in postorder(roots):
        done[node] = rule(node, node.with_children([done[child] for child in node.children]))
    return done


def users(roots: Iterable[Node]) -> dict[Node, list[Node]]:
    """For each node, in postorder, the nodes that hold it, once for each time that they do."""
    found: dict[Node, list[Node]] = {}
    for node in postorder(roots):
        found[node] = []
        for child in node.children:
            found[child].append(node)
    return found


def crossed(node: Node) -> tuple[str, ...]:
    """The dimensions along which an element of the node draws on other positions."""
    match node:
        case Read():
            return node.along
        case Reduce():
            return node.over
        case Scan():
            return (node.along,)
        case Scatter():
            return (*node.over, node.into)
    return ()
