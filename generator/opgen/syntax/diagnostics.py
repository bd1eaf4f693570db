"""Faults in specs: how they are raised, gathered and shown."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches

from opgen.syntax.source import Span

_CONTEXT = 100
"""How many characters of a line are shown on each side of a span's start."""


@dataclass(frozen=True)
class Note:
    """Another place that bears on a fault."""

    span: Span
    message: str


@dataclass(frozen=True)
class Diagnostic:
    span: Span
    message: str
    hint: str | None = None
    notes: tuple[Note, ...] = ()
    label: str = ""
    """Said of the span, after its carets."""

    def __str__(self) -> str:
        lines = [f"{self.span}: error: {_printable(self.message)}", *_excerpt(self.span)]
        if self.label:
            lines[-1] += f" {_printable(self.label)}"
        for note in self.notes:
            lines += [f"{note.span}: note: {note.message}", *_excerpt(note.span)]
        if self.hint:
            lines.append(f"  hint: {_printable(self.hint)}")
        return "\n".join(lines)


class SpecError(Exception):
    """One or more faults. Inside the checker, it has none where it follows from an earlier one."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def fault(span: Span, message: str, hint: str | None = None, *notes: Note) -> SpecError:
    return SpecError(Diagnostic(span, message, hint, notes))


class Faults:
    """Gathers faults, so that one run reports all that are independent."""

    def __init__(self) -> None:
        self._found: list[Diagnostic] = []
        self.failed = False

    def add(self, error: SpecError) -> None:
        self._found += error.diagnostics
        self.failed = True

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """A fault ends the block and no more."""
        try:
            yield
        except SpecError as error:
            self.add(error)

    def raise_any(self) -> None:
        if self.failed:
            found = dict.fromkeys(self._found)
            raise SpecError(*sorted(found, key=lambda d: (d.span.source.path, d.span.start)))


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    candidates = sorted(set(known) - {word})
    close = [each for each in candidates if each.casefold() == word.casefold()]
    close += get_close_matches(word, candidates, n=1, cutoff=0.65)
    return f"did you mean `{close[0]}`?" if close else None


def _excerpt(span: Span) -> list[str]:
    line, at = span.line_text, span.column - 1
    before = ("..." if at > _CONTEXT else "") + line[max(at - _CONTEXT, 0) : at]
    after = line[at : at + _CONTEXT] + ("..." if len(line) > at + _CONTEXT else "")
    before, after = _printable(before), _printable(after)
    carets = "^" * max(_width(after[: span.end - span.start]), 1)
    gutter = str(span.line)
    return [
        f"  {gutter} | {before}{after}".rstrip(),
        f"  {' ' * len(gutter)} | {' ' * _width(before)}{carets}",
    ]


def _printable(text: str) -> str:
    """The same number of characters, with none that a terminal would act on."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def _width(text: str) -> int:
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
