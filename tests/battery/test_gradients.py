"""Faults that are planted in a gradient's graph or in its results are found."""

from dataclasses import replace

import numpy as np
import pytest

from opgen import ops
from opgen.check import check_text
from opgen.differentiate import gradient_of
from opgen.ir.nodes import Const, apply
from opgen.testing.convention import interpret
from opgen.testing.gradients import GradientBattery

PRODUCT = "op f<T: float>(x: T[..., N], w: T[N]) -> (y: T[...]) {{ y = {} }}"


def formula(op, gradient):
    GradientBattery(op, gradient, None, None).check_formula()


@pytest.mark.parametrize(
    "body",
    [
        "sum(tanh(x) * w, N)",
        "max(x * w, N)",
        "sum(cast(x, bf16) * cast(w, f16), N)",
        "sum(x * detach(x * w) + floor(x) * w, N)",
    ],
)
@pytest.mark.parametrize("name", ["x_grad", "w_grad"])
def test_a_slope_that_is_a_little_off_is_found(checked, body, name):
    op = checked(PRODUCT.format(body))
    gradient = gradient_of(op)
    formula(op, gradient)
    for wrong in (apply("multiply", gradient.outputs[name], 1.001), Const(0.0)):
        with pytest.raises(AssertionError, match=f"the gradient of {name[0]}"):
            formula(op, replace(gradient, outputs={**gradient.outputs, name: wrong}))


def test_a_stated_gradient_is_not_compared(checked):
    op = checked(PRODUCT.format("sum(round(x) * w, N) x.grad = y.grad * w"))
    formula(op, gradient_of(op))


def test_an_op_that_is_nowhere_smooth_is_not_passed_in_silence(checked):
    op = checked(PRODUCT.format("sum(sqrt(-1 - x * x) * w, N)"))
    with pytest.raises(AssertionError, match="no data was found where f is smooth"):
        formula(op, gradient_of(op))


def test_the_interpreter_sums_a_repeated_input_and_leaves_out_an_unwanted_one(checked):
    gradient = gradient_of(checked("op f(a: f64[...], b: f64[...]) -> (y: f64[...]) { y = a * b }"))
    g, a, b = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[1.0], [10.0]]), np.array([5.0, 6.0])
    assert [each.tolist() for each in interpret(gradient, g, a, b)] == [[[17], [39]], [31, 42]]
    assert interpret(gradient, g, a, b, a_wanted=False)[0].shape == (0,)


def test_a_result_that_is_wrong_only_for_a_repeated_input_is_found(checked):
    multiply = checked("op f<T: float>(x1: T[...], x2: T[...]) -> (y: T[...]) { y = x1 * x2 }")

    def halved(y_grad, x1, x2, out=None, **wishes):
        if x1.shape != x2.shape:
            y_grad = y_grad / 2
        return ops.multiply_grad(y_grad, x1, x2, out=out, **wishes)

    battery = GradientBattery(multiply, gradient_of(multiply), halved, ops.MultiplyGradOp)
    with pytest.raises(AssertionError, match="differs from the interpreter"):
        battery.check_kernels("cpu")


def test_nor_is_one_that_an_inlined_op_states():
    layer, _ = check_text("""
        op snap<T: float>(x: T[...]) -> (y: T[...]) { y = round(x)  x.grad = y.grad }
        op layer<T: float>(x: T[N], w: T[N]) -> (y: T[N]) { y = snap(2 * x) * w }
    """)
    gradient = gradient_of(layer)
    formula(layer, gradient)
    with pytest.raises(AssertionError, match="the gradient of w"):
        formula(layer, replace(gradient, outputs={**gradient.outputs, "w_grad": Const(0.0)}))
