"""Parses a definition that has syntax errors piece by piece, to find all and to keep the rest."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NoReturn

from opgen.syntax import tree
from opgen.syntax.diagnostics import Edit, Faults, Note, SpecError, fault
from opgen.syntax.parser import STATEMENT_WORDS
from opgen.syntax.slips import headers, statements
from opgen.syntax.slips.characters import plain_words
from opgen.syntax.slips.slip import Header, mend
from opgen.syntax.source import Span
from opgen.syntax.words import Piece, unparsed

_OPENERS = (*STATEMENT_WORDS, "return", "assert", "for", "while")
"""Words that a statement begins with, and that more must follow."""
_FORMS = {
    "dim": "it gives a size: dim P = N + 1",
    "example": "it is written: example (x = [1.0, 2.0]) -> (y = [3.0, 4.0])",
}


def recover(text: Span, faults: Faults) -> list[tree.Definition]:
    piece = plain_words(text, faults)
    starts = [at for at in range(len(piece)) if not at or _begins_definition(piece, at)]
    definitions: list[tree.Definition] = []
    for start, stop in zip(starts, [*starts[1:], None], strict=False):
        part = piece.cut(start, stop)
        if not _looks_like_definition(part, 0):
            with faults.gathering():
                definitions += _between(part)
            definitions += unparsed(part) if part[0] in ("op", "fn") else []
            continue
        try:
            definitions += _fn(part, faults) if _is_fn(part) else [_op(part, faults)]
        except SpecError as error:
            faults.add(error)
            definitions += unparsed(part)
    return definitions


def _between(piece: Piece) -> tuple[tree.Definition, ...]:
    """What stands outside any definition."""
    if piece[0] == "@":
        raise fault(piece.span(0, 2), "there are no decorators", "`op` and `fn` need none")
    return piece.parsed()


def _looks_like_definition(piece: Piece, at: int) -> bool:
    """Whatever its keyword, and even with none."""
    if piece.is_name(at) and piece.is_name(at + 1):
        return piece[at + 2] in ("(", "<") or piece[at] in ("op", "fn")
    typed = piece[at + 1] in ("(", "<") and piece[at + 3] == ":"
    return piece.is_name(at) and typed


def _begins_definition(piece: Piece, at: int) -> bool:
    if piece[at] in _OPENERS or not _looks_like_definition(piece, at):
        return False
    return piece[at - 1] == "}" or (piece.indent(at) == 1 and piece[at - 1] not in ("op", "fn"))


def _is_fn(piece: Piece) -> bool:
    if piece[0] in ("op", "fn"):
        return piece[0] == "fn"
    return piece[2] == "(" and piece[piece.partners.get(2, 0) + 1] == "="


def _fn(piece: Piece, faults: Faults) -> tuple[tree.Definition, ...]:
    return mend(piece, headers.FN_RULES, Header(), faults).parsed()


def _op(piece: Piece, faults: Faults) -> tree.OpDefinition:
    """Raises if the header is beyond mending, once it has reported the errors of the body."""
    brace = next((at for at in range(len(piece)) if piece[at] == "{"), None)
    if brace is None:
        _refuse_without_braces(piece, faults)
    end = piece.partners.get(brace, len(piece))
    if end == len(piece):
        if piece.is_string(end - 1):
            _parse_docstring(piece.cut(end - 1))  # If it never ends, it has taken the `}`.
        after = piece.span(end - 1).after
        note = Note(after, "the op seems to end here")
        fix = [Edit(after, "\n}")]
        faults.add(fault(piece.span(brace), "this `{` is never closed", "add a `}`", note, fix=fix))
    elif end + 1 < len(piece):
        with faults.gathering():
            _between(piece.cut(end + 1))

    op = None
    with faults.gathering():
        op = _header(piece.cut(0, brace), faults)
    body = piece.cut(brace + 1, end)
    found: list[tree.Statement] = []
    if body.is_string(0):
        with faults.gathering():
            _parse_docstring(body.cut(0, 1))
    for part in _statements(body.cut(body.is_string(0))):
        found += _statement(part, Header(op), faults)
    # What stands after the `}` may have been meant to stand before it.
    found += [_broken(piece.cut(end + 1))] if end + 1 < len(piece) else []
    if op is None:
        raise SpecError
    return replace(op, span=piece.span(0, end + 1), body=tuple(found))


def _header(piece: Piece, faults: Faults) -> tree.OpDefinition:
    op = mend(piece, headers.OP_RULES, Header(), faults).parsed(closing="{}")[-1]
    assert isinstance(op, tree.OpDefinition)
    return op


def _refuse_without_braces(piece: Piece, faults: Faults) -> NoReturn:
    """The header ends with its outputs, or else at a `:`, as in Python."""
    if piece[0] != "op":
        mend(piece, headers.OP_RULES, Header(), faults)
        raise SpecError
    arrow, colon = piece.find("->"), piece.find(":", start=piece.find("(") or 0)
    last = piece.partners.get(arrow + 1) if arrow else None
    stop = last + 1 if last else colon or len(piece)
    _header(piece.cut(0, stop), faults)
    span = piece.span(stop) if piece[stop] == ":" else piece.span(stop - 1).after
    fix = [Edit(span, " {")]
    if piece[len(piece) - 1] != "}":
        fix.append(Edit(piece.span(len(piece) - 1).after, "\n}"))
    hint = "an op's body stands between `{` and `}`"
    raise fault(span, "expected `{`", hint, fix=fix if piece[stop] != "=" else ())


def _parse_docstring(string: Piece) -> None:
    string.parsed("op f() -> () {", "}")


def _statement(piece: Piece, header: Header, faults: Faults) -> tuple[tree.Statement, ...]:
    try:
        if not (meant := mend(piece, statements.RULES, header, faults)):
            return ()
        op, *rest = meant.parsed('op f() -> () { "" ', "}")
    except SpecError as error:
        form = _FORMS.get(piece[0])
        faults.add(SpecError(*(replace(d, hint=d.hint or form) for d in error.diagnostics)))
        return (_broken(piece),)
    return op.body if isinstance(op, tree.OpDefinition) and not rest else (_broken(piece),)


def _broken(piece: Piece) -> tree.Broken:
    names = tuple(piece.name(at) for at in range(len(piece)) if piece.is_name(at))
    return tree.Broken(piece.span(0, len(piece)), names)


def _statements(body: Piece) -> Iterator[Piece]:
    """A bracket that is never closed ends with its statement. A loop takes in what is indented."""
    start = at = 0
    while at < len(body):
        if at > start and _begins_statement(body, at, start):
            yield body.cut(start, at)
            start = at
        at = max(at, body.partners.get(at, at)) + 1
    if start < len(body):
        yield body.cut(start)


def _begins_statement(body: Piece, at: int, start: int) -> bool:
    """Whether the word at `at` does, after the statement that begins at `start`."""
    indent, first = body.indent(at), body[start]
    outdented = indent is not None and indent <= (body.indent(start) or indent)
    if first in statements.BLOCKS:
        return body[at] not in ("else", "elif", "{") and (outdented or body[at - 1] == "}")
    if at == start + 1 and (first in _OPENERS or indent is None):
        return False
    unfinished = not body.ends_value(at - 1)
    after = body.partners.get(at + 1, at) + 1 if body[at + 1] == "[" else at + 1
    assigns = body[after] in ("=", *statements.UPDATES) or (body[after], body[at + 3]) == (".", "=")
    if body[at] in _OPENERS and body[at + 1] not in (",", ")", "]", ""):
        return not unfinished or (outdented and (body[at] != "dim" or body.is_name(at + 1)))
    if body.is_name(at) and assigns:
        if unfinished:
            lists_names = body[at - 1] == "," and body.find("=", start=start, stop=at) is None
            return outdented and not lists_names and body[at - 1] not in (".", "(", "[")
        return indent is not None or (first, at) != ("let", start + 2)
    if unfinished or indent is None:
        return False
    if body.is_string(at):
        return first != "reference"
    return body.is_name(at) or (body[at] == "if" and outdented)
