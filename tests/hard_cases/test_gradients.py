"""Gradients at the points where a plain formula gives NaN, or the wrong side's slope."""

from math import exp, inf, nan

import pytest
import torch
from numpy.testing import assert_allclose

import opgen
from opgen import ops

pytestmark = pytest.mark.usefixtures("target")

FAR = [-1e30, -1000, -100, -30, 30, 100, 1000, 1e30]


def slope(function, at):
    x = torch.tensor(at, dtype=torch.float32, requires_grad=True)
    function(x).sum().backward()
    return x.grad


def assert_near(found, expected):
    """To a few ULP. A subnormal result may be 0."""
    assert_allclose(found, expected, rtol=5e-7, atol=torch.finfo().tiny, equal_nan=False)


def test_activations_at_their_kinks():
    assert slope(ops.logsigmoid, [0, -0.0]).tolist() == [0.5, 0.5]
    assert slope(ops.softplus, [0, 90]).tolist() == [0.5, 1]
    assert slope(ops.relu, [-1, 0, -0.0, 1]).tolist() == [0, 0, 0, 1]


def test_activations_far_from_zero():
    tails = [0, 0, 0, exp(-30)]
    assert_near(slope(ops.sigmoid, FAR), tails + tails[::-1])
    assert_near(slope(ops.logsigmoid, FAR), [1] * 4 + tails[::-1])
    assert_near(slope(lambda x: ops.softplus(x, threshold=inf), FAR), tails + [1] * 4)
    swish = [0, 0, 0, -29 * exp(-30), 1, 1, 1, 1]
    assert_near(slope(ops.silu, FAR), swish)
    assert_near(slope(lambda gate: ops.swiglu(gate, 1), FAR), swish)
    for approximate in ("none", "tanh"):
        found = slope(lambda x, form=approximate: ops.gelu(x, form), FAR[1:-1])
        assert_near(found, [0, 0, 0, 1, 1, 1])


def test_the_branch_not_chosen_adds_nothing(hard):
    assert slope(hard.guarded_power, [0, 4]).tolist() == [0, 3]
    assert slope(lambda w: hard.sum_of_known(torch.tensor([1, nan]), w), 5) == 1


def test_nor_does_it_in_a_graph():
    power = opgen.fuse(lambda x: ops.where(ops.equal(x, 0), 0, x * ops.sqrt(x)))
    assert slope(power, [0, 4]).tolist() == [0, 3]
    known = opgen.fuse(lambda x, w: ops.sum(ops.where(ops.isnan(x), 0, x * w)))
    assert slope(lambda w: known(torch.tensor([1, nan]), w), 5) == 1


def test_reductions_of_zeros():
    assert slope(ops.prod, [0, 2, 3]).tolist() == [6, 0, 0]
    assert slope(ops.vector_norm, [0, 0]).tolist() == [0, 0]
    assert slope(ops.std, [3, 3]).tolist() == [0, 0]


def test_a_query_that_sees_no_key():
    q, k, v = (torch.arange(6.0).view(3, 2).sin().requires_grad_() for _ in range(3))
    mask = torch.tensor([[True, False, True], [False] * 3, [True] * 3])
    y = ops.attention(q, k, v, mask)
    assert y[1].tolist() == [0, 0]
    gradients = torch.autograd.grad(y.sum(), (q, k, v))
    assert all(each.isfinite().all() and each.any() for each in gradients)
    assert gradients[0][1].tolist() == [0, 0]


def test_a_point_is_at_no_distance_from_itself():
    found = slope(lambda x: ops.cdist(x, x), [[0, 0], [3, 4]])
    assert_near(found, [[-1.2, -1.6], [1.2, 1.6]])


def test_masked_and_ignored_logits():
    logits, target = [[-inf, 0, 0], [nan, inf, 1], [1e30, 0, -1e30]], torch.tensor([1, -100, 2])
    found = slope(lambda x: ops.cross_entropy(x, target), logits)
    assert found.tolist() == [[0, -0.5, 0.5], [0, 0, 0], [1, 0, -1]]
    assert slope(lambda x: ops.softmax(x)[1], [-inf, 0, 0]).tolist() == [0, 0.25, -0.25]


def test_a_cotangent_with_strides_of_zero():
    x, weight = (torch.arange(n).sin().requires_grad_() for n in (3 * 70, 70))
    y = ops.rms_norm(x.view(3, 70), weight)
    repeated = torch.tensor(0.5).expand(3, 70)
    found = torch.autograd.grad(y, (x, weight), repeated, retain_graph=True)
    torch.testing.assert_close(found, torch.autograd.grad(y, (x, weight), repeated.contiguous()))
