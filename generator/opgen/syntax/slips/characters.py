"""Symbols that word processors, web pages and other languages put in place of a spec's."""

import unicodedata
from collections import defaultdict
from typing import NamedTuple

from opgen.syntax import habits
from opgen.syntax.diagnostics import Diagnostic, Edit, Faults, SpecError
from opgen.syntax.parser import shown
from opgen.syntax.source import Source, Span
from opgen.syntax.words import DOUBLE_QUOTES, SINGLE_QUOTES, Piece, Word, scan

_LOOKALIKES = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\u00d7\u00b7\u22c5\u2217\u2299", "*"),
    **dict.fromkeys("\u00f7\u2215\u2044", "/"),
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2260": "!=",
    "\u2192": "->",
    "\u27f6": "->",
    "\u221e": "inf",
    "\u00b2": " ** 2",
    "\u00b3": " ** 3",
    "\u3001": ",",
    "\u221a": "sqrt",
}
_OPERATORS = {
    "&&": "and",
    "||": "or",
    "!": "not",
    "===": "==",
    "!==": "!=",
    "<>": "!=",
    "=<": "<=",
    "=>": ">=",
    ":=": "=",
}
_NEEDLESS = {";": habits.NO_SEPARATOR, "\\": "a line can break anywhere"}
_COMMENT = "a comment runs from `#` to the end of its line"


class _Swap(NamedTuple):
    message: str
    hint: str
    text: str


def plain_words(text: Span, faults: Faults) -> Piece:
    """The words, with what was meant in place of each such symbol. Repeats are one fault."""
    written = Piece(text.source, list(scan(text)))
    edits: dict[tuple[str, str], list[Edit]] = defaultdict(list)
    words: list[Word] = []
    comment_end = 0
    for at, word in enumerate(written.words):
        if word.start < comment_end:
            continue
        if not (swap := _swap(written, at)):
            words.append(word)
            continue
        edits[swap.message, swap.hint].append(Edit(written.span(at), swap.text))
        if word.text == "//":
            comment_end = (text.source.text.find("\n", word.end) + 1) or text.end
        meant = scan(Span(Source("", "", swap.text), 0, len(swap.text)))
        words += [word._replace(text=each.text) for each in meant]
    for (message, hint), fix in edits.items():
        label = f"and {len(fix) - 1} more in this definition" if len(fix) > 1 else ""
        faults.add(SpecError(Diagnostic(fix[0].span, message, hint, (), label, tuple(fix))))
    return Piece(text.source, words)


def _swap(piece: Piece, at: int) -> _Swap | None:
    word = piece[at]
    if word in _NEEDLESS:
        return _Swap(f"unexpected `{word}`", _NEEDLESS[word], " " if piece.indent(at) else "")
    if (
        word == "=>"
        and piece[at - 1] == ")"
        and piece[at + 1] == "("
        and piece[at + 3] in (":", "=")
    ):
        return _Swap("there is no `=>`", "the arrow is `->`", "->")
    if word in _OPERATORS and not (word == "!" and piece[at - 1] == "..."):
        meant = _OPERATORS[word]
        return _Swap(f"there is no `{word}`", f"it is spelled `{meant}`", _spaced(piece, at, meant))
    if word == "//" and _starts_comment(piece, at):
        return _Swap("`//` divides, and starts no comment", _COMMENT, "#")
    if word.startswith("/*"):
        lines = word[2:].removesuffix("*/").rstrip().replace("\n", "\n#")
        last_on_line = at + 1 == len(piece) or piece.indent(at + 1)
        return _Swap("there is no `/* */`", _COMMENT, f"#{lines}" + "\n" * (not last_on_line))
    if word[0] in DOUBLE_QUOTES + SINGLE_QUOTES:
        return _straightened(word)
    if len(word) > 1 or word.isascii() or word.isidentifier():
        return None
    message = f"unexpected character {shown(word)}"
    if word.isspace():
        return _Swap(message, "it looks like a space; type one in its place", " ")
    if unicodedata.category(word) == "Cf":
        return _Swap(message, "it is invisible; delete it", "")
    meant = _LOOKALIKES.get(word) or unicodedata.normalize("NFKC", word)
    if meant.isascii() and (word in _LOOKALIKES or not meant.isalnum()):
        return _Swap(message, f"type `{meant.strip()}` in its place", meant)
    return None


def _spaced(piece: Piece, at: int, meant: str) -> str:
    """A word that replaces a symbol must not join its neighbours."""
    if not meant.isalpha():
        return meant
    text, word = piece.source.text, piece.words[at]
    before = piece.ends_value(at - 1) and not text[word.start - 1].isspace()
    return " " * before + meant + " " * (not text[word.end : word.end + 1].isspace())


def _starts_comment(piece: Piece, at: int) -> bool:
    """Whether nothing precedes `//` that it could divide, or prose follows it."""
    if not piece.ends_value(at - 1) or piece[at - 1] == "}":
        return True
    for after in range(at + 2, min(at + 8, len(piece))):
        if piece.indent(after) or piece[after] in ("let", "dim", "require", "reference", "example"):
            break
        wordy = piece.is_name(after) or piece[after][0] in SINGLE_QUOTES
        if piece.is_name(after - 1) and wordy and piece[after + 1] not in ("=", "."):
            return True
    return False


def _straightened(string: str) -> _Swap | None:
    quotes = DOUBLE_QUOTES if string[0] in DOUBLE_QUOTES else SINGLE_QUOTES
    count = 3 if len(string) >= 6 and all(c in quotes for c in string[:3]) else 1
    ends = string[:count] + string[-count:]
    if ends.isascii() or len(string) < 2 or not all(c in quotes for c in ends):
        return None
    text = quotes[0] * count + string[count:-count] + quotes[0] * count
    hint = f"a string is written between straight quotes: {quotes[0]}so{quotes[0]}"
    return _Swap("this string has a curly quote", hint, text)
