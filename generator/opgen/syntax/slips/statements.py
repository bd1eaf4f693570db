"""Slips in how a statement begins: `return`, loops, `y[i] =`, `+=` and other words for `let`."""

from opgen.syntax import habits
from opgen.syntax.diagnostics import closest
from opgen.syntax.parser import STATEMENT_WORDS
from opgen.syntax.slips import expressions
from opgen.syntax.slips.slip import Header, Rules, Slip, word
from opgen.syntax.words import Part, Piece

UPDATES = ("+=", "-=", "*=", "/=", "//=", "%=", "**=")
BLOCKS = ("for", "while", "if", "elif", "else", "def", "with")

_ONCE = "a name has one value; say it in one expression, or give each step a name with `let`"
_BRANCH = (
    "there is no `if`",
    "choose between values with where(c, a, b); refuse a call with `require`",
)
_FOREIGN = {
    **dict.fromkeys(("for", "while"), ("there are no loops", habits.NO_LOOPS)),
    **dict.fromkeys(("if", "elif", "else"), _BRANCH),
    **dict.fromkeys(
        ("import", "from"), ("there are no imports", "built-ins and all ops are always in scope")
    ),
    "def": ("a helper cannot stand in an op", "write it before or after: fn cube(x) = x * x * x"),
    "raise": ("there is no `raise`", 'state what must hold: require N > 0, "why"'),
}


def _beginning(piece: Piece, _: int, header: Header) -> Slip | None:
    first = piece[0]
    if first in _FOREIGN:
        return Slip(word(0), *_FOREIGN[first])
    if piece[len(piece) - 1] == "," and piece.find(",") == len(piece) - 1 > 0:
        return Slip(word(len(piece) - 1), "unexpected `,`", habits.NO_SEPARATOR, [])
    if first == "return":
        return _returned(piece, header.outputs)
    if first == "assert":
        return Slip(word(0), "there is no `assert`", "it is spelled `require`", ["require"])
    if first == "reference" and piece[1] != "=" and len(piece) > 1 and not piece.is_string(1):
        return _unquoted_reference(piece)
    if first == "let" and piece[1] == "mut" and piece.is_name(2):
        return Slip(word(1), "there is no `mut`", _ONCE, ["let"], range(2))
    if first == "let" and piece[1] == "(" and (end := piece.partners.get(1)):
        return Slip(range(1, end + 1), "the names take no brackets", "drop them", [range(2, end)])
    if first in ("let", "dim"):
        return _target(piece, 1)
    if piece.is_string(0):
        hint = 'the docstring comes first; a reference is written: reference "..."'
        return Slip(word(0), "a string cannot stand alone here", hint)
    if first in STATEMENT_WORDS:
        return None
    return _target(piece, 0) or _other(piece, header.outputs)


def _returned(piece: Piece, outputs: list[str]) -> Slip:
    message, whole = "there is no `return`", range(len(piece))
    bracketed = piece[1] == "(" and piece.partners.get(1) == len(piece) - 1 and len(outputs) > 1
    values = piece.items(1 + bracketed, len(piece) - bracketed)
    if all(len(each) == 1 and piece[each.start] in outputs for each in values):
        return Slip(word(0), message, "an op returns its outputs; delete this", [], whole)
    if len(values) != len(outputs):
        return Slip(word(0), message, f"give each output its value: {[*outputs, 'y'][0]} = ...")
    hint = "give each output its value"
    if len(outputs) == 1:
        return Slip(word(0), message, hint, [f"{outputs[0]} ="])
    return Slip(word(0), message, hint, _assignments(outputs, values), whole)


def _assignments(names: list[str], values: list[range]) -> list[Part]:
    parts: list[Part] = []
    for name, value in zip(names, values, strict=True):
        parts += [f"{'  ' if parts else ''}{name} = ", value]
    return parts


def _unquoted_reference(piece: Piece) -> Slip:
    rest, message = range(1, len(piece)), "a reference is a string"
    if strings := [at for at in rest if piece.is_string(at)]:
        parts: list[Part] | None = ["reference ", word(strings[0])] if len(rest) <= 3 else None
        return Slip(rest, message, 'write reference "..."', parts, range(len(piece)))
    code = piece.span(1, len(piece)).one_line.removeprefix(":").strip()
    return Slip(
        rest, message, "put its Python in quotes", [f'reference "{code}"'], range(len(piece))
    )


def _target(piece: Piece, at: int) -> Slip | None:
    """What follows the name at `at`, where `=` should."""
    follower = piece[at + 1]
    if not piece.is_name(at):
        return None
    if follower in UPDATES:
        return Slip(word(at + 1), f"there is no `{follower}`", _ONCE)
    if follower == "==":
        return Slip(word(at + 1), "`==` compares", "a value is given with `=`", ["="])
    if follower == ":" and (equals := piece.find("=")):
        hint = "it follows from the value; to convert, write cast(e, T)"
        return Slip(range(at + 1, equals), "a name in the body takes no type", hint, [])
    end = piece.partners.get(at + 1, 0) + 1
    if follower == "[" and end > 1 and piece[end] in ("=", *UPDATES):
        place, message = range(at + 1, end), f"`{piece[at]}` is given its value all at once"
        if piece[end] != "=":
            return Slip(place, message, habits.NO_LOOPS)
        items = piece.items(at + 2, end - 1)
        if all(len(i) == 1 and (piece.is_name(i[0]) or piece[i[0]] in (":", "...")) for i in items):
            return Slip(place, message, "a statement applies to every element", [])
        return Slip(place, message, "to treat some places apart, write where(index(N) == 0, a, b)")
    if at and piece[0] == "let" and (equals := piece.find("=")) and piece.find(",", start=equals):
        values = range(equals + 1, len(piece))
        if piece[len(piece) - 1] != "," and piece[2] == ",":
            return Slip(values, "a tuple needs its brackets", "add them", ["(", values, ")"])
    return None


def _other(piece: Piece, outputs: list[str]) -> Slip | None:
    first, equals = piece[0], piece.find("=")
    if equals and piece[1] == ",":
        names = [piece[each.start] for each in piece.items(0, equals)]
        values, blamed = piece.items(equals + 1, len(piece)), range(equals)
        if not set(names) & set(outputs):
            return Slip(
                blamed, "these names are not outputs", "name values with `let`", ["let ", blamed]
            )
        message, hint = "each output takes a statement of its own", "write y = ... for each"
        if len(names) == len(values) and set(names) <= set(outputs):
            return Slip(blamed, message, hint, _assignments(names, values), range(len(piece)))
        return Slip(blamed, message, f"{hint}, after let a, b = ...")
    if piece.is_name(0) and piece[1] not in ("=", "."):
        message = f"a statement cannot start with `{first}`"
        close = closest(first, STATEMENT_WORDS)
        if close and (equals is None or piece.is_name(1)):
            return Slip(word(0), message, f"did you mean `{close}`?", [close])
        if piece.is_name(1) and equals == 2:
            if piece[1] in outputs:
                return Slip(word(0), message, "an output needs only its name", [word(1)], range(2))
            return Slip(word(0), message, "a value is named with `let`", ["let"])
    if equals is None and (piece.ends_value(0) or first in ("(", "-")) and first not in ")]}":
        hint = f"give it to an output, as in {[*outputs, 'y'][0]} = ..., or name it with `let`"
        return Slip(range(len(piece)), "this is not a statement", hint)
    return None


RULES: Rules = {"": _beginning, **expressions.RULES}
