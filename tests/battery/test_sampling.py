"""The sampler finds calls for ops that refuse most sizes, and data that shows what they do."""

import pytest

from opgen.testing import data
from opgen.testing.sampling import Sampler
from opgen.testing.trials import Trials


def draw(op, count=30):
    sampler = Sampler(op)
    return [call for _ in range(count) if (call := sampler.unusual()) and call.elements < 50_000]


@pytest.mark.parametrize(
    ("statement", "holds"),
    [
        ("require N % 48 == 0", lambda n, m, k: n % 48 == 0),
        ("require N == 2 * M", lambda n, m, k: n == 2 * m),
        ("require k > 100 and N % k == 0", lambda n, m, k: k > 100 and n % k == 0),
        ("require N > 300 and M == 3", lambda n, m, k: n > 300 and m == 3),
        ("dim M = N * N + 7", lambda n, m, k: m == n * n + 7),
    ],
)
def test_requirements_are_met(checked, statement, holds):
    op = checked(f"op f(x: f32[N, M], k: int) -> (y: f32[N, M]) {{ {statement} y = x + k }}")
    found = {(*call.inputs["x"].shape, call.attributes["k"]) for call in draw(op)}
    assert len(found) >= 3
    assert all(holds(*each) for each in found)


def test_draws_are_the_same_each_time(checked):
    op = checked(
        "op f<T: any>(a: T[..., N], b: T[N] = 1) -> (y: T[..., N]) { y = where(a == b, a, b) }"
    )
    assert list(map(str, draw(op))) == list(map(str, draw(op)))


def test_positions_are_in_bounds_until_one_is_spoiled(checked):
    op = checked("op f(x: f32[N], i: i32[K]) -> (y: f32[K]) { y = x[N = 2 * i] }")
    trials = Trials(op, None)
    for call in draw(op, 8):
        (trial, *_) = trials.telling(call, data.SIGNED)
        assert trial.expected
        assert [bad.inputs["i"][-1] for bad in trials.faulty(call)] == [call.sizes["N"], -1]


@pytest.mark.parametrize(
    ("formula", "style"),
    [("tanh(x)", data.SIGNED), ("minimum(x, 500)", data.WIDE), ("log(x) + log(1 - x * x)", None)],
)
def test_the_style_suits_the_op(checked, formula, style):
    op = checked(f"op f(x: f32[N = 1000]) -> (y: f32[N]) {{ y = {formula} }}")
    (trial, *_) = Trials(op, None).telling(Sampler(op).plain(), data.SIGNED)
    assert trial.merit[:2] == (True, True)
    assert trial.style is (style or data.POSITIVE)


@pytest.mark.parametrize(
    ("formula", "blind"),
    [("x", False), ("x / 3 * 3", False), ("3", False), ("(x + 1e30) - 1e30 + sin(x)", True)],
)
def test_only_an_op_that_hides_in_its_own_rounding_cannot_be_told_from_a_copy(
    checked, formula, blind
):
    op = checked(f"op f(x: f32[N = 1000]) -> (y: f32[N]) {{ y = {formula} }}")
    trials = Trials(op, None)
    trials.telling(Sampler(op).plain(), data.SIGNED)
    assert (("y", "a copy of x") in trials.unexposed()) == blind
