"""The compile cache never serves code that was made from something else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import opgen
from opgen.check import check_text
from opgen.emit.package import render

CALL = """
import numpy as np, opgen
from changing_ops import rounded
x = np.array([1.5], np.float32)
print(*rounded(x))
with opgen.emulate_cuda():
    print(*rounded(x))
"""
EDIT = """
_unedited = apply
def apply(name, *operands):
    return _unedited("ceil" if name == "floor" else name, *operands)
"""


def test_a_changed_spec_or_primitive_gives_the_new_result(tmp_path):
    """The package is a copy, so that its primitives can be edited."""
    package = tmp_path / "opgen"
    shutil.copytree(Path(opgen.__file__).parent, package)
    environment = os.environ | {"OPGEN_CACHE_DIR": str(tmp_path / "cache")}

    def build(formula):
        spec = f"op rounded(x: f32[...]) -> (y: f32[...]) {{ y = {formula} }}"
        (tmp_path / "rounded.opspec").write_text(spec)
        command = ["build", tmp_path / "rounded.opspec", "-o", tmp_path / "changing_ops"]
        subprocess.run([sys.executable, "-m", "opgen", *command], check=True)

    def on_both_targets():
        command = [sys.executable, "-c", CALL]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    build("floor(x) + 1")
    assert on_both_targets() == ["2.0", "2.0"]
    assert list((tmp_path / "cache").glob("*/*"))

    build("floor(x) + 2")
    assert on_both_targets() == ["3.0", "3.0"]

    with (package / "runtime/lanes/pointwise.py").open("a") as source:
        source.write(EDIT)
    assert on_both_targets() == ["4.0", "4.0"]


def test_a_build_while_an_op_is_loaded_does_not_reach_it(tmp_path, monkeypatch):
    def build(formula):
        (op,) = check_text(
            f"op shifted(x: f32[...], k: float = 2) -> (y: f32[...]) {{ {formula} }}"
        )
        for name, text in render([op]).items():
            path = tmp_path / "pinned_ops" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    monkeypatch.syspath_prepend(tmp_path)
    build("y = x + k")
    from pinned_ops import shifted

    build("y = x * (k + 5)")
    assert shifted(np.ones(1, np.float32)) == 3
