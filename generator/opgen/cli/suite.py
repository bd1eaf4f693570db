"""Finds the generated tests and runs them with pytest."""

import importlib.util
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from opgen.cli.errors import UsageError
from opgen.cli.words import suggestion


def run_tests(out: Path, ops: Sequence[str]) -> bool:
    """Whether the tests of these ops pass; of all ops, if none is named."""
    files = {
        folder.name[1:]: file
        for folder in sorted(out.glob("_*"))
        if (file := folder / f"test{folder.name}.py").is_file()
    }
    if not files:
        raise UsageError(f"there are no generated tests in {out}", "run `opgen build` first")
    for op in ops:
        if op not in files:
            raise UsageError(f"{out} has no op named {op!r}", suggestion(op, files))
    if importlib.util.find_spec("pytest") is None:
        raise UsageError("the tests need pytest", "pip install 'opgen[test]'")
    chosen = [files[op].absolute() for op in dict.fromkeys(ops or files)]
    # A process of its own, so that a kernel that crashes is reported as a failure.
    return subprocess.run([sys.executable, "-m", "pytest", *chosen], check=False).returncode == 0
