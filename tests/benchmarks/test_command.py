"""A run records who was timed and who was not, and the report judges by the fastest peer."""

import os
import sys

import numpy as np
import pytest
from benchmarks import __main__, results
from benchmarks.case import Case
from benchmarks.contenders import OPGEN, OURS, PEERS, Contender
from benchmarks.race import Rules, race
from benchmarks.results import Note, Result

ABOUT = {"seed": 0, "threads": 2, "cases": 9, "machine": "a machine", "versions": {}}


def wrong(case):
    return lambda: np.zeros((case.settings["R"], case.settings["C"]))


def fatal(case):
    if case.settings["R"] == 1:
        os._exit(3)
    raise ValueError("why")


def test_a_peer_that_is_wrong_or_dies_is_noted_and_the_run_goes_on(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=os.pathsep)
    faulty = [Contender(name, f"test_command:{name}") for name in ("wrong", "fatal")]
    cases = [Case.parse(f"tanh:tiny:R={rows},C=128") for rows in (1, 2)]
    rules = Rules(rounds=2, seconds=0.001, jobs=1)
    first, second = race([*OPGEN, PEERS["numpy"], *faulty], cases, rules)
    assert first.times.keys() == second.times.keys() == {OURS, "numpy"}
    assert first.notes["wrong"].status == "wrong"
    assert first.notes["fatal"] == Note("failed", "its process ended with status 3")
    assert second.notes["fatal"] == Note("failed", "ValueError: why")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    def run(*recorded, options=()):
        results.append(tmp_path / "raw", [ABOUT, *(each.to_json() for each in recorded)])
        monkeypatch.setattr(sys, "argv", ["", "--report", str(tmp_path / "raw"), *options])
        return __main__.main(), capsys.readouterr().out

    return run


def large(name, notes=(), **times):
    times = {name.replace("_tuned", ", tuned"): time for name, time in times.items()}
    return Result(Case.parse(f"{name}:large:R=4096,C=4096"), times, dict(notes))


def test_the_report_takes_each_case_s_fastest_peer(command):
    status, text = command(
        large("silu", opgen=1, numpy=20, torch=16, torch_tuned=4, copy=0.5),
        large("relu", {"jax": Note("failed", "why")}, opgen=2, numpy=1, torch=3, copy=1),
        large("tanh", opgen=1, numpy=1.5),
    )
    assert status == 0
    assert "3 of 9 cases" in text
    assert "| large | 2x, none under 0.8x | 2 | **2.83** | 0.50 | 1 | no | 1.41 |" in text
    assert "| large | 1.2x, none under 0.7x | 1 | **1.50** | 1.50 | 0 | yes |  |" in text
    assert "| 2 | **2.00** | 2.00 | 0 | no |" in text
    assert "| jax | failed | `relu:large:f32:numpy:R=4096,C=4096` | why |" in text


def test_a_wrong_result_of_ours_fails_the_run(command):
    status, text = command(large("silu", {OURS: Note("wrong", "why")}, numpy=1))
    assert status == 1
    assert "| opgen | wrong |" in text


@pytest.mark.parametrize(
    ("word", "message"),
    [("tanh:R=4", "lacks the setting C"), ("tanh:huge", "'huge' is no"), ("tahn", "matches none")],
)
def test_a_bad_name_is_explained(monkeypatch, capsys, word, message):
    monkeypatch.setattr(sys, "argv", ["", "--list", word])
    with pytest.raises(SystemExit):
        __main__.main()
    assert message in capsys.readouterr().err
