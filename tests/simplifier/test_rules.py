"""Each rule does what its example says, and the driver keeps what no rule may change."""

import pytest

from opgen.check import check_text
from opgen.core.dtypes import DType
from opgen.ir.nodes import Cast, Const, Input, Read, apply
from opgen.ir.walk import postorder, rewrite
from opgen.passes import graph_of, prepare
from opgen.passes.graph import Graph
from opgen.passes.simplify import CHEAPER_FORMS, RULES, simplified, simplify
from opgen.passes.simplify.driver import Simplifier
from opgen.passes.simplify.facts import Facts


def result(graph):
    return graph.outputs["result"]


@pytest.mark.parametrize("rule", [*RULES, *CHEAPER_FORMS], ids=lambda rule: rule.name)
def test_a_rule_turns_its_before_into_its_after(rule, example, unproved):
    graph = example(rule.before)
    table = RULES if rule in RULES else CHEAPER_FORMS

    def under(rules):
        facts = Facts(graph.steps, graph.tensor_dims)
        return result(graph.rewritten(Simplifier(rules, facts).simplified))

    assert unproved(under(table)) is unproved(result(example(rule.after)))
    assert under([other for other in table if other is not rule]) is not under(table)


def test_the_manual_is_current(manual):
    hint = "run: python scripts/document_simplifier.py"
    assert manual.TARGET.read_text(encoding="utf-8") == manual.page(), hint


@pytest.mark.parametrize(
    "expression",
    [
        *("x * 0", "x + 0", "x + 0.0", "x - -0.0", "x - x", "x / x", "0 - x", "x // 1", "x ** 3"),
        *("x + 1 + 2", "x * 2 * 3", "real(complex(x, y) * 1)", "x == x", "i & true"),
        *("cast(cast(x, f32), f16)", "cast(cast(x, bf16), f16)", "cast(x * y, f32)", "cast(u, i8)"),
        *("where(p, 0.1, 0.1)", "where(true, 0.1, x)", "(i * 0 + 1) / 3"),
        *("i[N = j] * 0", "where(p[N = j], x, x)", "u[N = j] < 300", "x[C = j]"),
        *("i * 4 // 4", "i + 1 > i", "i // j * j + i % j", "index(M) % N", "x[N = i % N]"),
    ],
)
def test_what_only_looks_needless_stays(expression, example):
    graph = example(expression)
    assert result(simplify(graph)) is result(graph)


@pytest.mark.parametrize(
    ("statements", "before", "after"),
    [
        ("require N <= 256", "cast(index(N), u8)", "index(N)"),
        ("require 0 < N and N < 9", "where(N == 0 or index(N) > 7, x, y)", "y"),
        ("require M <= 1024", "(index(N) * M + index(M)) // M", "index(N)"),
        ("require M <= 1024", "(index(N) * M + index(M)) % M", "index(M)"),
        ("dim P = N + M", "sum(where(index(P) - N < M, x, y), P)", "sum(x, P)"),
        ("dim M = N", "where(index(M) < N, x, y)", "x"),
        ("", "mean(w, C)", "sum(w, C) / 4"),
        ("", "argmax(z, U) + i", "i"),
        ("", "(p and true) or (p and false)", "p"),
        ("", "where(true, x, x[N = j])", "x"),
        ("", "i + 3 ** 4611686018427387904 * 0 + (1 << 64) + 1 // 0", "i"),
    ],
)
def test_rules_combine_with_what_is_known(statements, before, after, example):
    assert result(simplify(example(before, statements))) is result(example(after, statements))


@pytest.mark.parametrize(
    ("statements", "position"),
    [
        ("require N > 0", "i % N"),
        ("require N > 0", "minimum(maximum(i, 0), N - 1)"),
        ("", "argmax(y, N)"),
    ],
)
def test_a_position_from_data_needs_no_check_if_its_range_settles_it(statements, position, example):
    read = result(simplify(example(f"x[N = {position}]", statements)))
    assert (read.checked, read.inside) == (False, True)


def test_a_require_is_not_assumed_while_it_is_checked(example):
    condition = example("x", "require N > 0").steps[-1].condition
    assert rewrite([condition], simplified)[condition] is condition


def test_a_replacement_is_widened_to_the_type_that_it_replaces(example):
    i = result(example("i"))
    assert result(simplify(example("i * 1.0"))) is Cast(i, DType.f32, rounds=False)


@pytest.mark.parametrize("expression", ["max(u + 0, N)", "min(cast(u, i16), N)"])
def test_the_extreme_of_nothing_keeps_its_dtype(expression, example):
    graph = example(expression)
    assert result(simplify(graph)).storage == result(graph).storage != DType.u8


def test_a_read_that_loses_a_dimension_loses_its_proof(example):
    """With N = 0 it has no points before, and one after, which is outside."""
    position = result(example("index(N) * 0"))
    read = Read(result(example("x")), ("N",), (position,), checked=False, inside=True)
    simple = result(simplify(Graph({"result": read}, {})))
    assert (simple.positions, simple.inside) == ((Const(0),), False)


def test_a_quotient_that_becomes_a_product_is_not_fused():
    (op,) = check_text("op f(x: f32[N], y: f32[N]) -> (result: f32[N]) { result = x / 2 + y }")
    x, y = (Input(name, DType.f32, ("N",)) for name in "xy")
    assert result(prepare(op)) is apply("add", apply("multiply", x, 0.5), y)


def test_many_type_variables_cost_no_time():
    names = "ABCDEFGH"
    variables = ", ".join(f"{name}: any" for name in names)
    inputs = ", ".join(f"{name.lower()}: {name}[N]" for name in names)
    total = " + ".join(names.lower())
    body = f"result = where(true, a, {total})"
    (op,) = check_text(f"op f<{variables}>({inputs}) -> (result: c128[N]) {{ {body} }}")
    simple = result(simplify(graph_of(op)))
    assert (simple.value.name, simple.type) == ("a", op.outputs["result"].type)


def test_depth_is_no_limit():
    u = node = Input("u", DType.u8, ("N",))
    for _ in range(3000):
        node = apply("maximum", apply("add", apply("multiply", node, 1), u), 0)
    simple = result(simplify(Graph({"result": node}, {})))
    assert {each.primitive.name for each in postorder([simple]) if each.children} == {"add"}
