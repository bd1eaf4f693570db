"""Small inputs of the kinds that break kernels: tails, nothing, long sums and extreme values."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from opgen import ShapeError, ops
from opgen.core.dtypes import DType
from opgen.testing.memory import Layout, allocate

pytestmark = pytest.mark.usefixtures("target")

EPSILON = np.finfo(np.float32).eps


def f32(values):
    return np.array(values, np.float32)


def assert_close(result, expected):
    """To a few units in the last place, with zeros and NaNs exact."""
    assert result.shape == np.shape(expected)
    assert_allclose(result, expected, rtol=4 * EPSILON)


@pytest.mark.parametrize("shape", [(4097,), (1, 1000), (3, 5)])
def test_a_tail_is_written_and_nothing_beyond_it(shape):
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    out = allocate(shape, DType.f32, Layout.CONTIGUOUS)
    out.fill(None)
    ops.tanh(x, out=out.array)
    assert_close(out.array, np.tanh(x.astype(np.float64)))
    assert out.trespass().size == 0


def test_lanes_past_a_tail_add_nothing():
    assert_close(ops.layer_norm(f32([1, 2, 3])), [-1.2247357, 0, 1.2247357])
    assert ops.sum(np.arange(97, dtype=np.float32)) == 4656
    assert ops.sum(np.arange(97)) == 4656


def test_the_mean_of_nothing():
    x = np.zeros((2, 0, 4), np.float32)
    assert ops.mean(x, axis=-1).shape == (2, 0)
    assert_close(ops.mean(x, axis=1), np.full((2, 4), nan))


def test_an_axis_named_twice():
    with pytest.raises(ShapeError, match="axis"):
        ops.sum(np.zeros((2, 3), np.float32), axis=(0, 0))


def test_softmax_of_infinities_and_nan():
    assert_close(ops.softmax(f32([-inf, -inf, 0, 1])), [0, 0, 0.26894142, 0.73105858])
    assert_close(ops.softmax(f32([nan, -inf])), [nan, nan])


def test_a_mean_whose_sum_overflows_f16():
    mean = ops.mean(np.full(3, 40000, np.float16))
    assert (mean.dtype, mean) == (np.float16, 40000)


@pytest.mark.parametrize(
    ("shape", "axis"), [((10**6,), 0), ((2, 10**6), 1), ((10**6, 2), 0), ((10**6, 8), 0)]
)
def test_a_long_sum_does_not_drift(shape, axis):
    total = ops.sum(np.full(shape, 1 / 255, np.float32), axis)
    assert_close(total, np.full(np.delete(shape, axis), 3921.569))


def test_a_small_variance_about_a_large_mean():
    y = ops.layer_norm(f32([40000, 40001, 40002, 40003]))
    assert_close(y, [-1.3416354, -0.4472118, 0.4472118, 1.3416354])


def test_tanh_of_the_huge_and_the_tiny():
    assert_close(ops.tanh(f32([50, -50, 1e-8])), [1, -1, 1e-8])


def test_a_huge_angle():
    y = ops.polar(f32(2), f32(1e10))
    assert_close(y.real, 1.7462393)
    assert_close(y.imag, -0.97501206)


def test_a_sum_of_bytes_does_not_wrap():
    assert_array_equal(ops.sum(np.array([200, 100], np.uint8)), np.int64(300), strict=True)
