"""Each way in which the CPU's blocked form packs, shares and splits, on sums that must be exact."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from opgen import fuse, ops
from opgen.runtime.tiling.device import Cpu
from opgen.runtime.tiling.key import Form, Layout, Panel

WIDE = Cpu(cores=3, vector_bytes=64)


def whole_numbers(*shapes):
    rng = np.random.default_rng(0)
    return [rng.integers(-3, 4, shape).astype(np.float32) for shape in shapes]


def in_torch(function, arrays, *settings):
    return function(*map(torch.from_numpy, arrays), *settings).numpy()


def test_filters_are_packed_once_for_all_pixels():
    arrays = whole_numbers((5, 9, 6, 7), (125, 9, 3, 3), (125,))
    (launch,) = ops.Conv2dOp.tiling(*arrays, 1, 1, device=WIDE).launches
    assert (launch.key.form, launch.key.lasting) == (Form.BLOCKED, 3)
    assert launch.key.access("weight").panel is Panel.TURNED_LANES
    assert launch.key.is_tabled(launch.key.access("x_shifted"))
    assert np.array_equal(ops.conv2d(*arrays, 1, 1), in_torch(functional.conv2d, arrays, 1, 1))


def test_a_long_sum_is_split_into_parts_with_panels_of_their_own():
    y_grad, x, weight = whole_numbers((3, 61, 35, 37), (3, 7, 35, 37), (61, 7, 3, 3))
    settings = {"padding": 1, "x_wanted": False}
    parts, whole = ops.Conv2dGradOp.tiling(y_grad, x, weight, **settings, device=WIDE).launches
    assert (parts.key.form, parts.parts, whole.parts) == (Form.BLOCKED, 3, 1)
    expected = torch.nn.grad.conv2d_weight(
        torch.tensor(x), weight.shape, torch.tensor(y_grad), 1, 1
    )
    assert np.array_equal(ops.conv2d_grad(y_grad, x, weight, **settings)[1], expected)


def test_groups_of_channels_need_no_gather():
    arrays = whole_numbers((2, 12, 5, 40), (21, 4, 3, 3), (21,))
    (launch,) = ops.Conv2dOp.tiling(*arrays, groups=3, device=WIDE).launches
    assert not launch.key.access("x_shifted").gathered
    expected = in_torch(functional.conv2d, arrays, 1, 0, 1, 3)
    assert np.array_equal(ops.conv2d(*arrays, groups=3), expected)


@pytest.mark.parametrize("stride", [2, 3, 70])
def test_a_strided_window_is_reversed_by_expanding_loads(stride):
    arrays = whole_numbers((2, 3, 2, 45), (3, 5, 2, 4), (5,))
    settings = (1, stride), (0, 3), (0, 1)
    *_, launch = ops.ConvTranspose2dOp.tiling(*arrays, *settings, device=WIDE).launches
    assert launch.key.access("copies_stored_shifted").layout is Layout.DILATED
    expected = in_torch(functional.conv_transpose2d, arrays, *settings)
    assert np.array_equal(ops.conv_transpose2d(*arrays, *settings), expected)


def test_planes_share_the_edges_of_their_windows():
    arrays = whole_numbers((11, 9, 37))
    (launch,) = ops.MaxPool2dOp.tiling(*arrays, 3, 2, 1, device=WIDE).launches
    assert (launch.key.form, launch.shape[-2]) == (Form.BLOCKED, 11)
    expected = in_torch(functional.max_pool2d, arrays, 3, 2, 1)
    assert np.array_equal(ops.max_pool2d(*arrays, 3, 2, 1), expected)


@pytest.mark.parametrize("p", [0, 1, 2, 3, np.inf])
def test_a_norm_has_only_the_reduction_that_its_order_needs(p):
    (launch,) = ops.CdistOp.tiling(*whole_numbers((30, 20), (70, 20)), p, device=WIDE).launches
    assert sum(name.endswith("_slot") for name in launch.key.named) == 1


def test_a_contraction_stores_a_cheap_factor_only_if_many_results_use_it():
    layer = fuse(lambda x, weight: ops.linear(ops.relu(x), weight))
    x, few, many = whole_numbers((40, 30), (20, 30), (130, 30))
    assert [len(layer.tiling(x, weight).launches) for weight in (few, many)] == [1, 2]
    assert np.array_equal(layer(x, many), np.maximum(x, 0) @ many.T)


def test_what_a_convolution_reads_is_computed_once():
    layer = fuse(lambda x, weight: ops.conv2d(ops.relu(x), weight, padding=1))
    x, weight = whole_numbers((2, 8, 9, 20), (16, 8, 3, 3))
    stored, convolved = layer.tiling(x, weight).launches
    assert (np.prod(stored.shape), convolved.key.form) == (x.size, Form.BLOCKED)
    expected = in_torch(functional.conv2d, (np.maximum(x, 0), weight), None, 1, 1)
    assert np.array_equal(layer(x, weight), expected)
