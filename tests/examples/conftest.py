import pytest


@pytest.fixture(scope="session")
def example_ops(build_package, pytestconfig):
    return build_package(pytestconfig.rootpath / "examples" / "specs", "example_ops")
