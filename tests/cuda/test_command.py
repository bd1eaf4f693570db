"""`python -m gpu` never passes for want of a GPU or a tool, and keeps to its time."""

import os
import subprocess
import sys

from gpu.steps import ROOT, SECONDS, commands, run


def test_it_stops_where_there_is_no_gpu(tmp_path):
    command = [sys.executable, "-m", "gpu", "--out", tmp_path]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=ROOT, env=hidden, capture_output=True, text=True)
    assert done.returncode == 1
    assert "With no GPU, try `python -m gpu --rehearse`" in done.stdout
    assert [log.name for log in tmp_path.iterdir()] == ["machine.log"]


def test_every_step_has_a_command_and_all_fit_in_ten_minutes():
    assert commands(16, rehearse=False).keys() == SECONDS.keys()
    assert sum(SECONDS.values()) < 600


def test_a_step_fails_with_its_command(tmp_path):
    command = [sys.executable, "-c", "raise SystemExit('why')"]
    assert run(command, os.environ, tmp_path / "log", 60).problem == "exit status 1"
    assert (tmp_path / "log").read_text() == "why\n"


def test_a_missing_tool_is_a_failure(tmp_path):
    outcome = run(["compute-sanitizer"], {"PATH": str(tmp_path)}, tmp_path / "log", 60)
    assert outcome.problem == "compute-sanitizer is not on the PATH"


def test_a_step_that_runs_out_of_time_is_ended(tmp_path):
    outcome = run(["sleep", "60"], os.environ, tmp_path / "log", 0.1)
    assert outcome.problem.startswith("out of time")
    assert outcome.seconds < 30
