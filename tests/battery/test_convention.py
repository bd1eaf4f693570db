"""`interpret` takes what the op's generated function takes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from opgen import DTypeError, ShapeError
from opgen.differentiate import gradient_of
from opgen.testing.convention import interpret

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 1, -1, (2, 0), ()])
def test_axes(checked, axis, keepdims):
    op = checked(
        "op f<T: any>(x: T[..., N], axis: axes = all) -> (y: wide(T)[...]) { y = sum(x, N) }"
    )
    got = interpret(op, X.astype(np.uint8), axis, keepdims=keepdims)
    assert_array_equal(got, X.astype(np.int64).sum(axis, keepdims=keepdims), strict=True)


def test_several_axes_are_walked_in_row_major_order(checked):
    op = checked("op f(x: f32[..., N], axis: axes) -> (y: i64[..., N]) { y = index(N) }")
    assert interpret(op, X, (2, 0))[:, 1].tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_axis_places_every_tensor(checked):
    op = checked("""
        op f<T: any>(a: T[..., A], b: T[..., B], axis: axis = 0) -> (y: T[..., P = A + B]) {
            y = where(index(P) < A, a[A = index(P)], b[B = index(P) - A])
        }""")
    assert_array_equal(interpret(op, X, X[:, :1], 1), np.concatenate([X, X[:, :1]], 1), strict=True)
    assert_array_equal(interpret(op, X, X[0]), np.concatenate([X, X[:1]]))
    assert_array_equal(interpret(op, X, [7, 8], axis=1)[1, 3:, 2], [7, 8])


def test_broadcasting_and_its_limits(checked):
    op = checked("op f(a: f32[B, ..., N], b: f32[B?, ...!]) -> (y: f32[B, ..., N]) { y = a + b }")
    assert_array_equal(interpret(op, X[:, :1], X[:1, :, 0]), X[:, :1] + X[:1, :, :1])
    for a, b in (X, X[:, :1, 0]), (X[:1], X[:, :, 0]), (X, X[0]):
        with pytest.raises(ShapeError):
            interpret(op, a, b)


def test_defaults_requirements_and_several_outputs(checked):
    op = checked("""
        op f<T: float>(x: T[N], w: T[N] = 1 / N, k: int[2] = (1, 2), scale: float = sqrt(N))
                -> (y: T[N], n: i64[]) {
            require k[0] > 0, "k must be positive"
            y = x * w * scale
            n = k[0] + k[1]
        }""")
    y, n = interpret(op, X[0, 0])
    assert_array_equal(y, X[0, 0] / 2, strict=True)
    assert (n, interpret(op, X[0, 0], k=5)[1]) == (3, 10)
    with pytest.raises(ShapeError, match="k must be positive"):
        interpret(op, X[0, 0], k=0)
    with pytest.raises(DTypeError):
        interpret(op, X[0, 0], np.ones(4))


def test_python_numbers_take_their_partner_s_dtype_unrounded(checked):
    op = checked("op f<T: float>(a: T[...], b: T[...]) -> (y: T[...]) { y = a / b }")
    assert_array_equal(interpret(op, np.float16([1024]), 65536), np.float16([2**-6]), strict=True)
    assert_allclose(interpret(op, [1], 3), np.float64([1 / 3]), rtol=0, strict=True)


def test_shape_and_dtype_parameters(checked):
    op = checked("""
        op f<T: any>(shape: shape, dtype: dtype[T] = f32) -> (y: T[...]) {
            y = cast(index(...), T)
        }""")
    assert_array_equal(interpret(op, (2, 3, 4)), X, strict=True)
    assert_array_equal(interpret(op, 2, np.int8), np.int8([0, 1]), strict=True)


def test_a_list_of_integers_stays_integer_where_the_op_takes_no_i64(checked):
    op = checked("op f<T: i32 | f32>(x: T[N]) -> (y: T[N]) { y = x }")
    assert interpret(op, [1, 2]).dtype == np.int32
    assert interpret(op, [1.0, 2.0]).dtype == np.float32


def test_a_gradient_does_not_drift_over_its_repeats(checked):
    op = checked("op f(x: f64[...], w: f64[...]) -> (y: f64[...]) { y = x * w }")
    tenths = np.full(100_000, 0.1)
    _, got = interpret(gradient_of(op), np.ones_like(tenths), tenths, np.array(1.0))
    assert_allclose(got, 10_000, rtol=1e-15)
