"""The commands, from the arguments to the messages and the exit status."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

TWICE = "op twice<T: float>(x: T[...]) -> (y: T[...]) {\n    y = 2 * x\n}\n"


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_new_project_runs_and_is_up_to_date(opgen, monkeypatch):
    assert opgen("init", "my project")[0] == 0
    monkeypatch.chdir("my project")
    printed = python("main.py").rpartition("[")[2].strip("]\n").split()
    np.testing.assert_allclose(np.float64(printed), 2 * np.tanh([-2, -1, 0, 1, 2]), rtol=1e-6)
    assert opgen("build", "--check") == (0, "generated is up to date.\n", "")


def test_init_overwrites_nothing(opgen):
    Path("main.py").write_text("mine")
    before = contents(".")
    status, _, errors = opgen("init", ".")
    assert (status, contents(".")) == (2, before)
    assert "main.py already exists" in errors


def test_check_writes_nothing(opgen):
    assert opgen("check") == (0, "No errors in 1 op.\n", "")
    assert list(contents(".")) == ["specs/twice.opspec"]


def test_a_second_build_writes_nothing(opgen):
    assert opgen("build")[0] == 0
    assert opgen("build") == (0, "Built 1 op in generated: 0 files written.\n", "")


def test_the_output_depends_on_neither_the_folder_nor_the_process(opgen, tmp_path, monkeypatch):
    opgen("build")
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    python("-m", "opgen", "build", tmp_path / "specs", "-o", "../again/generated", cwd="specs")
    assert contents("again/generated") == contents("generated")


def test_stale_output_is_named_with_the_command_that_mends_it(opgen):
    opgen("build", "specs", "-o", "my ops")
    before = contents("my ops")
    Path("specs/twice.opspec").write_text(TWICE.replace("twice", "double"))
    status, _, errors = opgen("build", "specs", "-o", "my ops", "--check")
    assert (status, contents("my ops")) == (1, before)
    assert "missing: my ops/_double/cpu.py" in errors
    assert "outdated: my ops/__init__.py" in errors
    assert "left over: my ops/_twice/cpu.py" in errors
    assert "run `opgen build specs -o 'my ops'`" in errors
    assert opgen("build", "specs", "-o", "my ops")[0] == 0
    assert not Path("my ops/_twice").exists()


@pytest.mark.parametrize("command", [["check"], ["build"], ["build", "-o", "new"]])
def test_a_bad_spec_is_shown_and_changes_nothing(opgen, command):
    opgen("build")
    Path("specs/twice.opspec").write_text(TWICE.replace("* x", "* z  # [bold]"))
    before = sorted(Path().rglob("*")), contents(".")
    status, printed, errors = opgen(*command)
    assert (status, printed) == (1, "")
    assert errors.startswith("specs/twice.opspec:2:")
    assert "y = 2 * z  # [bold]" in errors
    assert "^" in errors
    assert (sorted(Path().rglob("*")), contents(".")) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["frobnicate"], "frobnicate"),
        (["build", "nowhere"], "nowhere does not exist"),
        (["build", "-o", "specs/twice.opspec"], "is not a folder"),
        (["init", "specs/twice.opspec"], "is not a folder"),
        (["test"], "run `opgen build` first"),
    ],
)
def test_wrong_usage(opgen, arguments, message):
    status, _, errors = opgen(*arguments)
    assert status == 2
    assert message in errors


def test_a_folder_without_ops_is_wrong_usage(opgen):
    Path("empty").mkdir()
    status, _, errors = opgen("build", "empty")
    assert (status, errors.splitlines()[0]) == (2, "error: there is no op in empty")


def test_a_path_that_cannot_be_written_is_named(opgen):
    status, _, errors = opgen("build", "-o", "specs/twice.opspec/out")
    assert (status, errors) == (1, "error: specs/twice.opspec/out: Not a directory\n")


def test_a_bug_is_a_message_unless_a_traceback_is_wanted(opgen, monkeypatch):
    monkeypatch.setattr("opgen.check.load", lambda _: 1 / 0)
    status, _, errors = opgen("check")
    assert status == 1
    assert errors.startswith("error: internal ZeroDivisionError")
    monkeypatch.setenv("OPGEN_TRACEBACK", "1")
    with pytest.raises(ZeroDivisionError):
        opgen("check")


def test_test_runs_the_named_ops_and_reports_a_failure(opgen):
    for op, truth in [("good", True), ("faulty", False)]:
        Path(f"generated/_{op}").mkdir(parents=True)
        Path(f"generated/_{op}/test_{op}.py").write_text(f"def test_it(): assert {truth}")
    status, printed, _ = opgen("test", "good")
    assert (status, " 1 passed" in printed) == (0, True)
    status, printed, _ = opgen("test")
    assert (status, "1 failed, 1 passed" in printed) == (1, True)
    status, _, errors = opgen("test", "god")
    assert (status, "did you mean good?" in errors) == (2, True)


def test_starting_the_command_line_loads_no_compiler():
    heavy = "{'lark', 'jinja2', 'numba', 'torch'}"
    assert python("-c", f"import sys, opgen.cli; print({heavy} & set(sys.modules))") == "set()\n"


def test_check_loads_only_the_front_end(opgen):
    heavy = "{'jinja2', 'llvmlite', 'numba', 'rich.console', 'opgen.schedule', 'opgen.testing'}"
    script = f"""if True:
        import atexit, sys, opgen.cli
        atexit.register(lambda: print({heavy} & set(sys.modules)))
        opgen.cli.main()
    """
    assert python("-c", script, "check") == "No errors in 1 op.\nset()\n"
