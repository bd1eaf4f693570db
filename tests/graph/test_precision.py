"""Fusing changes no integer, and does no op in less than its own precision."""

import numpy as np
import pytest

import opgen
from opgen import TensorType, ops


def test_an_integer_wraps_at_each_op(target):
    halfway = opgen.fuse(lambda a, b: (a + b) // 2)
    assert halfway(np.array([200], "u1"), np.array([100], "u1")) == 22


def test_softmax_of_a_product_subtracts_the_very_maximum(target):
    weights = opgen.fuse(lambda x, s: ops.softmax(x * s))
    assert weights(np.array([1.1, 2.3], "f4"), 1e10).tolist() == [0, 1]


def test_a_cast_rounds_and_nothing_else_does(target):
    x = np.array([2048], "f2")
    assert opgen.fuse(lambda x: x + 1 - x)(x) == 1
    assert opgen.fuse(lambda x: ops.cast(x + 1, "f16") - x)(x) == 0


def test_a_constant_is_rounded_as_it_would_be_in_memory():
    same = opgen.fuse(lambda x: x == ops.full((), 0.1, "f16"))
    assert same(np.array([0.1], "f2"))


def test_an_op_that_works_in_f64_still_does_beside_one_in_f32(own, target):
    both = opgen.fuse(lambda n, d, x, k: (own.thirds(n), ops.gelu(d * 0.1) * k, x * x))
    n, d = np.array([2**31 - 2], "i4"), np.array([0.7])
    third, double, _ = both(n, d, np.ones(1, "f4"), 1 / 3)
    assert third == (2**31 - 2) // 3
    np.testing.assert_allclose(double, ops.gelu(d * 0.1) / 3, 1e-15)


@pytest.mark.parametrize(
    ("function", "dtype"),
    [(lambda x: ops.cast(x, "f32") / 255, "u8"), (lambda x: ops.cast(ops.exp(x), "f64"), "f32")],
)
def test_an_op_that_works_in_f32_still_does_whatever_the_inputs_and_outputs(function, dtype):
    (launch,) = opgen.fuse(function).tiling(TensorType((100,), dtype)).launches
    assert launch.key.work == "float32"


def test_complex_values(target):
    z = np.array([1 + 2j, -3j], "c8")
    turned = opgen.fuse(lambda z: abs(z * 1j + [1, 2j]))
    np.testing.assert_allclose(turned(z), abs(z * 1j + [1, 2j]), 1e-6)
