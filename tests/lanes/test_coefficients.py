"""The numbers in the vector math are those that the script derives."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT, LANES = Path("scripts/fit_polynomials.py"), Path("generator/opgen/runtime/lanes")


@pytest.mark.full
def test_the_script_writes_what_is_checked_in(pytestconfig, tmp_path):
    for folder in (SCRIPT.parent, LANES):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(pytestconfig.rootpath / SCRIPT, tmp_path / SCRIPT)
    subprocess.run([sys.executable, tmp_path / SCRIPT], check=True)
    for name in ("coefficients.py", "tables.py"):
        checked_in = pytestconfig.rootpath / LANES / name
        assert (tmp_path / LANES / name).read_text() == checked_in.read_text()
