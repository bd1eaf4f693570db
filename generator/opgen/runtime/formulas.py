"""Values that depend on a symbolic size, kept as the text that a person would write for them."""

import ast
from collections.abc import Sequence

from opgen.core.primitives import Primitive
from opgen.core.signature import Number

Formula = ast.expr
Value = Number | Formula

_BINARY: dict[str | None, type[ast.operator]] = {
    "+": ast.Add,
    "-": ast.Sub,
    "*": ast.Mult,
    "/": ast.Div,
    "//": ast.FloorDiv,
    "%": ast.Mod,
    "**": ast.Pow,
    "&": ast.BitAnd,
    "|": ast.BitOr,
    "^": ast.BitXor,
    "<<": ast.LShift,
    ">>": ast.RShift,
}
_UNARY: dict[str | None, type[ast.unaryop]] = {"-": ast.USub, "~": ast.Invert}
_COMPARISONS: dict[str | None, type[ast.cmpop]] = {
    "==": ast.Eq,
    "!=": ast.NotEq,
    "<": ast.Lt,
    "<=": ast.LtE,
    ">": ast.Gt,
    ">=": ast.GtE,
}


def symbol(text: str) -> Formula:
    """The caller's text is never parsed. Unless it is a name, brackets keep it in one piece."""
    return ast.Name(text if text.isidentifier() else f"({text})")


def spell(formula: Formula) -> str:
    if isinstance(formula, ast.Name) and not formula.id.isidentifier():
        return formula.id[1:-1]
    return ast.unparse(formula)


def function(name: str, *arguments: Value) -> Formula:
    return ast.Call(ast.Name(name), list(map(_node, arguments)), [])


def apply(primitive: Primitive, arguments: Sequence[Value]) -> Value:
    """The primitive of arguments of which at least one is a formula."""
    match primitive.name, arguments:
        case "where", [bool(condition), chosen, other]:
            return chosen if condition else other
        case "bitwise_and", [False, _] | [_, False]:
            return False
        case ("multiply" | "floor_divide", [value, int(1)]) | ("multiply", [int(1), value]):
            return value
        case "add", [ast.expr() as base, int(offset)] | [int(offset), ast.expr() as base]:
            return _shifted(base, offset)
        case "subtract", [ast.expr() as base, int(offset)]:
            return _shifted(base, -offset)
    first, *rest = map(_node, arguments)
    if primitive.symbol is None:
        return function(primitive.name, *arguments)
    if not rest:
        return ast.UnaryOp(_UNARY[primitive.symbol](), first)
    if primitive.symbol in _COMPARISONS:
        return ast.Compare(first, [_COMPARISONS[primitive.symbol]()], rest)
    return ast.BinOp(first, _BINARY[primitive.symbol](), rest[0])


def _shifted(formula: Formula, offset: int) -> Formula:
    """`formula + offset` with one constant: `W - 2`, and not `W + 0 - 3 + 1`."""
    match formula:
        case ast.BinOp(base, ast.Add(), ast.Constant(int(earlier))):
            formula, offset = base, offset + earlier
        case ast.BinOp(base, ast.Sub(), ast.Constant(int(earlier))):
            formula, offset = base, offset - earlier
    if offset == 0:
        return formula
    return ast.BinOp(formula, ast.Add() if offset > 0 else ast.Sub(), ast.Constant(abs(offset)))


def _node(value: Value) -> Formula:
    return value if isinstance(value, Formula) else ast.Constant(value)
