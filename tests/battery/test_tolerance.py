"""The error bounds admit honest rounding, and little else."""

import numpy as np
import pytest

from opgen.testing.convention import interpret
from opgen.testing.oracle import Oracle

X = (1.5 * np.random.default_rng(0).standard_normal((8, 1000))).astype(np.float32)
FORMULAS = {
    "x + 0.1": 8,
    "tanh(x)": 12,
    "exp(x - max(x, N)) / sum(exp(x - max(x, N)), N)": 96,
    "x * rsqrt(mean(x * x, N) + 1e-6)": 48,
    "0.5 * x * erfc(-x / sqrt(2))": 32,
    "cumsum(x * x, N, decay = 0.5)": 32,
}
"""Each with an error, in ULP, that most of its elements must not get away with."""


@pytest.fixture
def expect(checked):
    def expect(formula, x=X, result="T"):
        op = checked(f"op f<T: float>(x: T[..., N]) -> (y: {result}[..., N]) {{ y = {formula} }}")
        return Oracle(op, {"x": x}).outputs["y"], interpret(op, x)

    return expect


@pytest.mark.parametrize(("formula", "ulps"), FORMULAS.items())
def test_f32_arithmetic_passes_and_a_few_ulp_more_do_not(expect, formula, ulps):
    expected, got = expect(formula)
    assert not expected.wrong(got).any()
    assert expected.wrong(got + ulps * np.spacing(got)).mean() > 0.9


def test_f16_must_be_rounded_once(expect):
    expected, got = expect("tanh(x)", X.astype(np.float16))
    assert not expected.wrong(got).any()
    assert expected.wrong(np.nextafter(got, np.float16(2))).mean() > 0.99


def test_cancellation_gets_room_only_where_it_happens(expect):
    expected, got = expect("(x + 1000) - 1000", np.float32([0.001, 4e6]))
    assert not expected.wrong(got).any()
    assert expected.wrong(got * np.float32(1.00001)).tolist() == [False, True]


def test_the_square_of_a_rounding_error_is_allowed(expect):
    expected, got = expect("(x - mean(x, N)) * (x - mean(x, N))", np.full(1000, 0.1, np.float32))
    assert got.all()
    assert not expected.wrong(got).any()


def test_a_running_sum_may_stay_infinite_after_it_overflows(expect):
    expected, got = expect("cumsum(x, N)", np.float32([3e38, 3e38, -3e38]))
    assert got[2] == np.inf
    assert not expected.wrong(got).any()


def test_one_term_missing_from_a_long_sum_shows(expect):
    x = np.tile(X.ravel(), 16)
    expected, got = expect("sum(x, N)", x)
    assert not expected.wrong(got).any()
    assert expected.wrong(got - 1).all()


def test_a_comparison_that_rounding_decides_may_go_either_way(expect):
    expected, _ = expect("x / 3 * 3 > 1", np.float32([1, 2]), "bool")
    assert not expected.wrong(np.array([True, True])).any()
    assert expected.wrong(np.array([False, False])).tolist() == [False, True]


def test_a_step_with_nothing_to_round_leaves_no_doubt(expect):
    expected, _ = expect("floor((x + 0.5) * 3 - 0.5)", np.float32([0, 1, 2 / 3]))
    assert expected.bound.tolist() == [0, 0, 1]


def test_sums_of_whole_numbers_are_exact_until_they_could_round(expect):
    expected, _ = expect("cumsum(x, N)", np.float32([3, -5, 2, 2**24, 1]))
    assert (expected.bound == 0).tolist() == [True, True, True, False, False]


def test_a_product_of_decays_may_underflow_to_0(expect):
    x = np.float32([1e30, 1e-25, 1e-25])
    expected, got = expect("cumsum(where(x > 1, x, 0), N, decay = x)", x)
    assert got.all()
    assert expected.wrong(np.zeros_like(got)).tolist() == [True, True, False]


def test_only_a_rival_puts_the_place_of_a_maximum_in_doubt(expect):
    x = np.float32([[1, 2, 0], [2, 2, 0]])
    expected, _ = expect("tanh(x) == max(tanh(x), N)", x, "bool")
    assert expected.bound.tolist() == [[0, 0, 0], [1, 1, 0]]


def test_a_remainder_in_doubt_may_be_at_either_end_of_its_range(expect):
    expected, _ = expect("(x / 3 * 9000) % 3", np.float32([1, 1, 1.0005]))
    assert expected.wrong(np.float32([0, 3, 3])).tolist() == [False, False, True]


def test_special_values_are_exact(expect):
    expected, got = expect("x * 2", np.float32([np.nan, np.inf, -0.0, 1]))
    assert not expected.wrong(got).any()
    assert expected.wrong(np.float32([np.inf, 3e38, 0.0, np.nan])).all()


def test_the_sign_of_a_zero_maximum_is_open(expect):
    expected, _ = expect("maximum(x, 0)", np.float32([-0.0, -0.0]))
    assert not expected.wrong(np.float32([0.0, -0.0])).any()
