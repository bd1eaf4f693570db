"""What a process has to load, and what a compiled program's place in the cache depends on."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opgen

CALL = """
import sys, numpy as np, opgen
from changing_ops import shifted
x = np.array([1.5], np.float32)
print(*{call}, *sorted({{"numba", "lark", "z3", "jinja2", "opgen.graph"}} & set(sys.modules)))
"""
FUSED = "opgen.fuse(lambda x: -shifted(x))(x)"


@pytest.fixture
def run(tmp_path):
    """In a new process, with a cache of its own and a copy of opgen that can be edited."""
    shutil.copytree(Path(opgen.__file__).parent, tmp_path / "opgen")
    environment = os.environ | {"OPGEN_CACHE_DIR": str(tmp_path / "cache")}

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    return run


def test_a_cached_program_loads_no_compiler_and_is_never_stale(run, tmp_path):
    def build(formula):
        spec = f"op shifted(x: f32[...]) -> (y: f32[...]) {{ y = {formula} }}"
        (tmp_path / "shifted.opspec").write_text(spec)
        run("-m", "opgen", "build", "shifted.opspec", "-o", "changing_ops")

    def call(text):
        return run("-c", CALL.format(call=text))

    build("x + 1")
    assert call(FUSED) == "-2.5 jinja2 numba opgen.graph"
    assert call(FUSED) == "-2.5 opgen.graph"
    assert call("shifted(x)") == "2.5 numba"

    build("x + 2")
    assert call(FUSED) == "-3.5 jinja2 numba opgen.graph"

    # The same kernels come out of the edited compiler, but it has to run to show that.
    with (tmp_path / "opgen/emit/templates/host.py.jinja").open("a") as template:
        template.write("# edited\n")
    assert call(FUSED) == "-3.5 jinja2 opgen.graph"
