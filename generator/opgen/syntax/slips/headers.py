"""Slips in the part of an op before its body, and in a fn."""

from opgen.syntax import habits
from opgen.syntax.slips import expressions
from opgen.syntax.slips.slip import Header, Rules, Slip, word
from opgen.syntax.words import Part, Piece

_OP = "op f(x: f32[N]) -> (y: f32[N]) { y = ... }"
_FN = "fn cube(x) = x * x * x"


def _op(piece: Piece, _: int, __: Header) -> Slip | None:
    if piece[0] != "op":
        return _keyword(piece, "op" if piece.find("->") and piece.find("return") is None else None)
    if piece[2] == "[" and (end := piece.partners.get(2)):
        hint = "type variables stand between `<` and `>`"
        return Slip(
            word(2),
            "expected `(` or `<`, found `[`",
            hint,
            ["<", range(3, end), ">"],
            range(2, end + 1),
        )
    if piece[2] == "<" and (end := piece.find(">")):
        for item in piece.items(3, end):
            if len(item) == 1 and piece.is_name(item.start):
                message = f"`{piece[item.start]}` must say which dtypes it can be"
                hint = "list dtypes or the classes int, float, complex and any"
                return Slip(item, message, hint, [item, ": float"])
    opening = piece.find("(")
    if opening is None or opening not in piece.partners:
        return None
    for item in piece.items(opening + 1, piece.partners[opening]):
        if piece[item.start] in ("*", "/") and len(item) == 1:
            hint = "every parameter can be given by position or by name"
            message = f"there is no `{piece[item.start]}` among parameters"
            after = item.stop + (piece[item.stop] == ",")
            return Slip(item, message, hint, [word(after)], range(item.start, after + 1))
        if piece[item.start] in ("*", "**"):
            return Slip(item, "an op has a fixed number of parameters", "list each")
        if piece.is_name(item.start) and (len(item) == 1 or piece[item.start + 1] == "="):
            name = piece[item.start]
            hint = (
                f"a tensor is `{name}: f32[..., N]`, and a number `{name}: float` or `{name}: int`"
            )
            return Slip(word(item.start), f"`{name}` needs a type", hint)
    return None


def _keyword(piece: Piece, meant: str | None) -> Slip:
    message = "a definition starts with `op` or `fn`"
    if meant is None:
        return Slip(word(0), message, f"an op is written `{_OP}`, and a helper `{_FN}`")
    parts = [meant] if piece.is_name(1) else [f"{meant} {piece[0]}"]
    return Slip(word(0), message, f"write `{meant}`", parts)


def _arrow(piece: Piece, at: int, _: Header) -> Slip | None:
    rest = range(at + 1, len(piece))
    if piece.is_name(at + 1) and piece[at + 2] == ":":
        return Slip(rest, "the outputs stand in brackets", "add them", ["(", rest, ")"])
    message, hint = "an output needs a name", "the body gives it its value by that name"
    if piece.is_name(at + 1):
        return Slip(rest, message, hint, ["(y: ", rest, ")"] if piece[rest[-1]] == "]" else None)
    if piece[at + 1] == "(" and (end := piece.partners.get(at + 1)):
        items = piece.items(at + 2, end)
        for item in items:
            if piece.is_name(item.start) and piece[item.start + 1] == "[":
                return Slip(item, message, hint, ["y: ", item] if len(items) == 1 else None)
    return None


def _shape(piece: Piece, at: int, _: Header) -> Slip | None:
    end = piece.partners.get(at)
    if end is None or piece[at - 1] == ":":
        hint = "it comes before the shape: x: f32[N]"
        return Slip(word(at), "this tensor needs a dtype", hint) if end else None
    if piece[at - 2] != ":":
        return None
    if piece[at - 1] == "Optional":
        return Slip(word(at - 1), "there is no `Optional`", habits.NO_NONE)
    if piece[at - 1] == "Literal":
        return Slip(word(at - 1), "there is no `Literal`", 'list the choices: mode: "a" | "b"')
    if piece[end + 1] == "[":
        return Slip(
            word(end + 1),
            "a shape has one pair of brackets",
            "list its dimensions",
            [", "],
            range(end, end + 2),
        )
    if piece[end + 1] == "|" and piece[end + 2] == "None":
        return Slip(range(end + 1, end + 3), "there is no `None`", habits.NO_NONE)
    for item in piece.items(at + 1, end):
        first = piece[item.start]
        if (first == "*" and len(item) <= 2) or (first == "." and len(item) == 2):
            return Slip(item, "expected a dimension", "any number of axes is `...`", ["..."])
        if first == ":":
            return Slip(item, "a dimension needs a name", "give it one, as in T[M, N]")
        computed = len(item) > 2 and piece.find("=", start=item.start, stop=item.stop) is None
        if computed and not (piece.ends_value(item.start) and piece.ends_value(item.start + 1)):
            taken = {each.text for each in piece.words}
            name = next(n for n in (*"PQRS", f"P{item.start}") if n not in taken or len(n) > 1)
            return Slip(item, "a computed size needs a name", "give it one", [f"{name} = ", item])
    return None


def _fn(piece: Piece, _: int, __: Header) -> Slip | None:
    if piece[0] != "fn":
        return _keyword(piece, "fn")
    untyped = "it takes any values and dimensions; what has types is an `op`"
    if piece[2] == "<":
        return Slip(word(2), "a fn has no types", untyped)
    end = piece.partners.get(2)
    if end is None:
        return None
    items = piece.items(3, end)
    if any(piece.find("=", start=item.start, stop=item.stop) for item in items):
        return Slip(range(3, end), "a fn has no defaults", "pass each argument, or make it an `op`")
    if any(piece[item.start + 1] == ":" for item in items):
        names = ", ".join(piece[item.start] for item in items)
        return Slip(range(3, end), "a fn has no types", untyped, [names])
    if piece[end + 1] == "->":
        return Slip(word(end + 1), "a fn has no types", untyped)
    if piece[end + 1] in ("{", ":"):
        start = end + 2 + (piece[end + 2] == "return")
        value = range(start, piece.partners.get(end + 1, len(piece)))
        single = value and piece.find("=", "return", start=start) is None
        message = "a fn is one expression, after `=`"
        parts: list[Part] | None = [word(end), " = ", value] if single else None
        return Slip(word(end + 1), message, f"as in: {_FN}", parts, range(end, len(piece)))
    return None


OP_RULES: Rules = {"": _op, "->": _arrow, "[": _shape, ".": expressions.module}
FN_RULES: Rules = {"": _fn, **expressions.RULES}
