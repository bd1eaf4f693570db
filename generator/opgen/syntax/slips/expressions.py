"""Slips inside an expression: modules, methods, conditionals, slices and `@`."""

from opgen.syntax import habits
from opgen.syntax.parser import BRACKETS
from opgen.syntax.slips.slip import Header, Rule, Rules, Slip, word
from opgen.syntax.words import Part, Piece

_CHOOSE = "`where` chooses, element by element"
_SLICE = (
    "read at computed positions: with `dim P = N - 1`, x[1:] is x[N = index(P) + 1];"
    " x[::-1] is x[N = N - 1 - index(N)]"
)


def _start_of_expression(piece: Piece, at: int) -> int:
    """Of the one that ends before this word."""
    while at > 0 and piece[at - 1] not in (*BRACKETS, ",", "=", "else", "require"):
        at = min(at - 1, piece.partners.get(at - 1, at))
    return at


def _end_of_expression(piece: Piece, at: int) -> int:
    return piece.find(",", *BRACKETS.values(), start=at) or len(piece)


def _start_of_operand(piece: Piece, at: int) -> int:
    """Of the name, call, read or bracket that ends before this word."""
    while piece[at - 1] in (")", "]") and at - 1 in piece.partners:
        at = piece.partners[at - 1]
        if not piece.ends_value(at - 1) or at == 1:
            return at
    return at - 3 if piece[at - 2] == "." and at > 2 else at - 1


def _conditional(piece: Piece, at: int, _: Header) -> Slip:
    """`a if c else b`, or `c ? a : b`."""
    python = piece[at] == "if"
    message = f"there is no `{'a if c else b' if python else 'c ? a : b'}`"
    start, end = _start_of_expression(piece, at), _end_of_expression(piece, at)
    middle = piece.find("else" if python else ":", start=at, stop=end)
    if middle is None or not start < at < middle - 1 < end - 2:
        return Slip(word(at), message, f"{_CHOOSE}: where(c, a, b)")
    left, right, other = range(start, at), range(at + 1, middle), range(middle + 1, end)
    condition, chosen = (right, left) if python else (left, right)
    parts: list[Part] = ["where(", condition, ", ", chosen, ", ", other, ")"]
    return Slip(word(at), message, _CHOOSE, parts, range(start, end))


def module(piece: Piece, at: int, header: Header) -> Slip | None:
    """`np.exp`, at its dot."""
    if piece[at - 1] not in habits.MODULES or header.annotation(piece[at - 1]):
        return None
    while piece[at] == "." and piece[at + 1].isidentifier():
        at += 2
    first = _start_of_module(piece, at - 1)
    name, whole, called = piece[at - 1], range(first, at), piece[at] == "("
    message = f"there is no `{piece[first]}.` here"
    if name in habits.ADVICE:
        return Slip(whole, f"there is no `{piece.span(first, at).text}`", habits.ADVICE[name])
    known = habits.RENAMED if called else {**habits.CONSTANTS, **habits.DTYPES, "e": "exp(1)"}
    meant = known.get(name, name)
    return Slip(whole, message, f"built-ins need no module: write `{meant}`", [meant])


def _start_of_module(piece: Piece, at: int) -> int:
    while piece[at - 1] == ".":
        at -= 2
    return at


def _member(piece: Piece, at: int, header: Header) -> Slip | None:
    name = piece[at + 1]
    if name == "grad" or not name.isidentifier() or not piece.ends_value(at - 1):
        return None
    if slip := module(piece, at, header):
        return slip
    owner = range(_start_of_operand(piece, at), at)
    blamed, message = range(at, at + 2), f"there is no `.{name}`"
    end = piece.partners.get(at + 2, at + 1) + 1 if piece[at + 2] in ("(", "[") else at + 2
    arguments, whole = range(at + 3, end - 1), range(owner.start, end)

    annotation = header.annotation(piece[at - 1]) if len(owner) == 1 else None
    if name in ("shape", "size") and annotation:
        axis = "".join(piece[each] for each in arguments)
        if dim := _dimension_at(axis, header.dims(piece[at - 1])):
            return Slip(blamed, message, "the name of a dimension is its size", [dim], whole)
    if name == "dtype" and annotation:
        parts: list[Part] = [annotation.dtype.span.text]
        return Slip(blamed, message, "name it as the signature does", parts, range(at - 1, at + 2))
    if name in habits.ADVICE:
        return Slip(blamed, message, habits.ADVICE[name])
    if name in ("real", "imag") and piece[at + 2] != "(":
        parts, whole = [f"{name}(", owner, ")"], range(owner.start, at + 2)
    elif piece[at + 2] != "(" or end == at + 2:
        return Slip(blamed, message, "only `.grad` follows a name; a function is called as f(x)")
    elif name in habits.CONVERSIONS and not arguments:
        parts = ["cast(", owner, f", {habits.CONVERSIONS[name]})"]
    else:
        more: list[Part] = [", ", arguments] if arguments else []
        parts = [f"{habits.RENAMED.get(name, name)}(", owner, *more, ")"]
    return Slip(blamed, message, "values have no methods; call a function", parts, whole)


def _dimension_at(axis: str, dims: list[str]) -> str | None:
    digits = axis.removeprefix("-")
    return habits.dimension_at(int(axis), dims) if len(digits) == 1 and digits.isdecimal() else None


def _colon(piece: Piece, at: int, _: Header) -> Slip | None:
    opening = piece.enclosing[at]
    if piece[opening] != "[" or opening not in piece.partners:
        return None
    whole = range(opening, piece.partners[opening] + 1)
    if all(piece[each] in (":", ",", "...", "None") for each in whole[1:-1]):
        return Slip(whole, "no axis needs to be kept or added", habits.BY_NAME, [])
    return Slip(whole, "there are no slices", _SLICE)


def _matrix_product(piece: Piece, at: int, header: Header) -> Slip:
    left, right = header.dims(piece[at - 1]), header.dims(piece[at + 1])
    plain = piece[at - 2] in ("=", "(", ",", "+", "-") and piece[at + 2] not in (".", "[", "**")
    message = "there is no `@`"
    if plain and left and left[-1] != "..." and left[-1] in right[-2:][:1] + right[-1:]:
        parts: list[Part] = ["sum(", word(at - 1), " * ", word(at + 1), f", {left[-1]})"]
        hint = "multiply, and sum over the shared dimension"
        return Slip(word(at), message, hint, parts, range(at - 1, at + 2))
    return Slip(word(at), message, habits.PRODUCT)


def _plus(piece: Piece, at: int, _: Header) -> Slip | None:
    if piece[at - 1] not in ("=", "(", "[", ","):
        return None
    return Slip(word(at), "there is no `+` before a single value", "leave it out", [])


def _absent(message: str, hint: str) -> Rule:
    return lambda piece, at, header: Slip(word(at), message, hint)


RULES: Rules = {
    "if": _conditional,
    "?": _conditional,
    ".": _member,
    ":": _colon,
    "@": _matrix_product,
    "+": _plus,
    "for": _absent("there are no loops", habits.NO_LOOPS),
    "lambda": _absent("there is no `lambda`", "define a helper outside the op: fn f(v) = ..."),
    "is": _absent("there is no `is`", f"compare with `==`; {habits.NO_NONE}"),
    "in": _absent("there is no `in`", 'compare with each: mode == "a" or mode == "b"'),
}
