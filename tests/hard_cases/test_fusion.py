"""Results that fusing ops must not change. `tests/simplifier` has the same formulas as specs."""

import numpy as np
import pytest
from numpy import inf, nan

import opgen
from opgen import ops

pytestmark = pytest.mark.usefixtures("target")


def f32(values):
    return np.array(values, np.float32)


@pytest.fixture(params=["fused", "one by one"])
def run(request):
    return lambda function, *x: (opgen.fuse(function) if request.param == "fused" else function)(*x)


@pytest.mark.parametrize("padding", [0, 1000, 20000])
def test_a_product_has_the_same_bits_in_its_maximum_and_beside_it(hard, padding):
    """The padding moves the product from registers to being computed again."""
    y = hard.scaled_softmax(f32([*[0] * padding, 1.1, 2.3]), 1e10)
    assert y.tolist() == [*[0] * padding, 0, 1]


def test_and_so_it_has_in_a_graph(run):
    assert run(lambda x: ops.softmax(ops.multiply(x, 1e10)), f32([1.1, 2.3])).tolist() == [0, 1]


def test_an_ops_result_wraps_where_it_is_inlined(hard):
    a, b = np.uint8([200]), np.uint8([100])
    assert hard.half_of_sum(a, b).tolist() == [22]
    assert hard.midpoint(a, b).tolist() == [150]


def test_and_so_it_does_in_a_graph(run):
    y = run(lambda a, b: ops.floor_divide(ops.add(a, b), 2), np.uint8([200]), np.uint8([100]))
    assert y.tolist() == [22]


def test_adding_zero_clears_the_sign_of_zero(run):
    assert run(lambda x: ops.divide(1, ops.add(ops.ceil(x), 0)), f32([-0.5])) == inf


def test_a_product_with_zero_need_not_be_zero(run):
    y = run(lambda x: ops.multiply(x, 0), f32([inf, nan, -1]))
    assert list(map(str, y)) == ["nan", "nan", "-0.0"]


def test_constants_are_not_gathered(run):
    y = run(lambda x: ops.divide(ops.multiply(2.0, x), 3.0), f32([3, 5]))
    assert y.tolist() == f32([2, 3.3333333]).tolist()


def test_a_cast_and_its_reverse_do_not_cancel(run):
    y = run(lambda x: ops.cast(ops.cast(x, "f16"), "f32"), f32([1 / 7, 2049, 70000]))
    assert y.tolist() == [0.142822265625, 2048, inf]
