"""The generated test file is tidy, and keeps the user's names and text from doing harm."""

import ast
import subprocess
import sys

import numpy as np
import pytest

from opgen.emit.tests import render_test

LONG = ", ".join(f"a_rather_long_name_{i}: float" for i in range(5))
OPS = {
    "none": ("x: f32[N]", None),
    "sum": ("x: f32[N]", "sum(x) + np.abs(x)"),
    "FFT": ("x: f32[N], l: int", "torch.tensor(x) ** 2 + scipy.special.erf(x[::-1]) * 1e20"),
    "reference": ("x: f32[N], np: int", "(np + x  # a comment\n + len('{{ ') )"),
    "test_shapes": (f"x: f32[N], {LONG}", " + ".join(["x"] * 40)),
}


@pytest.fixture
def rendered(checked):
    def render(name):
        parameters, reference = OPS[name]
        statement = f"reference {reference!r}" if reference else "example (x = [1]) -> (y = [1])"
        op = checked(f"op {name}({parameters}) -> (y: f32[N]) {{ y = x {statement} }}")
        return render_test(op, name, f"{name.title()}Op", "# Generated.")

    return render


def test_files_pass_ruff(rendered, tmp_path, pytestconfig):
    for name in OPS:
        (tmp_path / f"test_{name}.py").write_text(rendered(name))
    for command in ["check"], ["format", "--diff"]:
        options = ["--no-cache", "--config", pytestconfig.inipath, tmp_path]
        ruff = [sys.executable, "-m", "ruff", *command, *options]
        done = subprocess.run(ruff, capture_output=True, text=True, cwd=pytestconfig.rootpath)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("name", "arguments", "result"), [("sum", [-2], 0), ("reference", [1, 5], 9)]
)
def test_the_op_s_names_do_not_hide_the_reference_s(rendered, name, arguments, result):
    tree = ast.parse(rendered(name))
    relative = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.level]
    fixed = {"function", "builder", "gradient_function", "gradient_builder"}
    assert {alias.asname for node in relative for alias in node.names} == fixed
    scope = {"np": np}
    exec(ast.unparse(next(n for n in tree.body if isinstance(n, ast.FunctionDef))), scope)
    assert scope["reference"](np.array(arguments[:1]), *arguments[1:]) == result
