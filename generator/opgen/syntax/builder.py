"""Lark's parse tree to the syntax tree."""

import ast
import unicodedata
import warnings
from collections.abc import Callable
from typing import Any

from lark import Token, Tree

from opgen.syntax import tree
from opgen.syntax.diagnostics import Note, fault
from opgen.syntax.source import Span

Locate = Callable[[int, int], Span]
"""From offsets in the text that the parser read to a place in the spec."""


def build(parsed: Tree[Token], locate: Locate) -> tuple[tree.Definition, ...]:
    built: dict[int, Any] = {}
    for branch in parsed.iter_subtrees():  # children first, with no recursion
        meta = branch.meta
        span = locate(0, 0) if meta.empty else locate(meta.start_pos, meta.end_pos)
        children = [built[id(c)] if isinstance(c, Tree) else c for c in branch.children]
        built[id(branch)] = _RULES[branch.data](span, *children)
    return tuple(built[id(parsed)])


def _name(span: Span, token: Token) -> tree.Name:
    return tree.Name(span, unicodedata.normalize("NFKC", str(token)))


def _number(span: Span, token: Token) -> tree.Number:
    try:
        with warnings.catch_warnings(action="ignore"):
            return tree.Number(span, ast.literal_eval(str(token)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        if token.isdecimal() and token[0] in "123456789":  # Python reads only so many digits.
            raise fault(
                span, "this integer does not fit in i64", "a real is written 1e20"
            ) from None
        hint = "numbers are spelled as in Python: 12, 0xff, 1.5, 1e-5, 2j; a product is 2 * x"
        raise fault(span, "this is not a valid number", hint) from None


def _string(span: Span, token: Token) -> tree.String:
    try:
        with warnings.catch_warnings(action="ignore"):  # an unknown escape stands for itself
            value = ast.literal_eval(str(token))
        value.encode()
    except (SyntaxError, ValueError):
        hint = 'escapes are as in Python; r"..." keeps its backslashes'
        raise fault(span, "this string has an invalid escape or character", hint) from None
    return tree.String(span, value)


def _gradient(span: Span, tensor: tree.Name, member: tree.Name) -> tree.Gradient:
    if member.text != "grad":
        hint = "only `.grad` follows a name; a function is called as `f(x)`"
        raise fault(member.span, f"there is no `.{member.text}`", hint)
    return tree.Gradient(span, tensor)


def _arguments(
    span: Span, *items: tree.Expression | tree.Keyword | tree.Otherwise
) -> tree.Arguments:
    positional: list[tree.Expression] = []
    keywords: dict[str, tree.Keyword] = {}
    otherwise = None
    for item in items:
        if otherwise:
            raise fault(otherwise.span, "`else` must come last")
        if isinstance(item, tree.Otherwise):
            otherwise = item
        elif isinstance(item, tree.Keyword):
            first = keywords.setdefault(item.name.text, item)
            if first is not item:
                note = Note(first.span, "it is first given here")
                raise fault(item.span, f"`{item.name.text}` is given twice", None, note)
        elif keywords:
            note = Note(next(iter(keywords.values())).span, "this one has a name")
            hint = "move it forward, or name it; to compare, write `==`"
            message = "an argument without a name cannot follow one with a name"
            raise fault(item.span, message, hint, note)
        else:
            positional.append(item)
    return tree.Arguments(span, tuple(positional), tuple(keywords.values()), otherwise)


def _reference(span: Span, *parts: tree.String) -> tree.Reference:
    code = tree.String(parts[0].span.through(parts[-1].span), "".join(p.value for p in parts))
    return tree.Reference(span, code)


def _assign_gradient(
    span: Span, tensor: tree.Name, member: tree.Name, value: tree.Expression
) -> tree.AssignGradient:
    target = _gradient(tensor.span.through(member.span), tensor, member)
    return tree.AssignGradient(span, target, value)


def _items(_: Span, *items: object) -> tuple[object, ...]:
    return items


_RULES: dict[str, Callable[..., object]] = {
    "start": _items,
    "op": tree.OpDefinition,
    "fn": tree.FnDefinition,
    "variables": _items,
    "variable": lambda span, name, *choices: tree.TypeVariable(span, name, choices),
    "parameters": _items,
    "parameter": tree.Parameter,
    "annotation": tree.Annotation,
    "choices": lambda span, *options: tree.Choices(span, options),
    "mapped_dtype": lambda span, name, inner: tree.Call(span, name, _arguments(inner.span, inner)),
    "shape": _items,
    "extent": lambda span, name, mark, size: tree.Extent(span, name, mark is not None, size),
    "batch_extent": lambda span, batch, mark: tree.Extent(span, batch, mark is not None),
    "number_extent": tree.Extent,
    "body": _items,
    "let": tree.Let,
    "assign": tree.Assign,
    "assign_gradient": _assign_gradient,
    "dim": tree.Dim,
    "require": tree.Require,
    "reference": _reference,
    "example": tree.Example,
    "targets": _items,
    "unary": lambda span, operator, operand: tree.Unary(span, str(operator), operand),
    "binary": lambda span, left, operator, right: tree.Binary(span, str(operator), left, right),
    "comparison": lambda span, *all_: tree.Comparison(span, tuple(map(str, all_[1::2])), all_[::2]),
    "subscript": tree.Subscript,
    "gradient": _gradient,
    "call": tree.Call,
    "tuple": lambda span, *items: tree.Tuple(span, items),
    "list": lambda span, *items: tree.List(span, items),
    "arguments": _arguments,
    "keyword": tree.Keyword,
    "otherwise": tree.Otherwise,
    "names": _items,
    "name": _name,
    "number": _number,
    "string": _string,
    "batch": lambda span, _: tree.Batch(span),
}
