"""Each library's GPU arrays go in and come back, at any size."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gpu import forms
from gpu.calls import noise
from numpy.testing import assert_array_equal

from opgen import DeviceError, ops
from opgen.runtime.cuda.requirements import numba_cuda

pytestmark = pytest.mark.usefixtures("gpu")

X = noise(33, 70)


def test_torch():
    x = torch.tensor(X, device="cuda")
    y = ops.add(x.T, x.T)
    assert y.device == x.device
    assert_array_equal(y.cpu(), 2 * X.T)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    x = cupy.asarray(X)
    y = ops.add(x, x[::-1])
    assert isinstance(y, cupy.ndarray)
    assert_array_equal(y.get(), X + X[::-1])


def test_numba():
    cuda = numba_cuda()
    x = cuda.to_device(X, stream=cuda.stream())
    assert_array_equal(ops.add(x, x).copy_to_host(), 2 * X)


def test_dlpack():
    x = torch.tensor(X, device="cuda")
    offer = SimpleNamespace(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)
    assert_array_equal(ops.add(offer, offer).copy_to_host(), 2 * X)


def test_an_out_that_overlaps_an_input():
    cuda = numba_cuda()
    by_torch, by_numba = torch.tensor(X, device="cuda"), cuda.to_device(X)
    for x in (by_torch, by_numba):
        ops.add(x[:-1], 1.0, out=x[1:])
    assert_array_equal(by_torch.cpu()[1:], X[:-1] + 1)
    assert_array_equal(by_numba.copy_to_host()[1:], X[:-1] + 1)


def test_host_and_gpu_arrays_do_not_mix():
    with pytest.raises(DeviceError):
        ops.add(torch.tensor(X, device="cuda"), X)


def test_a_position_out_of_bounds_raises_and_leaves_the_gpu_usable():
    table = torch.arange(3.0, device="cuda")
    with pytest.raises(IndexError, match="position 3 is outside V"):
        forms.take(table, [0, 3])
    assert forms.take(table, [2, 1]).tolist() == [2, 1]


def test_tensors_too_large_for_32_bit_indices():
    """It takes about 8 GB."""
    x = torch.randint(100, (2**19 + 1, 4097), dtype=torch.int8, device="cuda")
    assert torch.equal(ops.add(x, x[0]), x + x[0])
    assert torch.equal(ops.max(x, 0), x.amax(0))
    rows = torch.cat([part.sum(1) for part in x.split(2**14)])
    assert torch.equal(ops.sum(x, 1), rows)
    assert ops.sum(x).item() == np.sum(rows.cpu().numpy())
