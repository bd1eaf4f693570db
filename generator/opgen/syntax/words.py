"""Text that the grammar refuses, as a list of words that can be searched, mended and parsed."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from opgen.syntax import tree
from opgen.syntax.diagnostics import Edit
from opgen.syntax.parser import BRACKETS, first_misfit, pattern_of, run_grammar
from opgen.syntax.source import Source, Span

DOUBLE_QUOTES = '"\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033\uff02'
SINGLE_QUOTES = "'\u2018\u2019\u201a\u201b\u2032\uff07"
CONNECTIVES = ("and", "or", "not", "if", "else", "in", "is")
"""Words that are spelled as names, and continue an expression."""

_SYMBOLS = r"\.\.\.|->|===|!==|\*\*=?|//=?|<<|>>|&&|\|\||=>|=<|<>|[-+*/%<>=!:]=|\S"


class Word(NamedTuple):
    text: str
    start: int
    end: int
    """The place of what the user wrote, where a mend has changed `text`."""


Part = str | range
"""Of a mend: new words, or the old ones at these indices."""


@cache
def _pattern() -> re.Pattern[str]:
    double, single = f"[{DOUBLE_QUOTES}]", f"[{SINGLE_QUOTES}]"
    escaped = r"(\\.|(?!\\).)*?"
    words = (
        r"/\*(?s:.*?)(\*/|\Z)",
        pattern_of("STRING"),
        rf"{double}{{3}}(?s:{escaped})({double}{{3}}|\\?\Z)|'''(?s:.*)",
        rf"{double}{escaped}({double}|\\?$)|{single}{escaped}({single}|\\?$)",
        pattern_of("NUMBER"),
        r"(?P<name>(\w|[^\x00-\x7f]){1,128})",  # bounded, since a misfit cuts it short
        _SYMBOLS,
        ".",
    )
    return re.compile(rf"(?P<blank>[ \t\f\n]+|#.*)|{'|'.join(words)}", re.MULTILINE)


def scan(text: Span) -> Iterator[Word]:
    """Any text is words: those of the grammar, those of other languages, or single characters."""
    at = text.start
    while found := _pattern().match(text.source.text, at, text.end):
        word = found[0]
        if found["name"] and (misfit := first_misfit(word)) is not None:
            word = word[: misfit or 1]
        if not found["blank"]:
            yield Word(word, at, at + len(word))
        at += len(word)


@dataclass(frozen=True)
class Piece:
    """The words of a statement, a header or more. It has an empty word at any other index."""

    source: Source
    words: Sequence[Word] = field(repr=False)

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, at: int) -> str:
        return self.words[at].text if 0 <= at < len(self.words) else ""

    def cut(self, start: int, stop: int | None = None) -> Piece:
        return Piece(self.source, self.words[start:stop])

    def find(self, *texts: str, start: int = 0, stop: int | None = None) -> int | None:
        """The first of these words that is in no bracket which opens from `start` on."""
        at = start
        while at < (len(self) if stop is None else stop):
            if self[at] in texts:
                return at
            at = max(at, self.partners.get(at, at)) + 1
        return None

    def span(self, start: int, stop: int | None = None) -> Span:
        """Of one word, or of those from `start` to `stop`. If those are none, a place between."""
        words = self.words[start : start + 1 if stop is None else stop]
        if not words:
            at = self.words[start].start if start < len(self) else self.words[-1].end
            return Span(self.source, at, at)
        return Span(self.source, min(w.start for w in words), max(w.end for w in words))

    def name(self, at: int) -> tree.Name:
        return tree.Name(self.span(at), unicodedata.normalize("NFKC", self[at]))

    def is_name(self, at: int) -> bool:
        return self[at].isidentifier() and self[at] not in CONNECTIVES

    def is_string(self, at: int) -> bool:
        """Also one that never ends."""
        return self[at].lstrip("rR").startswith(('"', "'"))

    def ends_value(self, at: int) -> bool:
        word = self[at]
        literal = word.lstrip(".")[:1].isdecimal() or self.is_string(at)
        return literal or self.is_name(at) or word in (")", "]", "}", "...")

    def indent(self, at: int) -> int | None:
        """The column of a word that is the first on its line."""
        start = self.words[at].start
        newline = self.source.text.rfind("\n", self.words[at - 1].end if at else 0, start)
        return start - newline if newline >= 0 or not at else None

    @cached_property
    def partners(self) -> dict[int, int]:
        """For each bracket that has one. Only a `}` closes a bracket that is not the last."""
        found: dict[int, int] = {}
        opened: list[int] = []
        for at, word in enumerate(self.words):
            if (word.text == "let" and self.is_name(at + 1)) or word.text == "}":
                while opened and self[opened[-1]] != "{":
                    opened.pop()
            if word.text in BRACKETS:
                opened.append(at)
            elif opened and word.text in ("}" if self[opened[-1]] == "{" else ")]"):
                found[at], found[opened[-1]] = opened[-1], at
                opened.pop()
        return found

    @cached_property
    def enclosing(self) -> list[int]:
        """For each word, the bracket that is open there, or else -1."""
        found: list[int] = []
        for at in range(len(self)):
            before = min(at - 1, self.partners.get(at - 1, at))
            opens = at == 0 or self[at - 1] in BRACKETS
            found.append(at - 1 if opens else found[before])
        return found

    def items(self, start: int, stop: int) -> list[range]:
        """What the commas separate."""
        items = []
        while start < stop:
            comma = self.find(",", start=start, stop=stop)
            items.append(range(start, stop if comma is None else comma))
            start = items[-1].stop + 1
        return items

    def edit(self, old: range, parts: Sequence[Part]) -> Edit:
        """What the user would do to put `parts` in place of the words in `old`."""
        texts = (p if isinstance(p, str) else self.span(p.start, p.stop).text for p in parts)
        return Edit(self.span(old.start, old.stop), "".join(texts))

    def replaced(self, old: range, parts: Sequence[Part]) -> Piece:
        place, new = self.span(old.start, old.stop), []
        for part in parts:
            if isinstance(part, str):
                written = scan(Span(Source("", "", part), 0, len(part)))
                new += [Word(word.text, place.start, place.end) for word in written]
            else:
                new += self.words[part.start : part.stop]
        return Piece(self.source, [*self.words[: old.start], *new, *self.words[old.stop :]])

    def parsed(self, opening: str = "", closing: str = "") -> tuple[tree.Definition, ...]:
        """Raises the first syntax error in the words, which these two texts make a definition."""
        texts = [word.text for word in self.words]
        starts = list(accumulate((len(text) + 1 for text in texts[:-1]), initial=len(opening)))

        def locate(start: int, end: int) -> Span:
            first, last = (self.words[max(bisect_right(starts, at) - 1, 0)] for at in (start, end))
            return Span(self.source, min(first.start, last.start), max(first.end, last.end))

        # A line break ends a string that has no last quote.
        return run_grammar(opening + "\n".join(texts) + "\n", locate, closing)


def unparsed(definition: Piece) -> list[tree.Definition]:
    """Its name, if that can be told, so that a call of it is not an error too."""
    at = int(definition.is_name(1))
    if not definition.is_name(at) or (definition[0] in ("op", "fn") and not at):
        return []
    return [tree.BrokenDefinition(definition.span(0, len(definition)), definition.name(at))]
