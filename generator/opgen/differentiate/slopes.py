"""The derivative of each pointwise primitive."""

import ast
import math
from collections.abc import Iterator, Mapping
from functools import cache, partial

from opgen.core.dtypes import Kind
from opgen.core.terms import kinds
from opgen.differentiate.cotangent import Cotangent
from opgen.ir.nodes import Apply, Const, Node, apply
from opgen.ir.widening import widened

_SHARED = "g * where(a == b, 0.5, 1)"

SLOPES: Mapping[str, tuple[str | None, ...]] = {
    "add": ("g", "g"),
    "subtract": ("g", "-g"),
    "multiply": ("g * b", "g * a"),
    "divide": ("g / b", "-g * y / b"),
    "negative": ("-g",),
    "remainder": ("g", "-g * floor_divide(a, b)"),
    "power": (
        "g * b * power(a, b - 1) if b != 0 else 0",
        "g * y * log(widened(a, y)) if (a != 0) | (real(b) < 0) else 0",
    ),
    "fma": ("g * b", "g * a", "g"),
    "where": (None, "g if a else 0", "g if ~a else 0"),
    "minimum": (f"{_SHARED} if ~(a > b) else 0", f"{_SHARED} if ~(b > a) else 0"),
    "maximum": (f"{_SHARED} if ~(a < b) else 0", f"{_SHARED} if ~(b < a) else 0"),
    "abs": ("g * conj(sign(a))",),
    "sign": ("(g - y * y * conj(g)) / (2 * abs(a)) if a != 0 else 0",),
    "complex": ("real(g)", "imag(g)"),
    "real": ("g",),
    "imag": ("complex(0, g)",),
    "conj": ("conj(g)",),
    "atan2": (
        "g * real(1 / complex(b, a)) if (a != 0) | (b != 0) else 0",
        "g * imag(1 / complex(b, a)) if (a != 0) | (b != 0) else 0",
    ),
    "sqrt": ("g / (2 * y)",),
    "rsqrt": ("-g * 0.5 * y * y * y",),
    "exp": ("g * y",),
    "exp2": (f"g * y * {math.log(2)}",),
    "expm1": ("g * exp(a)",),
    "log": ("g / a",),
    "log2": (f"g / a * {1 / math.log(2)}",),
    "log10": (f"g / a * {1 / math.log(10)}",),
    "log1p": ("g / (1 + a)",),
    "sin": ("g * cos(a)",),
    "cos": ("-g * sin(a)",),
    "tan": ("g * (1 + y * y)",),
    "asin": ("g * rsqrt((1 - a) * (1 + a))",),
    "acos": ("-g * rsqrt((1 - a) * (1 + a))",),
    "atan": ("g / (1 + a * a)",),
    "sinh": ("g * cosh(a)",),
    "cosh": ("g * sinh(a)",),
    "tanh": ("g * (1 - y * y)",),
    "asinh": ("g / cosh(y)",),
    "acosh": ("g * rsqrt(a - 1) * rsqrt(a + 1)",),
    "atanh": ("g / ((1 - a) * (1 + a))",),
    "erf": (f"g * exp(-a * a) * {2 / math.sqrt(math.pi)}",),
    "erfc": (f"-g * exp(-a * a) * {2 / math.sqrt(math.pi)}",),
}
"""What goes to each operand of `y = f(a, b, c)`, when `g` arrives at `y`.

As in torch, a complex factor is conjugated. Nothing passes where an `if` fails, not even NaN.
"""

FLAT = frozenset({"floor_divide", "floor", "ceil", "round", "trunc", "detach"})
"""The other primitives that can give a real."""

_OPERATORS = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide",
    ast.BitOr: "bitwise_or", ast.USub: "negative", ast.Invert: "invert",
    ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.Gt: "greater",
}  # fmt: skip

_Value = Node | Cotangent


def through_primitive(node: Apply, g: Cotangent) -> Iterator[tuple[Node, Cotangent]]:
    name = node.primitive.name
    if name in FLAT or (name == "sign" and not may_be_complex(node)):
        return
    scope: dict[str, _Value] = {**dict(zip("abc", node.arguments, strict=False)), "y": node, "g": g}
    for argument, slope in zip(node.arguments, SLOPES[name], strict=True):
        if slope is not None:
            sent = _evaluate(_parse(slope), scope)
            assert isinstance(sent, Cotangent)
            yield argument, sent


def may_be_complex(node: Node) -> bool:
    return Kind.COMPLEX in kinds(node.type)


def conjugate(node: Node) -> Node:
    if isinstance(node, Apply) and node.primitive.name == "conj":
        return node.arguments[0]
    return apply("conj", node) if may_be_complex(node) else node


@cache
def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _evaluate(tree: ast.expr, scope: Mapping[str, _Value]) -> _Value:
    value = partial(_evaluate, scope=scope)
    match tree:
        case ast.Constant(int() | float() as number):
            return Const(number)
        case ast.Name(name):
            return scope[name]
        case ast.IfExp(test, body):
            sent = value(body)
            assert isinstance(sent, Cotangent)
            return sent.where(_plain(value(test)))
        case ast.UnaryOp(op, operand):
            return _call(_OPERATORS[type(op)], value(operand))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return _call(_OPERATORS[type(op)], value(left), value(right))
        case ast.Call(ast.Name(name), arguments):
            return _call(name, *map(value, arguments))
    raise SyntaxError(ast.unparse(tree))


def _call(name: str, *arguments: _Value) -> _Value:
    match name, arguments:
        case "multiply" | "divide", (Cotangent() as g, Node() as factor):
            return g.times(conjugate(factor), divides=name == "divide")
        case "negative", (Cotangent() as g,):
            return g.negative()
        case "conj", (Node() as node,):
            return conjugate(node)
        case "widened", (Node() as node, Node() as like):
            return widened(node, like.type)
    node = apply(name, *map(_plain, arguments))
    sent = (each for each in arguments if isinstance(each, Cotangent))
    return next((g.replaced(node) for g in sent), node)


def _plain(value: _Value) -> Node:
    return value.product if isinstance(value, Cotangent) else value
