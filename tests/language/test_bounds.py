"""What is proved of positions, and that it is true."""

import random
import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from opgen.check import check_text
from opgen.check.bounds import solver
from opgen.core.dtypes import DType
from opgen.core.errors import ShapeError
from opgen.ir import serialize
from opgen.ir.interpreter import Interpreter, evaluate
from opgen.ir.nodes import Cast, Read, Scatter
from opgen.ir.walk import postorder
from opgen.syntax import SpecError
from opgen.testing.convention import take_step

TEXT = (Path(__file__).parent / "pass/bounds.opspec").read_text("utf-8")
OPS = check_text(TEXT)
HUGE = (2**63 - 1, -(2**63), 2**62 + 1, -(2**62), 2**32)


def accesses(op):
    return [node for node in postorder(op.outputs.values()) if isinstance(node, Read | Scatter)]


def outcome(op):
    """That of the least proved position, leaving aside the reads with an `else`."""
    nodes = [node for node in accesses(op) if not getattr(node, "fallback", None)]
    if any(node.checked for node in nodes):
        return "checked"
    return "inside" if all(getattr(node, "inside", False) for node in accesses(op)) else "guarded"


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.signature.name)
def test_each_op_is_proved_as_far_as_its_name_says(op):
    assert outcome(op) == op.signature.name.partition("_")[0]
    assert serialize.loads(serialize.dumps(op)).outputs == op.outputs


def test_a_needless_else_goes_and_leaves_its_type_and_name():
    (op,) = check_text("""op f(x: i32[N]) -> (y: f32[N]) {
        let v = x[N = index(N) // 2, else 0.5]
        y = v // 2
    }""")
    (read,) = accesses(op)
    assert read.inside and read.fallback is None
    assert op.outputs["y"].type.members == (DType.f32,)
    assert op.names[op.outputs["y"].arguments[0]] == "v"
    assert isinstance(op.outputs["y"].arguments[0], Cast)


def test_a_caller_does_not_inherit_a_proof():
    text = """
        op g(x: f32[N], w: f32[M = N]) -> (y: f32[M]) { y = (x * w)[N = 0] }
        op h(x: f32[A]) -> (y: f32[B = A]) { y = g(x, 1, N = A, M = B) }
    """
    assert [outcome(op) for op in check_text(text)] == ["inside", "guarded"]


def test_what_the_solver_gives_up_on_is_checked_at_run_time():
    (op,) = check_text("""op f(x: f32[N], a: int, b: int, c: int) -> (y: f32[N]) {
        require a > 0 and b > 0 and c > 0
        y = where(a ** 3 + b ** 3 == c ** 3, x[N = N], x)
    }""")
    assert outcome(op) == "checked"


def test_a_chain_of_stencils_is_not_followed_to_each_of_its_points():
    step = (
        "let v{1} = where(0 < index(N) < N - 1, v{0}[N = index(N) - 1] + v{0}[N = index(N) + 1], 0)"
    )
    steps = " ".join(step.format(at, at + 1) for at in range(12))
    (op,) = check_text(f"op f(v0: f32[N]) -> (y: f32[N]) {{ {steps} y = v12 }}")
    assert outcome(op) == "guarded"


def test_the_order_of_ops_changes_nothing():
    solver.solve.cache_clear()
    backwards = check_text("\n\n".join(reversed(TEXT.split("\n\n"))))
    assert list(map(serialize.dumps, backwards)) == list(map(serialize.dumps, OPS))


def test_a_spec_without_positions_does_not_load_the_solver():
    code = """if True:
        import sys
        from opgen.check import check_text
        check_text("op f(x: f32[N]) -> (y: f32[N]) { y = softmax(x, N = N) }")
        print("z3" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def integer(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(["index(N)", "index(N)", "index(M)", "N", "M", "k", "i", "1", "2", "-1"])
    a, b = integer(rng, depth - 1), integer(rng, depth - 1)
    forms = [f"({a} {symbol} {b})" for symbol in (*"++--*%&|^", "//", ">>", "<<")]
    forms += [f"minimum({a}, {b})", f"maximum({a}, {b})", f"abs({a})", f"({a} >> 1)", f"~{a}"]
    forms += [f"({a} & {rng.randint(-6, 6)})", f"cast({a}, i8)", f"({a})[N = {b}, else 0]"]
    return rng.choice([*forms, f"where({condition(rng, depth - 1)}, {a}, {b})"])


def condition(rng, depth):
    return f"{integer(rng, depth)} {rng.choice(['<', '<=', '==', '!='])} {integer(rng, depth)}"


def value(rng, depth):
    """Mostly guarded or clamped, at times by one too few, so that many are near the edge."""
    if depth == 0:
        return "x"
    v, p = value(rng, depth - 1), integer(rng, rng.randint(0, 2))
    low, high = rng.choice([(0, "N")] * 4 + [(-1, "N"), (0, "N + 1"), (0, "M")])
    return rng.choice(
        [
            f"({v})[N = {p}]",
            f"({v})[N = {p} % ({high})]",
            f"({v})[N = minimum(maximum({p}, {low}), {high} - 1)]",
            f"({v})[N = minimum(abs({p}), {high} - 1)]",
            f"({v})[N = {p}, else {value(rng, depth - 1)}]",
            f"where({low} <= {p} < {high}, ({v})[N = {p}], 0)",
            f"where({condition(rng, 1)}, {v}, x)",
            f"{rng.choice(['sum', 'cumsum'])}({v}, {rng.choice('NM')})",
            f"scatter_add({v}, N, N = {p} % ({high}))",
        ]
    )


def spec(rng):
    requires = rng.sample(["N > 0", "M <= N", "0 <= k < N", "N % M == 0", "k > 0", "true"], 2)
    return f"""op f(x: f32[N], i: i64[M], k: int) -> (y: f32[N, M]) {{
        require {" and ".join(requires)}
        y = {value(rng, rng.randint(1, 3))}
    }}"""


def call(op, rng, n, m, k):
    """The interpreter's arguments, or None if the op refuses them."""
    sizes, attributes = {"N": n, "M": m}, {"k": k}
    try:
        for step in op.steps:
            take_step(step, sizes, attributes, {})
    except ShapeError:
        return None
    data = [rng.choice([*range(-2, 5), *HUGE]) for _ in range(m)]
    inputs = {"x": np.arange(1, n + 1, dtype=np.float32), "i": np.array(data, np.int64)}
    return sizes, inputs, attributes, {}, DType.f32


def unproved(text, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("opgen.check.library.prove_bounds", lambda op, sites: op)
        return check_text(text)[0]


def result(op, arguments):
    try:
        return evaluate(op, *arguments)["y"].tolist()
    except IndexError:
        return IndexError


def assert_sound(op, plain, rng):
    for n, m, k in product(range(4), range(3), (-1, 0, 1, 2, rng.choice(HUGE))):
        if arguments := call(op, rng, n, m, k):
            interpreter = Interpreter(*arguments)
            interpreter.value(op.outputs["y"])
            for node in accesses(op):
                if isinstance(node, Read) and node.inside:
                    assert not np.any(list(interpreter.outside(node).values())), op.source
            if k not in HUGE:
                assert result(op, arguments) == result(plain, arguments), op.source


def assert_fails(plain, label, rng):
    """What the label leaves out does not matter, or is small."""
    said = {name: [int(number)] for name, number in re.findall(r"(\w) = (-?\d+)", label)}
    choices = (said.get(name, range(-2 * (name == "k"), 4)) for name in "NMk")
    calls = filter(None, (call(plain, rng, *choice) for choice in product(*choices)))
    assert any(result(plain, arguments) is IndexError for arguments in calls), plain.source


@pytest.mark.parametrize("seed", range(3))
def test_proofs_and_refusals_agree_with_the_interpreter(seed, monkeypatch):
    rng, seen = random.Random(seed), []
    for _ in range(40):
        text = spec(rng)
        plain = unproved(text, monkeypatch)
        try:
            (op,) = check_text(text)
        except SpecError as error:
            assert_fails(plain, error.diagnostics[0].label, rng)
            seen.append("refused")
        else:
            assert_sound(op, plain, rng)
            seen.append(outcome(op))
    assert set(seen) == {"inside", "guarded", "checked", "refused"}
