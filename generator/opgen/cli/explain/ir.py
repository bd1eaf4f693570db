"""Prints an expression graph in the notation of specs."""

from collections import Counter

from opgen.core.terms import spell
from opgen.ir import nodes
from opgen.ir.nodes import Node
from opgen.ir.walk import postorder
from opgen.passes.affine import Block
from opgen.passes.cuts import Stage
from opgen.passes.graph import Graph
from opgen.passes.reads import Load
from opgen.schedule.names import Namer, suggest

_LONGEST = 64
"""Characters in an expression. A longer one gets a line and a name of its own."""
_LEVELS = ("== != < <= > >=", "|", "^", "&", "<< >>", "+ -", "* / // %", "unary", "**", "atom")
_PRECEDENCE = {symbol: n for n, level in enumerate(_LEVELS) for symbol in level.split()}
_ATOM = _PRECEDENCE["atom"]


def listing(graph: Graph) -> list[str]:
    """A `let` for each value that is named, shared or has loops of its own; then the outputs."""
    order = list(postorder(graph.roots))
    uses = Counter([*graph.roots, *(child for node in order for child in node.children)])
    leaves = (node.name for node in order if isinstance(node, nodes.Input | nodes.Attribute))
    namer, printer = Namer({*graph.outputs, *leaves}), _Printer()
    lines = []
    for node in order:
        text, level = printer.spell(node)
        is_result = node in graph.roots and uses[node] == 1
        stands_out = uses[node] > 1 or node in graph.names or isinstance(node, Stage)
        if node.children and not is_result and (stands_out or len(text) > _LONGEST):
            name = namer.claim(suggest(node, graph.names))
            lines.append(f"let {name} = {text}")
            text, level = name, _ATOM
        printer.known[node] = text, level
    lines += [f"{name} = {printer.text(node)}" for name, node in graph.outputs.items()]
    return lines + [f"{name}.fault = {printer.text(node)}" for name, node in graph.faults.items()]


class _Printer:
    def __init__(self) -> None:
        self.known: dict[Node, tuple[str, int]] = {}
        """Each node's text, and how tightly that binds."""

    def text(self, node: Node, context: int = 0) -> str:
        """A node that is no one's child, such as the size of a block, is spelled in place."""
        text, level = self.known.get(node) or self.spell(node)
        return f"({text})" if level < context else text

    def spell(self, node: Node) -> tuple[str, int]:
        if isinstance(node, nodes.Apply) and (symbol := node.primitive.symbol):
            if len(node.arguments) == 1:
                level = _PRECEDENCE["unary"]
                return symbol + self.text(node.arguments[0], level + 1), level
            level, (left, right) = _PRECEDENCE[symbol], node.arguments
            chains = level and symbol != "**"
            first, second = self.text(left, level + (not chains)), self.text(right, level + 1)
            return f"{first} {symbol} {second}", level
        if isinstance(node, nodes.Chosen) and isinstance(node.choice, str):
            return f'{node.name} == "{node.choice}"', 0
        text = self._atom(node)
        return text, _PRECEDENCE["unary"] if text.startswith("-") else _ATOM

    def _atom(self, node: Node) -> str:
        children = [self.text(child) for child in node.children]
        match node:
            case nodes.Const():
                return repr(node.value).lower()
            case nodes.Input():
                return node.name
            case nodes.Attribute():
                return node.name if node.element is None else f"{node.name}[{node.element}]"
            case nodes.Chosen():
                return node.name if node.choice else f"~{node.name}"
            case nodes.Size():
                return node.dim
            case nodes.Index():
                return f"index({node.dim})"
            case nodes.Apply():
                return _call(node.primitive.name, *children)
            case nodes.Cast():
                return _call("cast" if node.rounds else "widen", *children, spell(node.dtype))
            case nodes.Reduce():
                return _call(node.fold, *children, *node.over)
            case nodes.Scan():
                decay = (f"decay = {each}" for each in children[1:])
                return _call(f"cum{node.fold}", children[0], node.along, *decay)
            case nodes.Scatter():
                name = "scatter_add" if node.fold is nodes.Fold.SUM else f"scatter_{node.fold}"
                place = [f"{node.into} = {children[1]}", *["else skip"] * (not node.checked)]
                return _call(name, children[0], *node.over, *place)
            case nodes.Read():
                at = dict(zip(node.along, children[1:], strict=False))
                return self._read(node.value, at, node.fallback)
            case Load():
                return self._read(node.source, self._positions(node), node.fill)
        return _call(type(node).__name__.lower(), *children)

    def _read(self, source: Node, at: dict[str, str], outside: Node | None) -> str:
        places = [f"{dim} = {position}" for dim, position in at.items()]
        places += [f"else {self.text(outside)}"] if outside else []
        return f"{self.text(source, _ATOM)}[{', '.join(places)}]"

    def _positions(self, load: Load) -> dict[str, str]:
        terms = {
            dim: [self.text(at)] for dim, at in zip(load.gathered, load.positions, strict=True)
        }
        for (dim, index), coefficient in zip(load.terms, load.coefficients, strict=True):
            factor = self.text(coefficient, _PRECEDENCE["*"])
            if isinstance(index, Block):
                term = f"{factor} * (index({index.dim}) // {self.text(index.size, _ATOM)})"
            else:
                term = factor if index is None else f"{factor} * index({index})"
            terms.setdefault(dim, []).append(term.removeprefix("1 * "))
        places = {dim: " + ".join(each) for dim, each in terms.items()}
        for dim, divisor in zip(load.divided, load.divisors, strict=True):
            places[dim] = f"({places[dim]}) / {self.text(divisor, _ATOM)}"
        return places


def _call(name: str, *arguments: str) -> str:
    return f"{name}({', '.join(arguments)})"
