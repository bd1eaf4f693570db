"""Names for generated code: the spec's own where they are free, and never one that is taken."""

import keyword
from collections.abc import Iterable, Mapping

from opgen.core.dtypes import DType
from opgen.core.primitives import PRIMITIVES
from opgen.core.signature import BATCH
from opgen.core.terms import Mapped, Promoted, Term, spell
from opgen.ir.nodes import (
    Apply,
    Attribute,
    Cast,
    Chosen,
    Fold,
    Index,
    Input,
    Node,
    Reduce,
    Scan,
    Scatter,
    Size,
)
from opgen.passes.cuts import Stored
from opgen.passes.faults import Outside
from opgen.passes.reads import Load

_LONGEST_HINT = 24
_RESULTS = {"+": "total", "-": "difference", "*": "product", "/": "quotient"}

RESERVED = frozenset(
    {
        *keyword.kwlist,
        *(name for name, primitive in PRIMITIVES.items() if primitive.symbol in (None, "**")),
        *(f"running_{fold}" for fold in Fold),
        *(
            "accumulate",
            "advance",
            "cast",
            "conform",
            "has",
            "identity",
            "outside",
            "padded",
            "report",
        ),
        *("result", "scatter", "sweep", "tiles", "frame", "call", "inf", "nan"),
        *("l", "I", "O"),  # which read as digits
    }
)


class Namer:
    def __init__(self, taken: Iterable[str] = RESERVED) -> None:
        self.taken = set(taken)

    def claim(self, hint: str) -> str:
        name, number = hint, 1
        if name in RESERVED:
            name = hint = f"{hint}_"
        while name in self.taken:
            number += 1
            name = f"{hint.rstrip('_')}_{number}"
        self.taken.add(name)
        return name


def dim_name(dim: str) -> str:
    return "batch" if dim == BATCH else dim.rpartition(".")[2]


def term_name(term: Term) -> str:
    if isinstance(term, Mapped):
        return f"{term.function}_{term_name(term.argument)}"
    if isinstance(term, Promoted):
        return "_or_".join(map(term_name, term.members))
    return "boolean" if term is DType.bool else spell(term)


def suggest(node: Node, names: Mapping[Node, str]) -> str:
    """The spec's name for the value, or else one that says what it is."""
    if (own := _own_name(node, names)) is not None:
        return own
    match node:
        case Reduce() | Scan() | Scatter():
            kind = {Reduce: "", Scan: "cum", Scatter: "scatter_"}[type(node)] + node.fold
        case Apply() if node.primitive.symbol:
            is_test = node.type.members == (DType.bool,)
            return "condition" if is_test else _RESULTS.get(node.primitive.symbol, "value")
        case Apply():
            kind = node.primitive.name
        case Stored():
            return suggest(node.value, names)
        case Load():
            return f"{suggest(node.source, names)}_value"
        case Outside():
            return "fault"
        case _:
            kind = "cast" if isinstance(node, Cast) else "value"
    subject = next(filter(None, (_own_name(child, names) for child in node.children[:1])), "value")
    return f"{kind}_{subject}"[:_LONGEST_HINT]


def _own_name(node: Node, names: Mapping[Node, str]) -> str | None:
    match node:
        case Input():
            return node.name
        case Attribute():
            return node.name if node.element is None else f"{node.name}_{node.element}"
        case Size():
            return dim_name(node.dim)
        case Index():
            return f"index_{dim_name(node.dim)}"
        case Chosen():
            plain = isinstance(node.choice, str) and f"_{node.choice}".isidentifier()
            return (
                f"{node.name}_is_{node.choice}"
                if plain and str(node.choice).isascii()
                else node.name
            )
    return names.get(node)
