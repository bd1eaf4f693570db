from contextlib import nullcontext
from pathlib import Path

import pytest

import opgen


@pytest.fixture(scope="session")
def rules(build_package):
    return build_package(Path(__file__).with_name("rules.opspec"), "gradient_rules")


@pytest.fixture(params=["cpu", "cuda"])
def target(request):
    with opgen.emulate_cuda() if request.param == "cuda" else nullcontext():
        yield request.param
