import contextlib

import pytest

import opgen


@pytest.fixture(params=["cpu", "emulator"])
def target(request):
    """Runs the test once with each target's kernels."""
    with opgen.emulate_cuda() if request.param == "emulator" else contextlib.nullcontext():
        yield request.param
