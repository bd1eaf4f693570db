"""Faults in specs: how they are raised, gathered and shown."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import TypeVar

from opgen.syntax.source import Source, Span

MAX_FAULTS = 100
"""In one run."""

_CONTEXT = 100
"""How many characters of a line are shown on each side of a span's start."""
_LONGEST = 400
"""Of a message or a hint, which may quote any amount of the spec."""
_NOTES = 10
_CANDIDATES = 1000
"""For a misspelled name. Each takes as long to compare as a line takes to check."""

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Note:
    """Another place that bears on a fault."""

    span: Span
    message: str


@dataclass(frozen=True)
class Edit:
    span: Span
    text: str
    """What should stand there."""


@dataclass(frozen=True)
class Diagnostic:
    span: Span
    message: str
    hint: str | None = None
    notes: tuple[Note, ...] = ()
    label: str = ""
    """Said of the span, after its carets."""
    fix: tuple[Edit, ...] = ()
    """The hint, carried out. The edits are in order, and do not overlap."""

    def __str__(self) -> str:
        lines = [f"{self.span}: error: {_brief(self.message)}", *_excerpt(self.span)]
        if self.label:
            lines[-1] += f" {_brief(self.label)}"
        for note in self.notes[:_NOTES]:
            lines += [f"{note.span}: note: {note.message}", *_excerpt(note.span)]
        if self.hint:
            lines.append(f"  hint: {_brief(self.hint)}")
        spelled_out = all(edit.text and edit.text in (self.hint or "") for edit in self.fix)
        if not (spelled_out and len(self.fix) < 2) and (line := _mended_line(self.fix)):
            lines.append(f"  try: {line}")
        return "\n".join(lines)


class SpecError(Exception):
    """One or more faults. Inside the checker, it has none where it follows from an earlier one."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        shown = [str(each) for each in self.diagnostics[:MAX_FAULTS]]
        if len(self.diagnostics) > MAX_FAULTS:
            shown.append(f"These are the first {MAX_FAULTS} errors; there are more.")
        return "\n\n".join(shown)


def fault(
    span: Span, message: str, hint: str | None = None, *notes: Note, fix: Iterable[Edit] = ()
) -> SpecError:
    return SpecError(Diagnostic(span, message, hint, notes, fix=tuple(fix)))


def misspelled(
    span: Span, message: str, word: str, known: Iterable[str], otherwise: str | None = None
) -> SpecError:
    """A fault in the word at `span`, whose hint is the nearest known word or else `otherwise`."""
    if close := closest(word, known):
        return fault(span, message, f"did you mean `{close}`?", fix=[Edit(span, close)])
    return fault(span, message, otherwise)


class Faults:
    """Gathers faults, so that one run reports all that are independent."""

    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}
        self.failed = False

    def add(self, error: SpecError) -> None:
        """Raises all that it has, once those are more than anybody would read."""
        self._found.update(dict.fromkeys(error.diagnostics))
        self.failed = True
        if len(self._found) > MAX_FAULTS:
            self.raise_any()

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """A fault ends the block and no more."""
        try:
            yield
        except SpecError as error:
            self.add(error)

    def raise_any(self) -> None:
        if self.failed:
            found = sorted(self._found, key=lambda d: (d.span.source.path, d.span.start))
            raise SpecError(*found) from None


def each_of(check: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, in which one item's fault does not hide another's."""
    faults, results = Faults(), []
    for item in items:
        try:  # not `gathering`, which costs more than most items do
            results.append(check(item))
        except SpecError as error:
            faults.add(error)
    faults.raise_any()
    return results


def closest(word: str, known: Iterable[str]) -> str | None:
    candidates = sorted(set(islice(known, _CANDIDATES)) - {word})
    close = [each for each in candidates if each.casefold() == word.casefold()]
    close += get_close_matches(
        word[:_CONTEXT], candidates, n=1, cutoff=0.75 if len(word) > 3 else 0.65
    )
    return close[0] if close else None


def mended(fix: Sequence[Edit]) -> str:
    """The text of the edits' file, once they are made."""
    text, parts, at = fix[0].span.source.text, [], 0
    for edit in fix:
        parts += [text[at : edit.span.start], edit.text]
        at = edit.span.end
    return "".join([*parts, text[at:]])


def _mended_line(fix: Sequence[Edit]) -> str:
    """The line on which a fix begins, if the fix changes it."""
    first = fix[0].span
    source = Source(first.source.path, first.source.file, mended(fix))
    line = "".join(_around(Span(source, first.start, first.start)))
    return "" if line == "".join(_around(first)) else line.strip()


def _around(span: Span) -> tuple[str, str]:
    """What is shown of a span's line before its start, and from there on."""
    line, at = span.line_text, span.column - 1
    before = ("..." if at > _CONTEXT else "") + line[max(at - _CONTEXT, 0) : at]
    after = line[at : at + _CONTEXT] + ("..." if len(line) > at + _CONTEXT else "")
    return _printable(before), _printable(after)


def _excerpt(span: Span) -> list[str]:
    before, after = _around(span)
    carets = "^" * max(_width(after[: span.end - span.start]), 1)
    gutter = str(span.line)
    return [
        f"  {gutter} | {before}{after}".rstrip(),
        f"  {' ' * len(gutter)} | {' ' * _width(before)}{carets}",
    ]


def _brief(text: str) -> str:
    half = _LONGEST // 2
    return _printable(text if len(text) <= _LONGEST else f"{text[:half]} ... {text[-half:]}")


def _printable(text: str) -> str:
    """The same number of characters, with none that a terminal would act on."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def _width(text: str) -> int:
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)
