"""What a rule finds, and how rules are applied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from opgen.syntax import tree
from opgen.syntax.diagnostics import Faults, fault
from opgen.syntax.words import Part, Piece

_MAX_SLIPS = 20
"""In one statement or header. Each takes time in proportion to its length."""


@dataclass(frozen=True)
class Slip:
    blamed: range
    message: str
    hint: str
    parts: Sequence[Part] | None = None
    """What was certainly meant, so that checking can go on with it."""
    old: range | None = None
    """The words that `parts` replace, if not those that are blamed."""


@dataclass(frozen=True)
class Header:
    """What the rules for a body know of its op."""

    op: tree.OpDefinition | None = None

    @property
    def outputs(self) -> list[str]:
        return [output.name.text for output in self.op.outputs] if self.op else []

    def annotation(self, name: str) -> tree.Annotation | None:
        declared = (*self.op.parameters, *self.op.outputs) if self.op else ()
        found = next((each.annotation for each in declared if each.name.text == name), None)
        return found if isinstance(found, tree.Annotation) else None

    def dims(self, name: str) -> list[str]:
        annotation = self.annotation(name)
        return [extent.dim.span.text for extent in (annotation and annotation.shape) or ()]


Rule = Callable[[Piece, int, Header], Slip | None]
Rules = Mapping[str, Rule]
"""By the word that each looks at. That of "" looks at the first word, whatever it is."""


def word(at: int) -> range:
    return range(at, at + 1)


def mend(piece: Piece, rules: Rules, header: Header, faults: Faults) -> Piece:
    """Reports each slip and goes on with what was meant. Raises one that leaves that in doubt."""
    for _ in range(_MAX_SLIPS):
        looks = [("", 0), *((each.text, at) for at, each in enumerate(piece.words))]
        found = (rules[text](piece, at, header) for text, at in looks if text in rules)
        if not piece or not (slip := next(filter(None, found), None)):
            break
        span = piece.span(slip.blamed.start, slip.blamed.stop)
        if slip.parts is None:
            raise fault(span, slip.message, slip.hint)
        old = slip.blamed if slip.old is None else slip.old
        faults.add(fault(span, slip.message, slip.hint, fix=[piece.edit(old, slip.parts)]))
        piece = piece.replaced(old, slip.parts)
    return piece
