"""The calling convention of gradients, and the work that a call does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen
from opgen import ShapeError, TensorType, ops
from opgen.check import check_text
from opgen.emit.package import render


def f32(*shape):
    return TensorType(shape, "f32")


def kernels(tiling):
    return [launch.kernel for launch in tiling.launches]


def test_only_what_is_wanted_is_computed():
    x, w = f32(64, 128), f32(128)
    whole = ops.LayerNormGradOp.tiling(x, x, w, w)
    for_x = ops.LayerNormGradOp.tiling(x, x, w, w, weight_wanted=False, bias_wanted=False)
    for_bias = ops.LayerNormGradOp.tiling(x, x, w, w, x_wanted=False, weight_wanted=False)
    assert kernels(whole) == kernels(for_x) + kernels(for_bias)
    assert for_x.workspace_bytes == for_bias.workspace_bytes == 0
    assert set(for_bias.launches[0].strides) == {"y_grad", "bias_grad"}


def test_a_number_or_an_input_that_is_left_out_has_no_gradient():
    x = np.arange(6.0).reshape(2, 3)
    assert [each.shape for each in ops.layer_norm_grad(x, x, bias=2)] == [(2, 3), (0,), (0,)]
    x_grad, none = ops.multiply_grad(x, x, 2.0)
    assert_array_equal(x_grad, 2 * x)
    assert none.shape == (0,)


def test_a_repeated_input_is_summed_without_being_stored_first():
    tiling = ops.MatmulGradOp.tiling(f32(512, 64, 32), f32(512, 64, 48), f32(48, 32))
    assert len({launch.kernel for launch in tiling.launches}) == 2
    assert tiling.workspace_bytes < 512 * 48 * 32 * 4


def test_a_cotangent_has_the_shape_of_its_result(target):
    x = np.ones((2, 3))
    assert_array_equal(ops.sum_grad(np.array([[1.0], [2.0]]), x, 1, keepdims=True), x * [[1], [2]])
    with pytest.raises(ShapeError, match=r"`y_grad` must have the shape of `y`, which is \(2,\)"):
        ops.sum_grad(np.ones((2, 1)), x, 1)


def test_a_cotangent_with_strides_of_0_serves_as_a_dense_one(target):
    x, w = np.random.default_rng(0).standard_normal((2, 5, 33), np.float32)
    dense, spread = np.ones_like(x), np.broadcast_to(np.float32(1), x.shape)
    for got, expected in zip(
        *(ops.rms_norm_grad(g, x, w[0]) for g in (spread, dense)), strict=True
    ):
        assert_allclose(got, expected, rtol=1e-6, atol=1e-6)


def test_each_gradient_says_what_it_reads():
    assert ops.MultiplyOp.operator.gradient.reads == {
        "x1_grad": ("x2", "y_grad"),
        "x2_grad": ("x1", "y_grad"),
    }
    assert ops.FullOp.operator.gradient is None
    assert ops.MultiplyGradOp.operator.gradient is None


def test_a_compiled_program_has_a_gradient():
    builder = opgen.Builder()
    x = builder.input("x", ("B", 3), "float64")
    gradient = builder.finish(ops.sum(x * x, axis=-1)).compile().operator.gradient
    data = np.arange(6.0).reshape(2, 3)
    assert_array_equal(gradient.call((np.ones(2), data), (True,)), 2 * data)
    with pytest.raises(ValueError, match="a gradient cannot go into a graph"):
        ops.tanh_grad(x, x)


def test_names_that_the_spec_has_taken_stay_its_own():
    files = render(
        check_text("""
            op f(x: f32[N], y_grad: f32[N], x_wanted: bool) -> (y: f32[N]) { y = x * y_grad }
            op f_grad(i: i32[N]) -> (j: i32[N]) { j = i }
        """)
    )
    assert '"f_grad": "_f_grad"' in files["__init__.py"]
    assert 'Tensor("y_grad_", DType.f32, ("N",), like="y")' in files["_f/grad/host.py"]


def test_a_norms_gradient_is_one_pass_along_the_rows_and_one_along_the_columns():
    x, w = f32(64, 128), f32(128)
    for builder in (ops.RmsNormGradOp, ops.LayerNormGradOp):
        assert [launch.key.form for launch in builder.tiling(x, x, w).launches] == [
            "rows",
            "columns",
        ]
