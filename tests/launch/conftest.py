"""Makes the `probe` package importable, here and in child processes."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def probe(monkeypatch):
    from opgen.runtime.cpu import launcher, threads

    monkeypatch.syspath_prepend(HERE)
    import probe

    monkeypatch.setattr(launcher, "_compile", probe.compile_kernel)
    before = threads.get_num_threads()
    yield probe
    threads.set_num_threads(before)


@pytest.fixture
def python():
    """Runs a script in a new interpreter, which must end cleanly, and gives what it printed."""

    def run(script, path=HERE, **environment):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env={**os.environ, "PYTHONPATH": str(path), **environment},
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run
