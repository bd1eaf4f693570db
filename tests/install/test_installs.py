"""From a wheel or a git URL to a working op, in a clean environment outside the checkout.

`OPGEN_TEST_PYTHON` names the interpreter, if it is not to be this one.
"""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
SHIPPED = ("generator", "generated", "grammar", "specs")

USE = """
import numpy as np, opgen, generated
from opgen import ops

x = np.array([0.0, 1.0], np.float32)
assert "site-packages" in opgen.__file__
assert np.allclose(generated.soft_clip_grad(1.0, x), 1 - np.tanh(x) ** 2)
assert np.allclose(opgen.fuse(lambda x: ops.exp(generated.soft_clip(x)))(x), np.exp(np.tanh(x)))
# A repeated call runs in native code that reads this Python's own tuples, lists and arrays.
large, out = np.ones((500, 1000), np.float32), (np.empty((500, 1000), np.float32),)
for axis in 2 * [(0,), (1,), [0], [1]]:
    assert np.array_equal(ops.sum(large, axis), large.sum(tuple(axis)))
    assert ops.add(large, axis[0], out=out)[-1, -1] == 1 + axis[0]
    assert [each[0, 0] for each in ops.add_rms_norm(large, large, eps=0.0)] == [1, 2]
print(generated.__file__)
"""


def run(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(python, *arguments, cwd):
    return run(python, "-m", "pip", *arguments, cwd=cwd)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in SHIPPED:
        litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / name, folder / name, ignore=litter)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, "init", cwd=folder)
    run(*git, "add", "--all", cwd=folder)
    run(*git, "commit", "--no-gpg-sign", "--message", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """In an environment that starts with only pip."""
    folder = tmp_path_factory.mktemp("environment")
    base = os.environ.get("OPGEN_TEST_PYTHON") or sys.executable
    run(base, "-m", "venv", folder, cwd=folder)
    return folder / "bin/python"


def start_project(python, folder):
    """Gives the project's folder, once all the commands that need no extra have worked in it."""
    opgen, project = python.with_name("opgen"), folder / "my ops"
    run(opgen, "init", project, cwd=folder)
    assert "1.523188" in run(python, "main.py", cwd=project)
    (project / "specs/more.opspec").write_text(
        "op more(x: f32[S]) -> (y: f32[S]) { y = softmax(x[S = S - 1 - index(S)], N = S) }"
    )
    assert "Built 2 ops" in run(opgen, "build", cwd=project)
    assert "registers are not shown" in run(opgen, "explain", "more", cwd=project)
    assert "soft_clip " in run(opgen, "bench", "soft_clip", "--seconds", "0", cwd=project)
    return project


def test_a_wheel_and_then_a_git_url(python, repository, tmp_path):
    """One test, so that the two share the dependencies however the tests are dealt out."""
    pip(python, "wheel", "--no-deps", repository, cwd=tmp_path)
    (wheel,) = tmp_path.glob("opgen-*-py3-none-any.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"opgen"}
    files = run("git", "ls-files", *SHIPPED, cwd=repository).splitlines()
    assert sum(name.startswith("opgen/") for name in names) == len(files)
    pip(python, "install", "--no-compile", wheel, cwd=tmp_path)
    project = start_project(python, tmp_path)
    assert dependencies(project) == []

    # The user's own wheel, with the project gone.
    pip(python, "wheel", "--no-deps", project, cwd=tmp_path)
    shutil.rmtree(project)
    pip(python, "install", *tmp_path.glob("my_ops-*.whl"), cwd=tmp_path)
    assert "site-packages/generated/" in run(python, "-c", USE, cwd=tmp_path)

    pip(python, "uninstall", "--yes", "opgen", "my-ops", cwd=tmp_path)
    url = f"git+{repository.as_uri()}"
    pip(python, "install", "--no-compile", url, cwd=tmp_path)
    commit = run("git", "rev-parse", "HEAD", cwd=repository).strip()
    assert dependencies(start_project(python, tmp_path)) == [f"opgen @ {url}@{commit}"]


def dependencies(project):
    return tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]


def test_the_pre_commit_hook_fails_once_a_spec_is_deleted(tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert (hook["always_run"], hook["pass_filenames"]) == (True, False)
    command = (sys.executable, "-m", *hook["entry"].split())
    (tmp_path / "specs").mkdir()
    for name in "ab":
        (tmp_path / f"specs/{name}.opspec").write_text(f"op {name}() -> (y: f32[]) {{ y = 1 }}")
    run(sys.executable, "-m", "opgen", "build", cwd=tmp_path)
    run(*command, cwd=tmp_path)
    (tmp_path / "specs/b.opspec").unlink()
    with pytest.raises(AssertionError, match="left over: generated/_b"):
        run(*command, cwd=tmp_path)
