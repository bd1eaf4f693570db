"""Text to a syntax tree with spans. Nothing outside this package sees Lark."""

from opgen.syntax.definitions import outline, parse, parse_definition
from opgen.syntax.diagnostics import Diagnostic, Edit, Note, SpecError
from opgen.syntax.source import Source, Span

__all__ = [
    "Diagnostic",
    "Edit",
    "Note",
    "Source",
    "Span",
    "SpecError",
    "outline",
    "parse",
    "parse_definition",
]
