"""Runs the grammar, and says in a user's words where the text leaves it."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from opgen.syntax import tree
from opgen.syntax.builder import build
from opgen.syntax.diagnostics import Note, SpecError, did_you_mean, fault
from opgen.syntax.source import Source, Span

_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_STATEMENT_WORDS = ("let", "dim", "require", "reference", "example")
_HABITS = {
    ";": "statements need nothing between them",
    "@": "a matrix product is a sum over the shared dimension: sum(a * b, K)",
    "!": "negation is spelled `not`",
    "&": "`&&` is spelled `and`",
    "|": "`||` is spelled `or`",
    "?": "a choice is spelled where(condition, a, b)",
    "if": "a choice is spelled where(condition, a, b)",
    "for": "there are no loops: name a dimension in sum(e, N), cumsum(e, N) or index(N)",
    "return": "give each output its value: y = ...",
    "def": "a definition starts with `op` or `fn`",
    "//": "a comment starts with `#`",
}


class _WholeWords(PostLex):
    """Where no name can stand, the lexer would otherwise read `operator` as `op erator`."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def _lark() -> Lark:
    grammar = files("opgen.grammar").joinpath("opspec.lark").read_text(encoding="utf-8")
    return Lark(
        grammar, parser="lalr", lexer="contextual", propagate_positions=True, postlex=_WholeWords()
    )


def parse(source: Source) -> tuple[tree.Definition, ...]:
    parser = _lark().parse_interactive(source.text)
    read: list[Token] = []
    try:
        for token in parser.iter_parse():
            if token.type == "NAME":
                _check_word(source, token)
            read.append(token)
        parsed = parser.feed_token(Token("$END", ""))
    except UnexpectedCharacters as error:
        raise _bad_character(source, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        if read and read[-1] is error.token:
            read.pop()
        raise _bad_token(source, error.token, read) from None
    return build(parsed, source)


def _span(source: Source, token: Token) -> Span:
    return Span(source, token.start_pos or 0, (token.start_pos or 0) + len(token))


def _check_word(source: Source, word: Token) -> None:
    """The grammar lets any non-ASCII character into a name, and Python only some."""
    for offset, character in enumerate(word):
        if not (f"_{character}" if offset else character).isidentifier():
            raise _bad_character(source, _span(source, word).start + offset)


def _bad_character(source: Source, at: int) -> SpecError:
    character, span = source.text[at], Span(source, at, at + 1)
    if character in "\"'":
        return fault(span, "this string never ends", 'one that spans lines is written """so"""')
    shown = f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()
    if character.isascii() and character.isprintable():
        shown = f"`{character}`"
    return fault(span, f"unexpected character {shown}", _HABITS.get(character))


def _bad_token(source: Source, token: Token, read: list[Token]) -> SpecError:
    # The failed parser has already reduced on the bad token, and so forgotten some options.
    parser = _lark().parse_interactive("")
    opened: list[Token] = []
    for each in read:
        parser.feed_token(each)
        if each in _BRACKETS:
            opened.append(each)
        elif each in _BRACKETS.values():
            opened.pop()
    terminals = parser.accepts()  # type: ignore[no-untyped-call]
    accepted = {_spelled(terminal) for terminal in terminals - {"$END"}}

    if token.type == "$END":
        end = _span(source, read[-1]).end
        span, found = Span(source, end, end), "the end of the file"
    else:
        span = _span(source, token)
        found = {"STRING": "a string", "NUMBER": "a number"}.get(token.type, f"`{token[:40]}`")

    last = read[-1] if read else Token("", "")
    if last.type == "NAME" and accepted == {"=", "."}:
        hint = _HABITS.get(last) or did_you_mean(last, _STATEMENT_WORDS)
        if hint:
            return fault(_span(source, last), f"a statement cannot start with `{last}`", hint)
        hint = "a name is given its value once, as in `let a = ...` or `y = ...`"
        return fault(span, f"expected `=` after `{last}`, found {found}", hint)

    notes = []
    if opened and _BRACKETS[opened[-1]] in accepted:
        bracket = _span(source, opened[-1])
        if bracket.line != span.line:
            notes.append(Note(bracket, f"this `{opened[-1]}` is still open"))
    hint = _HABITS.get(token) or did_you_mean(token, filter(str.islower, accepted))
    return fault(span, f"expected {_in_words(accepted)}, found {found}", hint, *notes)


def _spelled(terminal: str) -> str:
    """The text of a fixed token, or else NAME, NUMBER or STRING."""
    pattern = _lark().get_terminal(terminal).pattern
    return pattern.value if pattern.type == "str" else terminal


def _in_words(accepted: set[str]) -> str:
    phrases = []
    left = set(accepted)
    if "~" in left:
        phrases.append("a value")
        left -= {"NAME", "NUMBER", "STRING", "...", "(", "[", "-", "~", "not", "else", "=", "."}
    if "**" in left:
        phrases.append("an operator")
        left &= {"NAME", ",", ")", "]", "}", "let", "op", "fn"}
    if "let" in left:
        phrases.append("a statement")
        left -= {"NAME", "STRING", "op", "fn", *_STATEMENT_WORDS}
    phrases += [f"a {each.lower()}" if each.isupper() else f"`{each}`" for each in sorted(left)]
    return " or ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
