from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def own(build_package):
    return build_package(Path(__file__).with_name("own.opspec"), "own_graph_ops")
