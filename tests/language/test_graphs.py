"""The signatures, steps and graphs that specs are checked into."""

import math

import pytest

from opgen.check import check_text
from opgen.core.dtypes import DType
from opgen.core.signature import Axis, DTypeChoice, Numeric, Shape, Switch, Tensor
from opgen.core.terms import Variable, promoted, variables
from opgen.ir.nodes import (
    Attribute,
    Cast,
    Chosen,
    Const,
    Fold,
    Index,
    Input,
    Read,
    Reduce,
    Scan,
    Scatter,
    Size,
    apply,
)
from opgen.ir.op import Default, Define, Require
from opgen.ir.walk import postorder

X = Input("x", DType.f32, ("M", "N"))
K = Input("k", DType.i8, ("M", "N"))
B = Input("b", DType.bool, ("M", "N"))
SIGNATURE = 'x: f32[M, N], k: i8[M, N], b: bool[M, N], on: bool, mode: "p" | "q", s: int[2]'


def checked(text, name="f"):
    return next(op for op in check_text(text) if op.signature.name == name)


def graph(expression, others=""):
    return checked(f"op f({SIGNATURE}) -> (y: c64[M, N]) {{ y = {expression} }} {others}").outputs[
        "y"
    ]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-inf", Const(-math.inf)),
        ("-9223372036854775808", Const(-(2**63))),
        ("-0.0", Const(-0.0)),
        ("-2 ** 2", apply("negative", apply("power", 2, 2))),
        ("1 + 2", apply("add", 1, 2)),
        (
            "0 < x <= N",
            apply("bitwise_and", apply("less", 0, X), apply("less_equal", X, Size("N"))),
        ),
        ("not b or on", apply("bitwise_or", apply("invert", B), Chosen("on", True))),
        ('"q" != mode', apply("invert", Chosen("mode", "q"))),
        ("s[-1]", Attribute("s", DType.i64, 1)),
        ("any(b, N)", Reduce(Fold.MAX, B, ("N",))),
        ("all(b, N, M)", Reduce(Fold.MIN, B, ("N", "M"))),
        ("mean(x, N)", apply("divide", Reduce(Fold.SUM, X, ("N",)), Size("N"))),
        (
            "mean(k, N)",
            apply("divide", Reduce(Fold.SUM, Cast(K, DType.f32, rounds=False), ("N",)), Size("N")),
        ),
        ("x[N = k]", Read(X, ("N",), (K,))),
        ("x[N = k, M = 0, else 1]", Read(X, ("N", "M"), (K, Const(0)), Const(1))),
        ("cumsum(x, N, decay = 0.5)", Scan(Fold.SUM, X, "N", Const(0.5))),
        ("scatter_max(x, N, N = k, else skip)", Scatter(Fold.MAX, X, ("N",), "N", K, False)),
        ("cast(x, bf16)", Cast(X, DType.bf16)),
        ("add(x, x)", apply("add", X, X)),
        ("add(x, 1)", apply("add", X, 1.0)),
        ("add(k, 1)", Cast(apply("add", K, 1), DType.i8, rounds=False)),
        ("add(k + 1, k)", apply("add", apply("add", K, 1), K)),
        ("divide(1, 2)", apply("divide", 1.0, 2.0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_lowering(expression, expected):
    assert graph(expression) is expected


@pytest.mark.parametrize(
    ("plain", "bracketed"),
    [
        ("k | k ^ k & k << k + k * k", "k | (k ^ (k & (k << (k + (k * k)))))"),
        ("k - 1 - 2 // 3 % 4", "(k - 1) - ((2 // 3) % 4)"),
        ("-x ** -x ** x", "-(x ** (-(x ** x)))"),
        ("not k == 1 and b or on", "((not (k == 1)) and b) or on"),
        ("k & 1 == 1", "(k & 1) == 1"),
    ],
)
def test_precedence_is_pythons(plain, bracketed):
    assert graph(plain) is graph(bracketed)


def test_inlining_swaps_dimensions_without_capture():
    callee = "op g(x: f32[M, N]) -> (y: f32[M, N]) { y = sum(x, N) * index(M) / N }"
    assert graph("g(x, M = N, N = M)", callee) is graph("sum(x, M) * index(N) / M")


def test_the_callees_batch_takes_the_rest():
    callee = "op g(x: f32[..., N]) -> (y: f32[..., N]) { y = sum(x, ...) + index(...) }"
    assert graph("g(x, N = M)", callee) is graph("sum(x, N) + index(N)")
    assert graph("g(sum(x, N), N = M)", callee) is graph("sum(x, N) + 0")


def test_omitted_parameters_take_their_defaults():
    callee = """op g(x: f32[..., N], w: f32[N] = 2, a: float = 1 / N, c: float = a * 2,
                     m: "p" | "r" | "q" = "r") -> (y: f32[..., N]) {
                    y = where(m == "r", x * w, c)
                }"""
    assert graph("g(x, N = M)", callee) is graph("where(true, x * 2.0, 1 / M * 2)")
    assert graph("g(x, a = 3, m = mode, N = M)", callee) is graph("where(false, x * 2.0, 3.0 * 2)")


def test_a_callees_variables_and_private_dimensions_stay_its_own():
    op = checked("""
        op g<T: float>(x: T[N], n: int) -> (y: T[]) {
            require n > 0
            dim K = n
            let part = cast(x[N = index(K), else 0], T)
            y = sum(part, K)
        }
        op f<T: int, U: f16 | f32>(x: U[K], g_K: T) -> (y: U[]) {
            y = g(x, 1, N = K) + g(x, 2, N = K)
        }
    """)
    assert op.steps == (
        Require(apply("greater", 1, 0), "in g: n > 0"),
        Define("g_K_2", Const(1)),
        Require(apply("greater", 2, 0), "in g: n > 0"),
        Define("g_K_3", Const(2)),
    )
    used = variables(*(node.type for node in postorder(op.outputs.values())))
    assert used == (Variable("U", (DType.f16, DType.f32)),)
    assert set(op.names.values()) == {"part", "y"}


def test_steps_keep_their_order_unless_one_needs_a_later_one():
    op = checked("""
        op f(x: f32[N], k: int = P + 1, j: int = 2) -> (y: i64[P]) {
            require j > 0  # first
                and N > 0
            dim P = N // j
            dim P = 4
            y = argmax(x, N) + argmin(x, N)
        }
    """)
    first, define, default, again, search = op.steps
    assert first.message == "j > 0 and N > 0"
    assert define == Define("P", apply("floor_divide", Size("N"), Attribute("j", DType.i64)))
    assert default == Default("k", (apply("add", Size("P"), 1),))
    assert again.condition is apply("equal", Size("P"), 4)
    assert search.condition is apply("greater", Size("N"), 0)


def test_signature():
    signature = checked("""
        op f<T: f16 | f32>(x: T[B?, ...!], z: T[..., N], shape: shape, w: T[N] = -1, s: int[2] = 3,
            e: float = 1 / N, on: bool = true, axis: axes = (0, -1), dtype: dtype[T] = f16,
        ) -> (y: T[...]) { y = 0 }
    """).signature
    t = Variable("T", (DType.f16, DType.f32))
    assert signature.parameters == (
        Tensor("x", t, ("B", "..."), repeatable=("B",), exact=True),
        Tensor("z", t, ("...", "N")),
        Shape("shape"),
        Tensor("w", t, ("N",), default=-1),
        Numeric("s", DType.i64, 2, (3, 3)),
        Numeric("e", DType.f32, computed=True),
        Switch("on", (False, True), True),
        Axis("axis", several=True, default=(0, -1)),
        DTypeChoice("dtype", t, DType.f16),
    )


def test_a_literal_is_as_narrow_as_the_output_needs():
    op = checked("op f<T: any>(x: T[N]) -> (y: T[N]) { y = x[N = index(N) - 1, else 0] }")
    assert op.outputs["y"].fallback is Const(False)


def test_a_later_statement_reads_an_output_unrounded():
    op = checked("op f(x: f32[M, N]) -> (y: f16[M, N], z: f32[M, N]) { y = x / 3  z = y }")
    assert op.outputs["z"] is apply("divide", X, 3)


def test_a_later_statement_reads_an_output_widened_but_not_wrapped():
    op = checked("op f<T: i8 | f32>(x: T[N]) -> (y: T[N], z: T[N]) { y = index(N)  z = y // 2 }")
    (t,) = op.signature.variables
    assert op.outputs["z"] is apply("floor_divide", Cast(Index("N"), promoted(t), False), 2)


def test_gradients_are_recorded():
    op = checked("op f(x: f32[M, N]) -> (y: f32[M]) { y = sum(x, N)  x.grad = y.grad * index(N) }")
    assert op.gradients == {"x": apply("multiply", Input("y.grad", DType.f32, ("M",)), Index("N"))}
