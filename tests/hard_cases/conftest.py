from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def hard(build_package):
    return build_package(Path(__file__).with_name("hard.opspec"), "hard_ops")
