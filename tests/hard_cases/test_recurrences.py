"""A scan with a decay gives what going in order gives, however its steps are grouped."""

import numpy as np
import pytest
from gpu.forms import decaying
from numpy import inf, nan
from numpy.testing import assert_array_equal

pytestmark = [
    pytest.mark.usefixtures("target"),
    pytest.mark.parametrize(
        ("shape", "axis"),
        [((3, 60), 1), ((3, 1101), 1), ((60, 20), 0)],
        ids=["short rows", "long rows", "columns"],
    ),
]


def check(shape, axis, x, rate):
    """Both are 1 but where the mappings give another value. The numbers are all exact."""
    xs, rates = np.ones((2, *shape), np.float32)
    steps, decays = np.moveaxis(xs, axis, 0), np.moveaxis(rates, axis, 0)
    for values, changes in ((steps, x), (decays, rate)):
        for at, value in changes:
            values[at, 1] = value
    expected = steps.copy()
    with np.errstate(all="ignore"):
        for n in range(1, len(steps)):
            expected[n] += decays[n] * expected[n - 1]
    assert_array_equal(np.moveaxis(decaying(xs, rates, axis), axis, 0), expected)
    return expected[:, 1]


def test_a_huge_first_decay_multiplies_zero(shape, axis):
    assert check(shape, axis, [], [(0, 2.0**100), (1, 2.0**100)])[-1] == 2.0**100


@pytest.mark.parametrize("at", [0, 45, -8])
def test_decays_whose_product_overflows_where_no_result_does(shape, axis, at):
    rate = [(at, 0), (at + 1, 2.0**100), (at + 2, 2.0**100), (at + 3, 2.0**-100)]
    x = [(at, 2.0**-100), (at + 1, 0), (at + 2, 0), (at + 3, 0)]
    assert np.isfinite(check(shape, axis, x, rate)).all()


def test_infinity_outlasts_decays_whose_product_underflows(shape, axis):
    assert check(shape, axis, [(2, inf)], [(slice(20, 40), 2.0**-100)])[-1] == inf


def test_nan_stays(shape, axis):
    assert np.isnan(check(shape, axis, [(7, nan)], [])[7:]).all()
