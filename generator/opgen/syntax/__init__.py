"""Text to a syntax tree with spans. Nothing outside this package sees Lark."""

from opgen.syntax.diagnostics import Diagnostic, Note, SpecError
from opgen.syntax.parser import parse
from opgen.syntax.source import Source, Span

__all__ = ["Diagnostic", "Note", "Source", "Span", "SpecError", "parse"]
