"""A call that has come twice is known by its fingerprint, and no other is taken for it."""

import itertools
import sys
import warnings

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import opgen
from opgen import DeviceError, DTypeError, ShapeError, ops
from opgen.runtime import plan
from opgen.runtime.arrays import torch as torch_arrays
from opgen.runtime.arrays import torch_abi
from opgen.runtime.op import Operator

X = np.arange(4, dtype=np.float32)


def learn(call):
    """Repeats the call, and checks that the last time no key was made in Python."""
    for _ in range(3):
        call()
    entered = []
    sys.setprofile(lambda frame, *_: entered.append(frame.f_code.co_name))
    try:
        result = call()
    finally:
        sys.setprofile(None)
    assert not {"_call_by_key", "_key"} & set(entered)
    return result


def test_arrays_that_differ_in_anything_are_told_apart():
    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    learn(lambda: ops.add(x, 1))
    for other in (x.T, x.view(np.int32), x.astype(">f4"), x[:3], x[::-1], x + 1):
        for _ in range(3):
            assert_array_equal(ops.add(other, 1), other + 1)
    with pytest.raises(DTypeError, match="masked"):
        ops.add(np.ma.array(x), 1)


def test_each_number_is_read_and_checked():
    x = np.ones(2, np.uint8)
    learn(lambda: ops.add(x, 1))
    assert ops.add(x, 7).tolist() == [8, 8]
    for bad in (300, 2**70, 0.5):
        with pytest.raises(DTypeError, match=r"^add: `"):
            ops.add(x, bad)


def test_attributes_that_differ_in_anything_are_told_apart():
    shape, value = [2], np.array(1.0)
    learn(lambda: ops.full(shape, 0.0))
    assert np.signbit(ops.full(shape, -0.0)).all()
    shape[0] = 3
    for number in range(4):
        value[()] = number
        assert ops.full(shape, value).tolist() == [number] * 3
    learn(lambda: ops.sum(X, axis=-1))
    assert ops.sum(X, axis=-1, keepdims=True).shape == (1,)
    with pytest.raises(DTypeError, match="keepdims"):
        ops.sum(X, axis=-1, keepdims=1.0)
    with pytest.raises((DTypeError, ShapeError)):
        ops.sum(X, axis=2**64 - 1)


def test_changing_numbers_are_used_and_checked_with_no_key():
    x, slopes = X - 4, itertools.count(0.5)
    assert learn(lambda: ops.leaky_relu(x, next(slopes))).tolist() == (3.5 * x).tolist()
    assert np.signbit(ops.leaky_relu(x, 0.0)).all()
    assert not np.signbit(ops.leaky_relu(x, -0.0)).any()
    steps = itertools.count(1)
    learn(lambda: ops.adamw_step(X, X, X, X, next(steps)))
    with pytest.raises(ShapeError, match=r"^adamw_step: `step` counts from 1"):
        ops.adamw_step(X, X, X, X, 0)
    for bad in (2**70, 1.0):
        with pytest.raises(DTypeError, match=r"^adamw_step: `step`"):
            ops.adamw_step(X, X, X, X, bad)


def test_each_recorded_call_keeps_its_own_numbers():
    x, slopes = torch.tensor(X - 4, requires_grad=True), [0.5, 0.5, 0.5, 2.0, 3.0, 0.5, 4.0]
    for slope, y in [(slope, ops.leaky_relu(x, slope)) for slope in slopes]:
        assert y.tolist() == (slope * x).tolist()
        assert torch.autograd.grad(y, x, torch.ones(4))[0].tolist() == [slope] * 4


def test_an_out_is_checked_at_each_call():
    memory = np.zeros(12, np.float32)
    out = memory[8:]
    assert learn(lambda: ops.add(X, 1, out=out)) is out
    memory[:4] = X
    ops.add(memory[:4], 1, out=memory[1:5])
    assert memory[:5].tolist() == [0, 1, 2, 3, 4]
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        ops.add(X, 1, out=out)


def test_emulation_and_tracing_are_seen():
    learn(lambda: ops.add(X, 1))
    shortcuts = ops.AddOp.operator.shortcuts
    assert shortcuts.run((X, 1), (), None, False, None) is not None
    with opgen.emulate_cuda():
        assert shortcuts.run((X, 1), (), None, False, None) is None
    with pytest.raises(DTypeError, match=r"graph|array|argument"):
        opgen.fuse(lambda: ops.add(X, 1)).trace()


@pytest.mark.parametrize("library", [np.array, torch.tensor])
def test_calls_keep_reference_counts(library):
    x, out = library(X), library(X)
    calls = (
        lambda: ops.add(x, 1),
        lambda: ops.add(x, 1.5, out=out),
        lambda: ops.add(x, 1, out=(x,)),
    )
    for call in calls:
        learn(call)
    watched = x, out, X.dtype
    before = list(map(sys.getrefcount, watched)), sys.getallocatedblocks()
    for call in calls * 3000:
        call()
    assert list(map(sys.getrefcount, watched)) == before[0]
    assert sys.getallocatedblocks() - before[1] < 1000


def test_tensors_that_are_more_than_their_memory_are_told_apart():
    x = torch.tensor(X)
    learn(lambda: ops.add(x, 1))
    assert ops.add(torch._neg_view(x), 1).tolist() == [1, 0, -1, -2]
    assert ops.add(x.to("meta"), 1).is_meta
    assert ops.add(x.clone().requires_grad_(), 1).grad_fn is not None
    with pytest.raises(DTypeError, match="sparse"):
        ops.add(x.to_sparse(), 1)
    for offset in (0, 16):
        emptied = torch.ones(20)[offset : offset + 4]
        emptied.untyped_storage().resize_(0)
        with pytest.raises(DeviceError, match="no memory"):
            ops.add(emptied, 1)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*:DeprecationWarning")
@pytest.mark.parametrize("learns", [False, True])
def test_modes_and_transforms_are_seen(learns):
    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(str(function))
            return function(*args, **(kwargs or {}))

    x, seen = torch.tensor(X, requires_grad=learns), []
    learn(lambda: ops.add(x, 1))
    with Counting():
        ops.add(x, 1)
    assert any(name.startswith("opgen.add") for name in seen)
    with forward_ad.dual_level():
        for _ in range(3):
            ops.add(x, 1)
        with pytest.raises(DTypeError, match="tangent"):
            ops.add(forward_ad.make_dual(x, torch.ones(4)), 1)
    with warnings.catch_warnings(action="ignore"), pytest.raises(DTypeError, match="jit"):
        torch.jit.trace(lambda y: ops.add(y, 1), x)


def test_autograd_follows_the_mode_the_numbers_and_what_learns():
    x, w = torch.tensor(X, requires_grad=True), torch.tensor(X + 1, requires_grad=True)
    learn(lambda: ops.multiply(x, 2.0))
    doubled, tripled = ops.multiply(x, 2.0), ops.multiply(x, 3.0)
    assert torch.autograd.grad(doubled.sum(), x)[0].tolist() == [2] * 4
    assert torch.autograd.grad(tripled.sum(), x)[0].tolist() == [3] * 4
    with torch.no_grad():
        assert learn(lambda: ops.multiply(x, 2.0)).grad_fn is None
    learn(lambda: ops.multiply(x, w.detach()))
    gradients = torch.autograd.grad(learn(lambda: ops.multiply(x, w)).sum(), (x, w))
    assert [each.tolist() for each in gradients] == [w.tolist(), x.tolist()]


def test_a_write_to_a_tensor_is_counted_at_each_call():
    x, out = torch.tensor(X), torch.tensor(X)
    learn(lambda: ops.add(x, 1, out=out))
    assert out._version == 4


def test_a_fused_function_tells_integers_apart_and_passes_floats_on():
    power = opgen.fuse(lambda x, n, s: x * s if n == 1 else x * x * s)
    assert learn(lambda: power(X, 1, 2.0)).tolist() == [0, 2, 4, 6]
    assert power(X, 1, 3.0).tolist() == [0, 3, 6, 9]
    assert power(X, 2, 2.0).tolist() == [0, 2, 8, 18]
    chosen = opgen.fuse(lambda x, s: x + 1 if s > 0 else x)
    for _ in range(4):
        assert [chosen(X, s)[0] for s in (1.0, -1.0)] == [1, 0]
    plain, out = opgen.fuse(lambda x: x + 1), np.zeros(4, np.float32)
    assert learn(lambda: plain(X)).tolist() == learn(lambda: plain(X, out=out)).tolist()


@pytest.mark.parametrize("names", ["_FUNCTIONS", "_WATCHING"])
def test_tensors_work_with_a_build_of_torch_that_cannot_be_read(monkeypatch, names):
    monkeypatch.setattr(torch_abi, names, ("no_such_name",))
    for module in (torch_abi, torch_arrays):
        monkeypatch.setattr(module, "torch_abi", torch_arrays.torch_abi.__wrapped__)
    monkeypatch.setattr(plan, "_reader", plan._reader.__wrapped__)
    assert torch_abi.torch_abi() is None
    real = ops.AddOp.operator
    add = Operator(real.package, real.signature, real.derive, real.tile)
    for _ in range(3):
        assert add.call((torch.ones(1 << 15), 1), ()).sum() == 1 << 16


def test_a_tensor_as_an_attribute_is_read_at_each_call_and_makes_no_plan(monkeypatch):
    x, slope = torch.tensor(X - 4), torch.tensor(0.0)
    for number in range(6):
        assert ops.leaky_relu(x, slope.fill_(number)).tolist() == (number * x).tolist()
        monkeypatch.setattr(Operator, "_run", None)
    with pytest.raises(DTypeError, match=r"^leaky_relu: `\w+` requires a gradient"):
        ops.leaky_relu(x, slope.requires_grad_())
