"""Tensors too large for 32-bit indices, or for a careless grid."""

import numpy as np
import pytest

from opgen import TensorType, ops

SIZE = 2**31 + 1
MOST_BLOCKS, MOST_THREADS = 2**31 - 1, 1024


def test_the_cpu_writes_every_element():
    y = ops.full((SIZE,), 1, "int8")
    assert y[-1] == 1
    assert np.count_nonzero(y) == SIZE


def test_cuda_covers_every_element_with_64_bit_indices():
    (launch,) = ops.FullOp.tiling((SIZE,), 1, "int8", device="cuda").launches
    assert launch.key.index_bits == 64
    assert (launch.total - 1) * launch.tile + launch.tail == SIZE
    assert launch.blocks * launch.per_block + launch.extra == launch.total
    assert launch.blocks <= MOST_BLOCKS


@pytest.mark.parametrize("axis", [1, (2, 3), None])
def test_a_grid_stays_within_its_limits(axis):
    x = TensorType((1, 8, 3136, 3136), "f32")
    launches = ops.MeanOp.tiling(x, axis, device="cuda").launches
    assert launches
    for launch in launches:
        assert 1 <= launch.blocks <= MOST_BLOCKS
        assert 1 <= launch.threads <= MOST_THREADS
        assert launch.blocks * launch.per_block + launch.extra == launch.total
