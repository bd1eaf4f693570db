"""The example's two runs learn, and agree at each step."""

import numpy as np
import torch
from examples.transformer.train import OPGEN, TORCH, train
from numpy.testing import assert_allclose


def test_the_losses_are_those_of_plain_torch():
    """Training magnifies rounding. How far torch's float32 run strays shows by how much."""
    exact = np.array(train(TORCH, torch.float64))
    assert exact[-1] < exact[0] / 2
    roundings = np.abs(train(TORCH, torch.float32) - exact).max() / torch.finfo(torch.float32).eps
    assert roundings < 10_000
    for dtype in (torch.float32, torch.float64):
        allowed = 4 * roundings * torch.finfo(dtype).eps
        assert_allclose(train(OPGEN, dtype), exact, rtol=0, atol=allowed)
