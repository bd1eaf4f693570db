"""Tests and times the CUDA kernels on a GPU, from a checkout in which nothing is installed."""

import argparse
import math
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from gpu.steps import ROOT, SECONDS, Outcome, commands, run

_SHOWN_LINES = 15


def main() -> int:
    parser = argparse.ArgumentParser("python -m gpu", description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"of: {', '.join(SECONDS)}; by default, all")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu", help="for the logs")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 16))
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="run all that needs no GPU, on the emulator and with no time limit",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.steps if name not in SECONDS]:
        parser.error(f"there is no step {unknown[0]}: choose from {', '.join(SECONDS)}")
    if options.jobs < 1:
        parser.error("--jobs must be positive")
    names = [name for name in SECONDS if name in ("machine", *(options.steps or SECONDS))]
    options.out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        environment = _environment(Path(scratch), options.rehearse)
        outcomes = _run_all(names, environment, options.out, options.jobs, options.rehearse)
    print("\nA rehearsal: nothing ran on a GPU." if options.rehearse else "")
    for name in names:
        print(f"{name:10} {outcomes.get(name, 'not run')}")
    print(f"The logs are in {options.out}.")
    return int(not all(outcome.passed for outcome in outcomes.values()))


def _environment(scratch: Path, rehearse: bool) -> dict[str, str]:
    """Lays out the package as installing it would, less what only building an op needs."""
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "generator" / "opgen", scratch / "opgen", ignore=skipped)
    shutil.copytree(ROOT / "generated", scratch / "opgen" / "ops", ignore=skipped)
    path = [str(scratch), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {
        "OPGEN_CACHE_DIR": str(scratch / "cache"),
        "OPGEN_TEST_BRIEF": "1",
        **os.environ,
        "PYTHONPATH": os.pathsep.join(path),
        "PYTHONUNBUFFERED": "1",
        **({"CUDA_VISIBLE_DEVICES": ""} if rehearse else {}),
    }


def _run_all(
    names: list[str], environment: dict[str, str], out: Path, jobs: int, rehearse: bool
) -> dict[str, Outcome]:
    """The steps share all the time, and each leaves the later ones their part of it."""
    end = time.monotonic() + (math.inf if rehearse else sum(SECONDS.values()))
    known, outcomes = commands(jobs, rehearse), {}
    for at, name in enumerate(names):
        print(f"== {name}", flush=True)
        if name not in known:
            continue
        log = out / f"{name}.log"
        limit = end - time.monotonic() - sum(SECONDS[later] for later in names[at + 1 :])
        outcome = outcomes[name] = run(known[name], environment, log, limit)
        lines = log.read_text(errors="replace").splitlines()
        table = [line for line in lines if line.startswith("|")] if name == "benchmark" else []
        print(*(table if table and outcome.passed else lines[-_SHOWN_LINES:]), sep="\n", flush=True)
        # Without a GPU the tests would go to the emulator, and pass.
        if name == "machine" and not outcome.passed:
            break
    return outcomes


if __name__ == "__main__":
    sys.exit(main())
