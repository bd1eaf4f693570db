"""Runs the grammar, and says in a user's words where the text leaves it."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from opgen.syntax import tree
from opgen.syntax.builder import Locate, build
from opgen.syntax.diagnostics import Note, SpecError, fault, misspelled
from opgen.syntax.source import Span

BRACKETS = {"(": ")", "[": "]", "{": "}"}
STATEMENT_WORDS = ("let", "dim", "require", "reference", "example")

_FORMS = {
    "->": "an op is written: op f(x: f32[N]) -> (y: f32[N]) { y = ... }",
    "op": "a file holds only `op` and `fn` definitions, and comments, which start with `#`",
}
"""The hint, where this token could have stood."""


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


def pattern_of(terminal: str) -> str:
    """The regular expression of NAME, NUMBER or STRING."""
    return _lark().get_terminal(terminal).pattern.to_regexp()


def run_grammar(text: str, locate: Locate, closing: str = "") -> tuple[tree.Definition, ...]:
    """Raises the first syntax error. `closing` completes a text that is part of a definition."""
    parser = _lark().parse_interactive(text + closing)
    read: list[Token] = []
    try:
        for token in parser.iter_parse():
            if token.type == "NAME" and (offset := first_misfit(token)) is not None:
                raise _bad_character(text, (token.start_pos or 0) + offset, locate)
            read.append(token)
        parsed = parser.feed_token(Token("$END", ""))
    except UnexpectedCharacters as error:
        raise _bad_character(text, error.pos_in_stream or 0, locate) from None
    except UnexpectedToken as error:
        if read and read[-1] is error.token:
            read.pop()
        ended = error.token.type == "$END" or (error.token.start_pos or 0) >= len(text)
        read = [each for each in read if (each.start_pos or 0) < len(text)]
        raise _bad_token(None if ended else error.token, read, locate) from None
    return build(parsed, locate)


def first_misfit(name: str) -> int | None:
    """The grammar lets any non-ASCII character into a name, and Python only some."""
    if name.isidentifier():
        return None
    return next(at for at, c in enumerate(name) if not (f"_{c}" if at else c).isidentifier())


def shown(character: str) -> str:
    if character.isascii() and character.isprintable():
        return f"`{character}`"
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def _bad_character(text: str, at: int, locate: Locate) -> SpecError:
    span = locate(at, at + 1)
    if text[at] in "\"'":
        if text.startswith(text[at] * 3, at):
            return fault(span, "this string never ends", f"end it with {text[at] * 3}")
        return fault(span, "this string never ends", 'one that spans lines is written """so"""')
    return fault(span, f"unexpected character {shown(text[at])}")


def _bad_token(token: Token | None, read: list[Token], locate: Locate) -> SpecError:
    """With no token, the text ends too soon."""

    def place(token: Token) -> Span:
        return locate(token.start_pos or 0, token.end_pos or 0)

    # The failed parser has already reduced on the bad token, and so forgotten some options.
    parser = _lark().parse_interactive("")
    opened: list[Token] = []
    for each in read:
        parser.feed_token(each)
        if each in BRACKETS:
            opened.append(each)
        elif each in BRACKETS.values():
            opened.pop()
    # `accepts` copies the stack of values for each terminal, which takes long if that is deep.
    stack = parser.parser_state.value_stack
    stack[:] = [None] * len(stack)
    accepted = {_spelled(each) for each in parser.accepts() - {"$END"}}  # type: ignore[no-untyped-call]
    closable = bool(opened) and opened[-1] != "{" and BRACKETS[opened[-1]] in accepted
    hint = next((_FORMS[each] for each in _FORMS if accepted <= {each, "fn"}), None)

    if token is None:
        if closable:
            bracket = opened[-1]
            note = Note(
                place(read[-1]).after, f"a `{BRACKETS[bracket]}` is missing, here or before"
            )
            return fault(place(bracket), f"this `{bracket}` is never closed", None, note)
        message = f"expected {_in_words(accepted)} after {_described(read[-1])}"
        return fault(place(read[-1]).after, message, hint)

    span, notes = place(token), []
    message = f"expected {_in_words(accepted)}, found {_described(token)}"
    if closable and place(opened[-1]).line != span.line:
        notes.append(Note(place(opened[-1]), f"this `{opened[-1]}` is still open"))
    elif token.type == "NAME" and "**" not in accepted:
        return misspelled(span, message, token, filter(str.islower, accepted), hint)
    if token == "=" and "==" in accepted:
        hint = "equality is tested with `==`"
    return fault(span, message, hint, *notes)


def _described(token: Token) -> str:
    return {"STRING": "a string", "NUMBER": "a number"}.get(token.type, f"`{token[:40]}`")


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
        left -= {"NAME", "STRING", "op", "fn", *STATEMENT_WORDS}
    phrases += [f"a {each.lower()}" if each.isupper() else f"`{each}`" for each in sorted(left)]
    return " or ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
