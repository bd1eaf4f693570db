import subprocess
import sys
from importlib import import_module

import pytest


@pytest.fixture(scope="session")
def example_ops(tmp_path_factory, pytestconfig):
    """The package that examples/specs builds to."""
    specs, folder = pytestconfig.rootpath / "examples" / "specs", tmp_path_factory.mktemp("built")
    command = [sys.executable, "-m", "opgen", "build", specs, "-o", folder / "example_ops"]
    subprocess.run(command, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield import_module("example_ops")
