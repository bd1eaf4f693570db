"""The exact tilings of a few shapes."""

import numpy as np
import pytest

from opgen import TensorType, ops
from opgen.runtime.tiling.device import Cpu, Cuda
from opgen.runtime.tiling.key import Form

THREE_CORES = Cpu(cores=3, vector_bytes=64)


def f32(*shape):
    return TensorType(shape, "f32")


def deal(launch):
    return launch.total, launch.blocks, launch.per_block, launch.extra


def test_a_prime_length_leaves_a_tail_and_an_uneven_deal():
    tiling = ops.TanhOp.tiling(f32(100_003), device=THREE_CORES)
    (launch,) = tiling.launches
    assert (launch.shape, launch.tile, launch.tail) == ((100_003,), 4096, 100_003 - 24 * 4096)
    assert deal(launch) == (25, 3, 8, 1)
    assert (launch.key.form, tiling.workspace_bytes) == (Form.POINTWISE, 0)


def test_the_same_on_cuda():
    (launch,) = ops.TanhOp.tiling(f32(100_003), device="cuda").launches
    assert (launch.threads, launch.tile, launch.tail) == (256, 256, 100_003 - 390 * 256)
    assert deal(launch) == (391, 49, 7, 48)


def test_axes_merge_where_every_operand_allows_it():
    (launch,) = ops.AddOp.tiling(f32(4, 5, 6, 700), f32(6, 1), device=THREE_CORES).launches
    assert launch.shape == (20, 6, 700)
    assert launch.strides == {"x1": (4200, 700, 1), "x2": (0, 1, 0), "y": (4200, 700, 1)}
    assert deal(launch) == (120, 3, 40, 0)


def test_ten_axes_that_do_not_merge():
    a = np.arange(3**5, dtype=np.float32).reshape((3, 1) * 5)
    b = np.arange(2**5, dtype=np.float32).reshape((1, 2) * 5) / 64
    (launch,) = ops.AddOp.tiling(a, b).launches
    assert sorted(launch.shape) == [2] * 5 + [3] * 5
    assert np.array_equal(ops.add(a, b), a + b)


@pytest.mark.parametrize("device", [THREE_CORES, Cuda()], ids=["cpu", "cuda"])
def test_softmax_is_one_kernel_with_no_workspace(device):
    tiling = ops.SoftmaxOp.tiling(f32(64, 128), device=device)
    (launch,) = tiling.launches
    assert (launch.key.form, launch.shape, launch.inner[0].shape) == (Form.ROWS, (64,), (128,))
    assert tiling.workspace_bytes == 0


def test_a_column_sum_has_its_vectors_along_the_kept_axis():
    (launch,) = ops.SumOp.tiling(f32(300, 1000), 0, device=THREE_CORES).launches
    assert (launch.key.form, launch.shape, launch.inner[0].shape) == (Form.COLUMNS, (1000,), (300,))
    assert (launch.tile, launch.tail, deal(launch)) == (64, 40, (16, 3, 5, 1))


def test_one_long_sum_is_split_and_then_combined():
    tiling = ops.SumOp.tiling(f32(1_000_003), device=THREE_CORES)
    parts, whole = tiling.launches
    assert (parts.parts, deal(parts), parts.inner[0].tail) == (30, (30, 3, 10, 0), 3)
    assert (whole.parts, deal(whole)) == (1, (1, 1, 1, 0))
    assert tiling.workspace_bytes == 128  # 30 sums, in whole cache lines.


def test_a_repeated_angle_gets_a_kernel_of_its_own_only_where_it_pays():
    angles, rest = ops.PolarOp.tiling(f32(256, 1000), f32(1000), device=THREE_CORES).launches
    assert (angles.shape, rest.shape) == ((1000,), (256, 1000))
    assert "angle" not in rest.strides
    assert len(ops.PolarOp.tiling(f32(2, 1000), f32(1000), device=THREE_CORES).launches) == 1


def test_a_product_of_matrices_is_blocked():
    (launch,) = ops.MatmulOp.tiling(f32(500, 333), f32(333, 777), device=THREE_CORES).launches
    assert (launch.key.form, launch.shape) == (Form.BLOCKED, (500, 777))
    assert (launch.outer.depth, launch.tile, launch.tail) == (252, 64, 9)
    assert deal(launch) == (26, 3, 8, 2)


def test_short_rows_go_many_to_a_tile():
    x, row = np.arange(10_010.0).reshape(1001, 10), np.arange(10.0)
    (launch,) = ops.SubtractOp.tiling(x, row, device=THREE_CORES).launches
    assert (launch.tile, launch.tail, launch.outer.depth, launch.total) == (16, 10, 256, 4)
    expected = x - row
    assert np.array_equal(ops.subtract(x, row, out=x), expected)


def test_wide_columns_are_summed_in_bands():
    x = (np.arange(1030 * 1100) % 7).astype(np.float32).reshape(1030, 1100)
    bands, whole = ops.SumOp.tiling(x, 0, device=THREE_CORES).launches
    assert (bands.parts, whole.parts, bands.key.walk("along_N").ahead) == (4, 1, 16)
    assert np.array_equal(ops.sum(x, 0), x.sum(0))
