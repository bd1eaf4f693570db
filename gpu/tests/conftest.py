import pytest

from opgen.runtime.cuda import driver


@pytest.fixture
def gpu():
    """For tests that no emulator can stand in for. `python -m gpu` stops early without a GPU."""
    if not driver.available():
        pytest.skip("needs a GPU")
