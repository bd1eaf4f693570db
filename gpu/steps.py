"""What `python -m gpu` runs: each step is one process, with a log and a time limit."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]

SECONDS = {
    "machine": 25,
    "generated": 135,
    "hardware": 50,
    "memcheck": 115,
    "racecheck": 40,
    "synccheck": 25,
    "benchmark": 180,
}
"""The steps in order, and the time that is set aside for each. It adds up to under ten minutes."""

_GENERATED = ("generated", "gpu/forms", "-k", "cuda")
_EVERY_FORM = "gpu/tests/test_agreement.py"
_BRIEFLY = ("--rounds=3", "--seconds=0.02")


@dataclass(frozen=True)
class Outcome:
    problem: str | None
    seconds: float

    @property
    def passed(self) -> bool:
        return self.problem is None

    def __str__(self) -> str:
        return f"{'passed' if self.passed else f'FAILED: {self.problem}'} ({self.seconds:.0f} s)"


def commands(jobs: int, rehearse: bool) -> dict[str, list[str]]:
    """A rehearsal has none for the sanitizer, which watches a GPU."""
    python, flags = [sys.executable, "-m"], ["--rehearse"] * rehearse
    pytest = [*python, "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    shared = [*pytest, "-n", str(jobs)]
    found = {
        "machine": [*python, "gpu.machine", *flags],
        "generated": [*shared, *_GENERATED],
        "hardware": [*pytest, "-n", str(min(jobs, 4)), "gpu/tests"],
        "benchmark": [*python, "gpu.benchmark", f"--jobs={jobs}", *_BRIEFLY, *flags],
    }
    if rehearse:
        return found
    # The bindings probe the driver for functions that it may lack, and opgen checks its own calls.
    sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
    return found | {
        "memcheck": [*sanitizer, "--tool=memcheck", *shared, *_GENERATED],
        "racecheck": [*sanitizer, "--tool=racecheck", *pytest, _EVERY_FORM],
        "synccheck": [*sanitizer, "--tool=synccheck", *pytest, _EVERY_FORM],
    }


def run(command: Sequence[str], environment: Mapping[str, str], log: Path, limit: float) -> Outcome:
    """Ends the command and all that it started, if it is still going after `limit` seconds."""
    start = time.monotonic()
    with log.open("w") as output:
        try:
            process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        except FileNotFoundError:
            return Outcome(f"{command[0]} is not on the PATH", 0)
        try:
            status = process.wait(None if limit == math.inf else limit)
            problem = f"exit status {status}" if status else None
        except subprocess.TimeoutExpired:
            problem = "out of time; name this step alone to give it all ten minutes"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return Outcome(problem, time.monotonic() - start)
