"""The hard cases that need ops of their own, which are in `hard.opspec`."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from opgen import DTypeError, ops

pytestmark = pytest.mark.usefixtures("target")


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    spec = Path(__file__).with_name("hard.opspec")
    build = [sys.executable, "-m", "opgen", "build", spec, "-o", "hard_ops"]
    subprocess.run(build, cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("hard_ops")


def f32(values):
    return np.array(values, np.float32)


def test_a_view_that_is_not_aligned(hard):
    x = np.zeros(1025, np.float32)[1:]
    assert x.ctypes.data % 16
    assert_array_equal(hard.cosine(x), np.ones(1024, np.float32), strict=True)


def test_a_position_just_past_the_end(hard):
    table = f32([10, 20, 30])
    assert hard.take(table, [2, 0]).tolist() == [30, 10]
    with pytest.raises(IndexError, match="position 3 is outside V"):
        hard.take(table, [3])


@pytest.mark.parametrize("padding", [0, 1000, 20000])
def test_a_product_has_the_same_bits_in_its_maximum_and_beside_it(hard, padding):
    """The padding moves the product from registers to being computed again."""
    y = hard.scaled_softmax(f32([*[0] * padding, 1.1, 2.3]), 1e10)
    assert y.tolist() == [*[0] * padding, 0, 1]


def test_the_sine_of_a_huge_angle(hard):
    assert_allclose(hard.sine(f32(1e10)), -0.48750603, rtol=4 * np.finfo(np.float32).eps)


def test_nan_is_the_greatest(hard):
    assert hard.first_peak(f32([2, nan, 7, 4, 1])) == 1
    assert_array_equal(hard.greater_of(f32([nan, 1]), f32([1, nan])), [nan, nan])


def test_adding_zero_clears_the_sign_of_zero(hard):
    assert hard.inverse_ceiling(f32(-0.5)) == inf


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_division_floors_and_never_traps(hard, dtype):
    least = np.iinfo(dtype).min
    a, b = np.array([-7, 7, least, 5], dtype), np.array([2, -2, -1, 0], dtype)
    quotient, remainder = hard.divided(a, b)
    assert quotient.tolist() == [-4, -4, least, 0]
    assert remainder.tolist() == [1, -1, 0, 0]


def test_an_ops_result_wraps_whether_or_not_it_is_inlined(hard):
    a, b = np.array([200], np.uint8), np.array([100], np.uint8)
    assert hard.divided(ops.add(a, b), 2)[0].tolist() == [22]
    assert hard.half_of_sum(a, b).tolist() == [22]
    assert hard.midpoint(a, b).tolist() == [150]


def test_a_number_that_the_dtype_cannot_hold(hard):
    x = np.array([1, 255], np.uint8)
    assert hard.below(x, 255).tolist() == [True, False]
    with pytest.raises(DTypeError, match="300"):
        hard.below(x, 300)
