"""Dropout's masks look independent: along a tensor, and from one seed to the next."""

import numpy as np
import pytest

from opgen import ops

SIZE = 2**16
SIGMAS = 5


def kept(seed, p=0.5):
    return ops.dropout(np.ones(SIZE, np.float32), seed, p) != 0


def assert_share(flags, share):
    assert abs(flags.mean() - share) < SIGMAS * np.sqrt(share * (1 - share) / flags.size)


@pytest.mark.parametrize("p", [0.001, 0.1, 0.5, 0.99])
def test_the_share_that_is_dropped(p):
    assert_share(~kept(3, p), p)


def test_no_mask_is_like_a_shift_of_itself_or_of_another():
    first = kept(0)
    for seed in (0, 1, 2, -1, 2**32, -(2**63)):
        for shift in (0, 1, -1, 2, 16, 1024)[seed == 0 :]:
            assert_share(first == np.roll(kept(seed), shift), 0.5)


def test_a_mask_follows_from_positions_and_not_from_memory(target):
    x = np.ones((256, 256), np.float32).T
    assert np.array_equal(ops.dropout(x, 7) != 0, kept(7).reshape(x.shape))
