"""Cuts a file into definitions, so that each is parsed apart, and only if it is wanted."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from opgen.syntax import tree
from opgen.syntax.diagnostics import Faults, SpecError, fault
from opgen.syntax.parser import pattern_of, run_grammar
from opgen.syntax.recovery import recover
from opgen.syntax.source import Source, Span
from opgen.syntax.words import Piece, scan, unparsed

MAX_WORDS = 250_000
"""The names, numbers, strings and symbols of one definition."""


def parse(source: Source, faults: Faults) -> list[tree.Definition]:
    """What a syntax error spoils is left `Broken`, and the rest is as if there were none."""
    definitions: list[tree.Definition] = []
    at = 0
    while at < len(source.text):
        text = Span(source, at, _next_start(source.text, at))
        try:
            definitions += parse_definition(text)
        except SpecError as error:
            # A string that was never ended has hidden the next definition.
            if hidden := _head("\n").search(source.text, at, text.end):
                text = Span(source, at, hidden.start() + 1)
            definitions += _salvaged(text, error, faults)
        at = text.end
    return definitions


def outline(source: Source) -> Iterator[tuple[str, str, Span]]:
    """The keyword, the name and the text of each definition, in a file that has no error."""
    at = 0
    while at < len(source.text):
        head, end = _head().match(source.text, at), _next_start(source.text, at)
        if head:
            yield head["keyword"], head["name"], Span(source, at, end)
        at = end


def parse_definition(text: Span) -> tuple[tree.Definition, ...]:
    """Raises the first syntax error."""
    if _too_long(text):
        message = f"this definition has more than {MAX_WORDS:,} names, numbers and symbols"
        first = next(scan(text))
        raise fault(Span(text.source, first.start, first.end), message, "split it into several")

    def locate(start: int, end: int) -> Span:
        return Span(text.source, text.start + start, text.start + end)

    return run_grammar(text.text, locate)


def _too_long(text: Span) -> bool:
    return text.end - text.start > MAX_WORDS and any(islice(scan(text), MAX_WORDS, None))


def _salvaged(text: Span, error: SpecError, faults: Faults) -> list[tree.Definition]:
    found = Faults()
    if _too_long(text):
        definitions = unparsed(Piece(text.source, list(islice(scan(text), 2))))
    else:
        definitions = recover(text, found)
    with faults.gathering():
        found.raise_any()
        raise error  # The parts are right, and the whole is not.
    return definitions


@cache
def _head(before: str = "") -> re.Pattern[str]:
    name, blank = pattern_of("NAME"), r"[ \t\f\n]"
    return re.compile(
        rf"{before}(?P<keyword>op|fn){blank}+(?!(and|or)\b)(?=(?P<name>{name}))(?P=name){blank}*[(<]"
    )


@cache
def _landmarks() -> re.Pattern[str]:
    string = rf"{pattern_of('STRING')}|(?s:(\"\"\"|''').*)|[\"'].*"
    return re.compile(rf"#.*|{string}|[{{}}]|(?<!\w)(?<![^\x00-\x7f]){_head().pattern}")


def _next_start(text: str, start: int) -> int:
    """Where the first definition after `start` begins, or else the end of the text."""
    in_body = False
    for found in _landmarks().finditer(text, start):
        if found[0] in ("{", "}"):
            in_body = found[0] == "{"
        # In a body, `op` can be a value that ends the statement before an `example (`.
        statement = in_body and found["name"] in ("example", "require")
        if found["name"] and found.start() > start and not statement:
            return found.start()
    return len(text)
