"""Values of the graph as attributes: read at run time, or folded where they are constant."""

import numpy as np
import pytest

from opgen import Builder, DTypeError, ShapeError, ops

X = np.array([[1, 2, 4], [-3, 0, 9]], np.float32)


@pytest.fixture
def b():
    return Builder()


@pytest.fixture
def x(b):
    return b.input("x", X.shape, "f32")


def test_a_number_attribute_can_be_an_input(b, x, target):
    run = b.finish(ops.LayerNormOp.build(b, x, eps=b.input("eps", (), "f32"))).compile()
    for eps in (0.0, 2.5):
        np.testing.assert_allclose(run(X, np.array(eps, "f4")), ops.layer_norm(X, eps=eps), 1e-6)
    assert len(run.tiling(X, np.array(1, "f4")).launches) == 1


def test_a_number_attribute_can_be_computed(b, x, target):
    filled = ops.FullOp.build(b, (2,), ops.MaxOp.build(b, x))
    assert b.finish(filled).compile()(X).tolist() == [9, 9]


def test_one_place_of_a_tuple_can_be_a_value(own, b, x):
    run = b.finish(own.BlendOp.build(b, x, shift=(b.input("by", (), "i8"), 1))).compile()
    for by in (-1, 2, 100):
        np.testing.assert_array_equal(run(X, np.array(by, "i1")), own.blend(X, shift=(by, 1)))


def test_a_requirement_on_a_value_is_checked_when_it_runs(own, b, x, target):
    run = b.finish(own.BlendOp.build(b, x, 1 / ops.max(x), (1, 0))).compile()
    np.testing.assert_allclose(run(X), own.blend(X, 1 / 9, (1, 0)), 1e-6)
    with pytest.raises(ShapeError, match=r"^program: in blend: alpha is a weight$"):
        run(X / 10)


def test_a_requirement_on_a_number_is_checked_by_the_host(own, b, x):
    run = b.finish(own.BlendOp.build(b, x, 1 - b.number("rest"), (1, 0))).compile()
    np.testing.assert_array_equal(run(X, 0.75), own.blend(X, 0.25, (1, 0)))
    with pytest.raises(ShapeError, match=r"in blend: alpha is a weight \(here .* rest = 1.0\)"):
        run(X, rest=1)


def test_a_requirement_on_a_constant_is_checked_when_it_is_built(own, b, x):
    with pytest.raises(ShapeError, match="blend: alpha is a weight"):
        own.BlendOp.build(b, x, b.constant(2.0))


@pytest.mark.parametrize(
    "axis",
    [
        lambda b: b.constant(1),
        lambda b: b.constant([1], "i8"),
        lambda b: ops.FullOp.build(b, (), -1, "i32"),
        lambda b: (ops.sum(b.constant([[2, -3], [1, 1]])) * 1,),
    ],
)
def test_a_constant_can_be_an_axis(b, x, axis):
    total = ops.SumOp.build(b, x, axis=axis(b))
    assert total.shape == (2,)
    assert b.finish(total).compile()(X).tolist() == [7, 6]


def test_a_constant_can_be_a_shape_a_size_or_a_switch(own, b, x):
    two = ops.FullOp.build(b, (), 2, "i64")
    assert ops.FullOp.build(b, b.constant([4, 1]) + two, 0).shape == (6, 3)
    assert ops.FullOp.build(b, (two, 5), 0).shape == (2, 5)
    assert own.WindowsOp.build(b, x, size=two, pad=0).shape == (2, 2)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (
            lambda own, x, n: ops.sum(x, axis=n),
            DTypeError,
            "sum: `axis` must be a constant, but `n",
        ),
        (lambda own, x, n: ops.sum(x, axis=(0, n + 1)), DTypeError, "`axis` must be a constant"),
        (lambda own, x, n: ops.full((n,), 0), DTypeError, "`shape` must be a constant"),
        (lambda own, x, n: ops.gelu(x, n), DTypeError, "`approximate` must be a constant"),
        (lambda own, x, n: own.windows(x, n), ShapeError, "`size` decides the size K"),
        (lambda own, x, n: own.windows(x, 2, n), ShapeError, "`pad` decides the size P"),
        (lambda own, x, n: ops.layer_norm(x, eps=x), ShapeError, r"rank 0, but is f32\[2, 3\]"),
        (lambda own, x, n: own.rotate(x, ops.sum(x)), DTypeError, "fits int64, but is float32"),
        (lambda own, x, n: ops.full(2, n, "i8"), DTypeError, "fits int8, but is int64"),
    ],
)
def test_a_value_that_cannot_be_an_attribute(own, b, x, build, error, message):
    with pytest.raises(error, match=message):
        build(own, x, b.input("n", (), "i64"))


def test_a_constant_operand_takes_no_memory(b, x, target):
    weights = ops.softmax(ops.FullOp.build(b, (1 << 20, 1, 3), 5.0), axis=0)
    run = b.finish(x * ops.max(weights, axis=0) + b.constant([0, 1, 2], "f32")).compile()
    np.testing.assert_array_equal(run(X), X / 2**20 + np.arange(3, dtype="f4"))
    (launch,), workspace = run.tiling(X).launches, run.tiling(X).workspace_bytes
    assert (launch.inner, workspace) == ((), 0)


@pytest.mark.parametrize("dtype", ["bool", "u8", "i64", "f16", "f64"])
@pytest.mark.parametrize("size", [0, 3])
def test_a_fold_of_a_constant_is_what_the_loop_would_give(b, dtype, size):
    value = {"bool": True, "u8": 200, "i64": -(2**62), "f16": 0.1, "f64": -0.0}[dtype]
    for fold in (ops.sum, ops.max):
        constant = fold(ops.FullOp.build(b, (size,), value, dtype))
        folded, looped = b.finish(constant).compile()(), fold(ops.full((size,), value, dtype))
        assert (folded.dtype, folded.tobytes()) == (looped.dtype, looped.tobytes())
