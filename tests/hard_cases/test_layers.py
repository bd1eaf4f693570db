"""Contractions and windows beside torch's, forward and backward, on data that is full of ties."""

from math import inf, nan

import pytest
import torch
from torch.nn import functional

from opgen import DTypeError, ops

pytestmark = pytest.mark.usefixtures("target")


def whole_numbers(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randint(-2, 3, shape, generator=generator).double() for shape in shapes]


def value_and_gradients(function, inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    y = function(*inputs)
    arriving = torch.arange(y.numel(), dtype=y.dtype).cos().view(y.shape)
    return y, *torch.autograd.grad(y, inputs, arriving)


def assert_same(ours, theirs, inputs):
    found, expected = value_and_gradients(ours, inputs), value_and_gradients(theirs, inputs)
    torch.testing.assert_close(found, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "shapes", "settings"),
    [
        ("linear", [(2, 3, 5), (4, 5), (4,)], ()),
        ("conv1d", [(2, 6, 11), (4, 3, 3), (4,)], (2, 3, 2, 2)),
        ("conv2d", [(2, 6, 7, 9), (9, 2, 3, 2), (9,)], ((2, 3), (1, 2), (2, 1), 3)),
        ("conv_transpose2d", [(2, 6, 4, 5), (6, 2, 3, 2), (6,)], ((2, 3), 1, (1, 2), 3, (2, 1))),
        ("max_pool2d", [(2, 3, 8, 9)], (3, 2, 1, (1, 2), True)),
        ("avg_pool2d", [(2, 3, 8, 9)], ((3, 4), 2, 1, True, False)),
        ("avg_pool2d", [(2, 3, 8, 9)], ((8, 9), 2, 0, True)),
    ],
)
def test_parameters_mean_what_they_do_in_torch(name, shapes, settings):
    assert_same(
        lambda *inputs: getattr(ops, name)(*inputs, *settings),
        lambda *inputs: getattr(functional, name)(*inputs, *settings),
        whole_numbers(*shapes),
    )


def test_a_flag_in_torchs_place_for_it_is_not_taken_for_a_number():
    (x,) = whole_numbers((1, 3, 4))
    for _ in range(3):  # Enough for a plan and a shortcut, which must tell 1 from True.
        ops.attention(x, x, x, None, 0, 1)
    with pytest.raises(DTypeError, match="`scale` must be a number and not a bool"):
        ops.attention(x, x, x, None, 0, True)
    with pytest.raises(DTypeError, match="`p` must be a number and not a bool"):
        ops.dropout(x, 0, True)
    with pytest.raises(DTypeError, match="`padding` must be a number and not a bool"):
        ops.max_pool2d(x, 2, 2, (0, True))
    assert ops.full(1, True).tolist() == [1]


def test_the_padding_of_a_pool_never_wins():
    x = torch.tensor([[[-inf, -inf, nan, 1]]], requires_grad=True)
    ops.max_pool2d(x, (1, 2), padding=(0, 1)).sum().backward()
    assert x.grad.tolist() == [[[1, 0, 1, 1]]]


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, inf])
def test_distances_of_points_to_themselves(p):
    assert_same(lambda x: ops.cdist(x, x, p), lambda x: torch.cdist(x, x, p), whole_numbers((7, 3)))


def test_a_query_that_sees_no_key():
    mask = torch.tensor([[True, False, True], [False] * 3])
    assert_same(
        lambda *inputs: ops.attention(*inputs, mask),
        lambda *inputs: functional.scaled_dot_product_attention(*inputs, mask),
        whole_numbers((2, 2, 4), (2, 3, 4), (2, 3, 5)),
    )
