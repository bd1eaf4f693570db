import sys
from pathlib import Path

import pytest

from opgen.cli import main


@pytest.fixture
def opgen(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder with one spec. Gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    for variable in ("OPGEN_TRACEBACK", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(variable, raising=False)
    Path("specs").mkdir()
    Path("specs/twice.opspec").write_text(
        "op twice<T: float>(x: T[...]) -> (y: T[...]) {\n    y = 2 * x\n}\n"
    )

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["opgen", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capfd.readouterr()

    return run
