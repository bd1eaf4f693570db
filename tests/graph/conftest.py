import contextlib
from pathlib import Path

import pytest

import opgen


@pytest.fixture(params=["cpu", "emulator"])
def target(request):
    """Runs the test once with each target's kernels."""
    with opgen.emulate_cuda() if request.param == "emulator" else contextlib.nullcontext():
        yield request.param


@pytest.fixture(scope="session")
def own(build_package):
    return build_package(Path(__file__).with_name("own.opspec"), "own_graph_ops")
