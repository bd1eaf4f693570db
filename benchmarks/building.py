"""Builds the specs that a benchmark times, with the generator as it is now."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
_FOLDER = ROOT / "build" / "benchmarks"


def build(specs: Path, package: str) -> None:
    """Afterwards, this process and the contenders' can import `package`."""
    command = [sys.executable, "-m", "opgen", "build", specs, "-o", _FOLDER / package]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    sys.path.insert(0, str(_FOLDER))
