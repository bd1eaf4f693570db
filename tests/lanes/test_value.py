"""Literals, host numbers, broadcasting and Python's operators on lanes."""

import operator

import numpy as np
import pytest

from opgen.core.dtypes import DType
from opgen.core.primitives import PRIMITIVES
from opgen.runtime.lanes.convert import cast
from opgen.runtime.lanes.value import broadcast, constant, number, widen

OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge"


def test_operators_take_python_numbers_on_either_side(host):
    functions = [getattr(operator, name) for name in OPERATORS.split()]
    assert len(functions) == sum(e.arity == 2 and bool(e.symbol) for e in PRIMITIVES.values())

    def expressions(x):
        return [f(*pair) for f in functions for pair in ((x, 3), (3, x))] + [-x, ~x, abs(-x)]

    x = np.int64([1, 2, 3, 5, 8])
    for got, want in zip(host.run(expressions, [x], DType.f64), expressions(x), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_a_literal_takes_the_precision_that_it_meets(host):
    single, double, turned = host.run(
        lambda x: [x * 0.1, cast(x, DType.f64) * broadcast(constant(0.1), 8), x * 0.1j],
        [np.float32([3])],
    )
    np.testing.assert_array_equal(single, np.float32([3]) * np.float32(0.1), strict=True)
    np.testing.assert_array_equal(double, [3 * 0.1], strict=True)
    np.testing.assert_array_equal(turned, single * np.complex64(1j), strict=True)


def test_a_literal_beyond_f32_is_infinite_there(host):
    single, double = host.run(lambda x, y: [x * 1e300, y * 1e300], [np.float32([1]), np.ones(1)])
    assert (single[0], double[0]) == (np.inf, 1e300)


def uses_of_a_number(double, single):
    held = number(DType.f32, double.parts, single.parts)
    return [held * 1, cast(held, DType.f64), widen(held, DType.f32) * cast(constant(1), DType.f64)]


@pytest.mark.parametrize("work, want", [(DType.f32, [2, 1, 2]), (DType.f64, [1, 1, 1])])
def test_a_host_number_is_read_in_the_precision_that_is_wanted(host, work, want):
    results = host.run(uses_of_a_number, [np.float64([1]), np.float32([2])], work, count=1)
    assert [result[0] for result in results] == want


def test_an_f32_kernel_does_not_touch_a_numbers_double(gpu):
    text = gpu.assembly(
        lambda *lanes: uses_of_a_number(*lanes)[:1], [DType.f64, DType.f32], count=1
    )
    assert ".f64" not in text


def test_misuse_is_named(host):
    x = [np.float32([1])]
    with pytest.raises(ValueError, match="2 lanes cannot meet 8"):
        host.run(lambda x: [x + broadcast(constant(1), 2)], x)
    with pytest.raises(TypeError, match="f32 does not widen to i64"):
        host.run(lambda x: [widen(x, DType.i64)], x)
    with pytest.raises(TypeError, match="no truth value"):
        host.run(lambda x: [x if x > 0 else -x], x)
