"""Small inputs of the kinds that break kernels: tails, nothing, long sums and extreme values."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from opgen import DTypeError, ShapeError, ops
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
    assert ops.sum(ops.arange(97.0)) == 4656
    assert ops.sum(ops.arange(97)) == 4656


def test_a_range_has_the_dtype_of_its_numbers_whatever_came_before():
    for stop, dtype in [(3, np.int64), (3.0, np.float32), (3, np.int64)]:
        assert_array_equal(ops.arange(stop), np.array([0, 1, 2], dtype), strict=True)


def test_a_long_range_does_not_drift():
    y = ops.arange(0, 1e4, 0.1)
    assert_array_equal(y, (np.arange(10**5) * 0.1).astype(np.float32), strict=True)
    with pytest.raises(ShapeError, match="too large"):
        ops.arange(2**53, 2**53 + 3)


def test_the_mean_of_nothing():
    x = np.zeros((2, 0, 4), np.float32)
    assert ops.mean(x, axis=-1).shape == (2, 0)
    assert_close(ops.mean(x, axis=1), np.full((2, 4), nan))


def test_an_axis_named_twice():
    with pytest.raises(ShapeError, match="axis"):
        ops.sum(np.zeros((2, 3), np.float32), axis=(0, 0))


def test_a_reversed_strided_view():
    x = np.arange(12, dtype=np.float32).reshape(2, 3, 2)[::-1, :, 0]
    assert ops.subtract(x, 0.25).tolist() == [[5.75, 7.75, 9.75], [-0.25, 1.75, 3.75]]


def test_a_view_that_is_not_aligned():
    x = np.zeros(1025, np.float32)[1:]
    assert x.ctypes.data % 16
    assert_array_equal(ops.cos(x), np.ones(1024, np.float32), strict=True)


@pytest.mark.parametrize("size", [2, 100])
def test_an_output_that_is_also_read_transposed(size):
    x = np.arange(size * size, dtype=np.float32).reshape(size, size)
    expected = x + x.T
    assert_array_equal(ops.add(x, x.T, out=x), expected)


def test_a_position_just_past_the_end():
    x = f32([10, 20, 30])
    assert ops.take_along_axis(x, [2, -3]).tolist() == [30, 10]
    for call in (
        lambda: ops.take_along_axis(x, [3]),
        lambda: ops.take_along_axis(x, [-4]),
        lambda: ops.embedding(x[:, None], [3]),
        lambda: ops.scatter_add(x, 0, [3], [1]),
        lambda: ops.bincount([3], 3),
        lambda: ops.one_hot([3], 3),
        lambda: ops.cross_entropy(x, 3),
    ):
        with pytest.raises(IndexError, match="is outside"):
            call()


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
    assert_close(ops.sin(f32(1e10)), -0.48750603)
    y = ops.polar(f32(2), f32(1e10))
    assert_close(y.real, 1.7462393)
    assert_close(y.imag, -0.97501206)


def test_a_sum_of_bytes_does_not_wrap():
    assert_array_equal(ops.sum(np.array([200, 100], np.uint8)), np.int64(300), strict=True)


def test_nan_is_the_greatest():
    assert ops.argmax(f32([2, nan, 7, 4, 1])) == 1
    assert_array_equal(ops.maximum(f32([nan, 1]), f32([1, nan])), [nan, nan])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_division_floors_and_never_traps(dtype):
    least = np.iinfo(dtype).min
    a, b = np.array([-7, 7, least, 5], dtype), np.array([2, -2, -1, 0], dtype)
    assert ops.floor_divide(a, b).tolist() == [-4, -4, least, 0]
    assert ops.remainder(a, b).tolist() == [1, -1, 0, 0]


def test_a_number_that_the_dtype_cannot_hold():
    x = np.uint8([1, 255])
    assert ops.less(x, 255).tolist() == [True, False]
    with pytest.raises(DTypeError, match="300"):
        ops.less(x, 300)
    with pytest.raises(DTypeError, match=r"0\.5"):
        ops.multiply(np.int32([1]), 0.5)
    assert_array_equal(ops.divide(np.float16([1024]), 65536), np.float16([0.015625]), strict=True)
