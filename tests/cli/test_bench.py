"""`opgen bench`, and what the commands show on a terminal."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from opgen.cli import bench

SPECS = """
op pick(table: f32[N], ids: i64[M]) -> (y: f32[M]) {
    y = log(table[N = ids])
    reference "open('seen', 'a').write(f'{table.dtype} {ids.shape} {table.min() > 0}') and 1 / 0"
}
op twice(x: f32[...], by: float = 2) -> (y: f32[...]) {
    y = by * x
    reference "np.multiply(by, x)"
}
"""


def test_the_table_has_each_ops_three_times_and_their_ratio(opgen, monkeypatch):
    Path("specs/twice.opspec").write_text(SPECS)
    opgen("build")
    times = iter([2e-6, 1.5, None, 0.25e-3, 125e-6, 1e-3])

    def best(call, seconds):
        time = next(times)
        call()
        return time

    monkeypatch.setattr(bench, "_best", best)
    status, output, errors = opgen("bench", "--shape", "100")
    assert (status, errors) == (0, "")
    assert [" ".join(line.split()) for line in output.splitlines()[:5]] == [
        "op opgen reference speed-up copy arguments",
        "pick 2.00 us - - 1.50 s table=f32[100], ids=i64[256000]",
        "twice 250 us 1.00 ms 4.0x 125 us x=f32[100]",
        "",
        "pick: its reference raises ZeroDivisionError: division by zero",
    ]
    assert Path("seen").read_text() == "float32 (256000,) True"


def test_a_time_is_that_of_one_call(monkeypatch):
    now = [0.0]
    timer = bench.timeit.Timer
    monkeypatch.setattr(bench.timeit, "Timer", lambda call: timer(call, timer=lambda: now[0]))
    assert bench._best(lambda: now.append(now.pop() + 1e-3), 0.5) == pytest.approx(1e-3)
    assert 0.4 < now[0] < 0.8


def test_a_shape_that_no_memory_holds_is_an_error(opgen):
    status, _, errors = opgen("bench", "tanh", "--shape", "1000000000,1000000")
    assert (status, errors.startswith("error: out of memory")) == (1, True)


@pytest.mark.parametrize(
    ("command", "bar"),
    [("build", "Generating"), ("bench softmax --shape 8,128 --seconds 0", "Timing")],
)
def test_only_a_terminal_gets_colour_and_a_progress_bar(opgen, monkeypatch, command, bar):
    status, output, errors = opgen(*command.split())
    assert (status, "\x1b" in output, errors) == (0, False, "")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "opgen", *command.split()]
    with subprocess.Popen(arguments, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                shown += more
    assert process.returncode == 0
    assert bar.encode() in shown
    assert b"0/1" in shown
    assert b"\x1b[3" in shown
