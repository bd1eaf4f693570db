"""A spec's text, and places in it."""

from dataclasses import dataclass, field
from typing import Self


@dataclass(frozen=True)
class Source:
    path: str
    """As messages show it."""
    file: str
    """The path below the specs folder, with forward slashes."""
    text: str = field(repr=False)

    @classmethod
    def of(cls, path: str, file: str, text: str) -> Self:
        """Drops a byte-order mark and makes each line end a line feed."""
        lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return cls(path, file, lines)


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line}:{self.column}"

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def one_line(self) -> str:
        """The text, for a message."""
        *lines, last = self.text.split("\n")
        return " ".join([*(line.partition("#")[0].strip() for line in lines), last.strip()])

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        """In characters, from 1."""
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def line_text(self) -> str:
        """The whole line on which the span starts."""
        text = self.source.text
        end = text.find("\n", self.start)
        return text[self.start - self.column + 1 : len(text) if end < 0 else end]

    @property
    def before(self) -> "Span":
        """The empty span at its start."""
        return Span(self.source, self.start, self.start)

    @property
    def after(self) -> "Span":
        return Span(self.source, self.end, self.end)

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)
