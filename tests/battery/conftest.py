import pytest

from opgen.check import check_text


@pytest.fixture
def checked():
    """The one op in a spec's text."""

    def check(text):
        (op,) = check_text(text)
        return op

    return check
