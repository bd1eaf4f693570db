"""Each limit of docs/language.md gives a short error, and what is below it builds."""

import tracemalloc

import numpy as np
import pytest

import opgen
from opgen.check import check_text, load
from opgen.check.bounds import solver
from opgen.check.files import MAX_FILE
from opgen.emit.package import render
from opgen.ir.nodes import Read
from opgen.ir.walk import postorder
from opgen.syntax import SpecError

OP = "op f(x: f32[N], k: int = 1) -> (y: f32[N]) {{ {} }}"


def refusal(text):
    with pytest.raises(SpecError) as caught:
        check_text(text)
    return caught.value


def checked_reads(text):
    (op,) = check_text(OP.format(text))
    return [node.checked for node in postorder(op.outputs.values()) if isinstance(node, Read)]


@pytest.mark.parametrize(
    "expression",
    [
        "-" * 5000 + "x",
        "exp(" * 2000 + "x" + ")" * 2000,
        "x" + " ** x" * 2000,
        "x" + "[N = 0]" * 999,
    ],
    ids=["signs", "calls", "powers", "reads"],
)
def test_deep_nesting_is_refused_in_a_few_lines(expression):
    error = refusal(OP.format(f"y = {expression}"))
    assert "nested more than 100 deep" in str(error)
    assert len(str(error)) < 600


@pytest.mark.parametrize(
    "call", ["exp({})", "silu({})", "sum({}, N)", "softmax({}, N = N)", "g({})"]
)
def test_nesting_up_to_the_limit_fits_pythons_stack(call):
    expression = "x"
    for _ in range(98):
        expression = call.format(expression)
    assert check_text("fn g(v) = v " + OP.format(f"y = {expression}"))


def test_long_is_not_deep():
    assert check_text(OP.format("y = " + "(" * 2000 + "x" + ")" * 2000 + " + 1" * 2000))
    assert check_text(OP.format("y = 9 ** 9 ** 9 ** 9  example (x = [9 ** 9 ** 9]) -> (y = [0])"))


@pytest.mark.parametrize(
    "link",
    [
        "fn g{0}(x) = g{1}(x) + g{1}(x)",
        "op g{0}(x: f32[...]) -> (y: f32[...]) {{ y = g{1}(g{1}(x)) }}",
    ],
    ids=["fns", "ops"],
)
def test_exponential_inlining_is_refused_in_bounded_memory(link):
    chain = [link.format(level + 1, level) for level in range(40)]
    tracemalloc.start()
    try:
        error = refusal("\n".join(["fn g0(x) = x + 1", *chain, OP.format("y = g40(x)")]))
        assert tracemalloc.get_traced_memory()[1] < 200 << 20
    finally:
        tracemalloc.stop()
    (only,) = error.diagnostics
    assert "more than 20,000 operations" in only.message


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    path = tmp_path / "large.opspec"
    with path.open("wb") as file:
        file.truncate(MAX_FILE * 1000)  # sparse
    with pytest.raises(SpecError, match=r"large\.opspec:1:1: error: .* more than 10,000,000 bytes"):
        load([path])


DIMS = ", ".join(f"D{at}" for at in range(65))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OP.format("y = x" + " + x" * 125_000), "more than 250,000 names, numbers and symbols"),
        (OP.format('y = x reference "x' + " + x" * 400 + '"'), "nested more than 300 deep"),
        (OP.format("y = " + "9" * 100_000), "does not fit in i64"),
        (OP.format("y = 0x" + "f" * 100_000), "does not fit in i64"),
        (OP.format("y = " + "a" * 100_000), "is not defined"),
        (OP.format("let " + "a" * 101 + " = x y = x"), "longer than 100 bytes"),
        (OP.format("y = " + "(" * 5000), "never closed"),
        ("op f(s: int[99999999999999999999]) -> (y: f32[]) { y = 1 }", "from 1 to 64"),
        (f"op f(x: f32[{DIMS}]) -> (y: f32[]) {{ y = 1 }}", "at most 64 axes"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_is_too_large_is_refused_in_a_few_lines(text, message):
    error = refusal(text)
    assert message in str(error)
    assert len(str(error)) < 1000


@pytest.mark.parametrize("statement", ["let a{} = nothing", "a{} = x", "let a{} = np.exp(x) +"])
def test_a_run_stops_after_100_errors(statement):
    error = refusal(OP.format("\n".join(map(statement.format, range(1000)))))
    assert str(error).count(": error: ") == 100
    assert str(error).endswith("These are the first 100 errors; there are more.")


def test_the_longest_reference_and_huge_constants_build():
    reference = "x" + " + x" * 290
    value = "x * (1 << 9 ** 9) + x ** 10 ** 9 + x[N = N ** 9 ** 9, else 9.0 ** 9 ** 9]"
    for name, code in render(check_text(OP.format(f'y = {value} reference "{reference}"'))).items():
        assert name.endswith(".json") or compile(code, name, "exec")


@pytest.mark.parametrize(
    ("link", "count"),
    [("{0} * {0} + k", 40), ("({0} + k + N) ** 4", 20), ("({0} + k) << 62", 300)],
)
def test_a_position_that_grows_beyond_the_solver_is_taken_to_be_any_integer(link, count):
    lets = " ".join(f"let a{at + 1} = {link.format(f'a{at}')}" for at in range(count))
    assert checked_reads(f"let a0 = index(N) {lets} y = x[N = a{count} % N]") == [False]
    assert checked_reads(f"let a0 = index(N) {lets} y = x[N = a{count}, else 0]") == [True]


def test_positions_beyond_the_solvers_budget_are_checked_at_run_time(monkeypatch):
    text = "y = x" + "".join(f" + x[N = (index(N) + {at}) % N]" for at in range(12))
    assert not any(checked_reads(text))
    monkeypatch.setattr(solver, "BUDGET", 20_000)
    first, *_, last = checked_reads(text)
    assert (first, last) == (False, True)


@pytest.fixture(scope="module")
def wide_ops(build_package, tmp_path_factory):
    path = tmp_path_factory.mktemp("specs") / "wide.opspec"
    path.write_text(
        "".join(
            f"op of_{count}({', '.join(f'x{at}: i64[N]' for at in range(count))}) -> (y: i64[N])"
            f" {{ y = x0 - x{count - 1} }}"
            for count in (200, 1400)
        )
    )
    return build_package(path, "wide_ops")


def test_a_cuda_kernel_takes_hundreds_of_tensors_and_says_when_there_are_too_many(wide_ops):
    arrays = list(np.arange(4200).reshape(1400, 3))
    with opgen.emulate_cuda():
        assert wide_ops.of_200(*arrays[:200]).tolist() == [-597] * 3
        with pytest.raises(opgen.DeviceError, match="too many tensors and numbers for CUDA"):
            wide_ops.of_1400(*arrays)
