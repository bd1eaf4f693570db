"""Freed results serve later calls, and only once nothing refers to them."""

import copy
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import opgen
from opgen import ops

SIZE = 1 << 16
LIBRARIES = pytest.mark.parametrize("device", ["cpu", torch.device("cpu")], ids=["numpy", "torch"])


def full(value, device="cpu", size=SIZE):
    return ops.full(size, value, device=device)


def address(array):
    return array.data_ptr() if isinstance(array, torch.Tensor) else array.ctypes.data


@pytest.fixture(autouse=True)
def empty_store():
    gc.collect()
    opgen.release_memory()


@LIBRARIES
def test_a_freed_result_is_kept_and_used_again(device):
    first = address(full(1.0, device))
    blocker = np.ones(SIZE, np.float32)  # would take the memory, had malloc got it back
    result = full(2.0, device, SIZE - 1000)
    assert address(result) == first != address(blocker)
    assert first % 64 == 0
    assert opgen.release_memory() == 0
    del result
    assert opgen.release_memory() == 4 * SIZE


def test_a_small_result_does_not_take_a_large_block():
    full(1.0, size=4 * SIZE)
    result = full(2.0)
    assert opgen.release_memory() == 16 * SIZE
    assert result[-1] == 2


def saved_by_autograd(tensor):
    weight = torch.ones(SIZE, requires_grad=True)
    loss = (weight * tensor).sum()
    return lambda: torch.autograd.grad(loss, weight)[0]


def through(hold, read=lambda held: held):
    def holder(array):
        held = hold(array)
        return lambda: read(held)

    return holder


HOLDERS = {
    "view": ("cpu", through(lambda a: a[::-2])),
    "memoryview": ("cpu", through(memoryview, np.asarray)),
    "from_numpy": ("cpu", through(torch.from_numpy)),
    "numpy's DLPack": ("cpu", through(lambda a: a.__dlpack__(), torch.from_dlpack)),
    "tensor view": (torch.device("cpu"), through(lambda t: t[1:].detach())),
    "storage": (torch.device("cpu"), through(torch.Tensor.untyped_storage, torch.empty(0).set_)),
    "numpy()": (torch.device("cpu"), through(torch.Tensor.numpy)),
    "lazy clone": (torch.device("cpu"), through(torch._lazy_clone)),
    "torch's DLPack": (torch.device("cpu"), through(torch.to_dlpack, torch.from_dlpack)),
    "autograd": (torch.device("cpu"), saved_by_autograd),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_memory_that_is_referred_to_is_not_handed_out(name):
    device, hold = HOLDERS[name]
    read = hold(full(1.0, device))
    for _ in range(3):
        full(2.0, device)
    assert (read() == 1).all()


def test_a_result_is_an_ordinary_array():
    result = full(1.0)
    assert type(result) is np.ndarray
    assert result.flags.owndata and result.base is None
    assert (pickle.loads(pickle.dumps(result)) == 1).all()
    result.resize(3 * SIZE, refcheck=False)
    assert result.sum() == SIZE
    result.resize(5, refcheck=False)
    assert result.tolist() == [1] * 5
    assert np._core.multiarray.get_handler_name(np.ones(SIZE)) == "default_allocator"


def test_a_result_is_an_ordinary_tensor():
    grown, shared, emptied = (full(1.0, torch.device("cpu")) for _ in range(3))
    assert (grown._version, grown._base, grown.untyped_storage().nbytes()) == (0, None, 4 * SIZE)
    for duplicate in (copy.deepcopy(grown), pickle.loads(pickle.dumps(grown))):
        assert torch.equal(duplicate, grown)
    grown.resize_(2 * SIZE)
    shared.share_memory_()
    emptied.untyped_storage().resize_(0)
    assert opgen.release_memory() == 3 * 4 * SIZE
    assert grown[:SIZE].sum() == shared.sum() == SIZE and shared.is_shared()


@pytest.mark.parametrize(
    ("device", "error"), [("cpu", MemoryError), (torch.device("cpu"), RuntimeError)]
)
def test_a_result_that_is_too_large_raises_the_error_of_its_library(device, error):
    with pytest.raises(error, match="allocate"):
        full(1.0, device, 1 << 58)
    assert np._core.multiarray.get_handler_name() == "default_allocator"


@LIBRARIES
def test_threads_never_share_a_block(device):
    def work(value):
        return all((full(float(value), device) == value).all() for _ in range(300))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def overwrite():
    assert opgen.release_memory() == 0
    assert full(3.0)[0] == 3


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_starts_with_nothing_kept():
    live = full(1.0)
    full(2.0)
    child = multiprocessing.get_context("fork").Process(target=overwrite)
    child.start()
    child.join()
    assert (child.exitcode, live[0], opgen.release_memory()) == (0, 1, 4 * SIZE)


@pytest.mark.parametrize(("mib", "kept"), [("0", 0), ("1", 1 << 20)])
def test_no_more_is_kept_than_the_limit(mib, kept):
    script = (
        f"import opgen; [opgen.ops.full(n, 1.0) for n in [{SIZE}] * 9 + [1 << 20]];"
        "print(opgen.release_memory())"
    )
    environment = os.environ | {"OPGEN_KEPT_MIB": mib}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) == kept
