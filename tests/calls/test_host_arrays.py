"""The standard ops on NumPy arrays, torch tensors, numbers, lists and DLPack producers."""

import contextlib
import importlib
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import opgen
from opgen import DeviceError, DTypeError, ShapeError, ops


@pytest.fixture(params=["cpu", "emulator"])
def target(request):
    with opgen.emulate_cuda() if request.param == "emulator" else contextlib.nullcontext():
        yield


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Ops with what the standard ones lack: a checked position, and several outputs."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "own.opspec").write_text(
        "op take(table: f32[V], ids: i64[...]) -> (y: f32[...]) { y = table[V = ids] }\n"
        "op both(a: f32[...], b: f32[...]) -> (s: f32[...], d: f32[...]) { s = a + b  d = a - b }"
    )
    build = [sys.executable, "-m", "opgen", "build", "own.opspec", "-o", "own_call_ops"]
    subprocess.run(build, cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("own_call_ops")


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def misaligned(values):
    array = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    array[...] = values
    return array


def packed(values):
    """Strides that are no multiple of the itemsize."""
    field = np.zeros(values.shape, [("value", values.dtype), ("flag", np.uint8)])["value"]
    field[...] = values
    return field


def swapped(values):
    return values.astype(values.dtype.newbyteorder())


class Producer:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_reversed_strided_view(target):
    y = ops.subtract(ramp(2, 3, 2)[::-1, :, 0], 0.25)
    assert y.tolist() == [[5.75, 7.75, 9.75], [-0.25, 1.75, 3.75]]
    assert y.flags.c_contiguous


def test_an_offset_view_after_an_aligned_one(target):
    zeros = np.zeros(1025, np.float32)
    for x in (zeros[:-1], zeros[1:]):
        assert_array_equal(ops.exp(x), np.ones(1024))


@pytest.mark.parametrize("awkward", [misaligned, packed, swapped])
def test_awkward_memory_is_read_and_written(target, awkward):
    for _ in range(2):
        x, out = awkward(ramp(5)), awkward(ramp(5))
        assert ops.add(x, 1, out=out) is out
        assert out.tolist() == ops.add(x, 1).tolist() == [1, 2, 3, 4, 5]
        assert_array_equal(x, ramp(5))


def test_read_only_empty_and_rank_0_arrays(target):
    x = ramp(3)
    x.flags.writeable = False
    assert ops.add(x, 1).tolist() == [1, 2, 3]
    assert ops.add(np.zeros((2, 0), np.float32), 1).shape == (2, 0)
    y = ops.add(np.array(2, np.float32), 1)
    assert (type(y), y.shape, y.item()) == (np.ndarray, (), 3)


def test_python_numbers(target):
    assert ops.divide(np.array([1024], np.float16), 65536).tolist() == [0.015625]
    assert ops.add(ramp(2), np.float32(3)).tolist() == [3, 4]
    assert ops.add(ramp(2), [10, 20]).tolist() == [10, 21]
    with pytest.raises(DTypeError, match=r"multiply: .* fits int32 .* but is 0\.5"):
        ops.multiply(np.ones(2, np.int32), 0.5)


def test_a_number_is_checked_at_every_call():
    x = np.ones(2, np.uint8)
    assert ops.add(x, 200).tolist() == [201, 201]
    with pytest.raises(DTypeError, match=r"add: .* fits uint8 .* but is 300"):
        ops.add(x, 300)


def test_polar_refuses_bf16_and_a_real_out():
    half = np.ones(2, opgen.TensorType((), "bf16").dtype.numpy)
    with pytest.raises(
        DTypeError, match="polar: `abs` must be float32 or float64, but is bfloat16"
    ):
        ops.polar(half, half)
    with pytest.raises(DTypeError, match="polar: `out` for `y` must be complex64, but is float32"):
        ops.polar(ramp(2), ramp(2), out=ramp(2))


def test_what_would_be_misread_is_refused():
    class Lazy:
        def __dask_graph__(self): ...

    for value, message in (
        (np.ma.masked_less(ramp(3), 1), "masked"),
        (Lazy(), "Dask"),
        (opgen.TensorType((2,), "f32"), "TensorType"),
    ):
        with pytest.raises(DTypeError, match=f"tanh: `x` is a {message}"):
            ops.tanh(value)
    with pytest.raises(ShapeError, match="rows differ"):
        ops.tanh([[1.0], [1.0, 2.0]])


def test_a_host_dlpack_producer_gives_numpy():
    y = ops.add(Producer(torch.arange(6.0)[1:]), 1)
    assert (type(y), y.tolist()) == (np.ndarray, [2, 3, 4, 5, 6])
    out = ramp(5)
    ops.add(ramp(5), 1, out=Producer(out))
    assert out.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("size", [2, 100])
def test_out_may_be_an_input_and_overlap_another(target, size):
    x = ramp(size, size)
    ops.add(x, ramp(size, size).T, out=ramp(size, size))  # the same plan, with no overlap
    assert ops.add(x, x.T, out=x) is x
    assert_array_equal(x, ramp(size, size) + ramp(size, size).T)


@pytest.mark.parametrize("shift", [-64, -1, 0, 1, 64])
def test_out_may_be_a_shifted_input(target, shift):
    memory = ramp(1200)
    x, out = memory[100:1100], memory[100 + shift : 1100 + shift]
    expected = x + 1
    ops.add(x, 1, out=out)
    assert_array_equal(out, expected)


def test_out_may_be_the_input_of_a_reduction(target):
    x = np.sin(ramp(4, 33))
    expected = ops.softmax(x)
    assert_array_equal(ops.softmax(x, out=x), expected)


def test_several_outs_may_be_each_others_inputs(own, target):
    a, b = ramp(3), ramp(3) + 10
    assert [y.tolist() for y in own.both(a, b)] == [[10, 12, 14], [-10] * 3]
    own.both(a, b, out=(b, a))
    assert (b.tolist(), a.tolist()) == ([10, 12, 14], [-10] * 3)


def test_a_position_outside_is_an_index_error_that_leaves_no_trace(own, target):
    for position in (3, -1):
        with pytest.raises(IndexError, match=f"take: position {position} is outside V, .* is 3"):
            own.take([10, 20, 30], [0, position])
    assert own.take([10, 20, 30], [0, 2]).tolist() == [10, 30]


def test_a_bad_out_is_refused_even_after_a_good_one():
    x, out = ramp(4), ramp(4)
    ops.add(x, 1, out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="add: `out` is read-only"):
        ops.add(x, 1, out=out)
    with pytest.raises(ValueError, match="share memory"):
        ops.add(x, 1, out=torch.zeros(1).expand(4))
    with pytest.raises(ShapeError, match=r"must have shape \(4,\), but has \(1, 4\)"):
        ops.add(x, 1, out=ramp(1, 4))
    for out in ([0.0] * 4, 0.0, (x, x)):
        with pytest.raises(DTypeError, match="`out` must be an array"):
            ops.add(x, 1, out=out)


def test_torch_in_torch_out(target):
    x = torch.arange(3.0)
    for other in (x, x.numpy(), [0, 1, 2]):
        assert torch.equal(ops.add(other, x), 2 * x)
    half = x.bfloat16()
    assert torch.equal(ops.add(half, [0, 1, 2]), 2 * half)
    assert torch.equal(ops.add(torch.tensor(1.0), 1), torch.tensor(2.0))
    assert ops.add(torch.zeros(0), []).shape == (0,)


def test_results_ignore_torch_defaults_and_may_be_large():
    x = torch.ones(1 << 21)
    with torch.device("meta"):
        y = ops.add(x, 1)
    assert torch.equal(y, x + 1)


def test_lazy_conjugates_and_negations_are_resolved():
    z = torch.tensor([1 + 2j, 3 - 4j])
    assert ops.add(z, 0).tolist() == z.tolist()
    assert ops.add(z.conj(), 0).tolist() == [1 - 2j, 3 + 4j]
    assert ops.add(z.imag, 0).tolist() == [2, -4]
    assert ops.add(z.conj().imag, 0).tolist() == [-2, 4]
    out = torch.zeros_like(z).conj()
    assert ops.add(z, 0, out=out).tolist() == z.tolist()


def test_writing_to_a_saved_tensor_is_noticed_by_autograd():
    x = torch.ones(2)
    loss = (torch.ones(2, requires_grad=True) * x).sum()
    ops.add(x, 1, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        y = torch.ones(2)
        assert ops.add(y, 1, out=y).tolist() == [2, 2]


def test_tensors_without_plain_memory_are_refused():
    x = torch.ones(2)
    ops.add(x, 1)
    freed = torch.ones(2)
    freed.untyped_storage().resize_(0)
    for value, error, message in (
        (x.to_sparse(), DTypeError, "sparse"),
        (freed, DeviceError, "no memory"),
    ):
        with pytest.raises(error, match=message):
            ops.add(value, 1)


def test_device_and_dtype_of_an_op_without_inputs(target):
    y = ops.full((2,), 7, "int8")
    assert (type(y), y.dtype, y.tolist()) == (np.ndarray, np.int8, [7, 7])
    y = ops.full(2, 7, torch.int8, device=torch.device("cpu"))
    assert (y.dtype, y.tolist()) == (torch.int8, [7, 7])


def test_axes_keepdims_and_optional_tensors(target):
    x = ramp(2, 3)
    assert ops.sum(x, axis=[1], keepdims=True).tolist() == [[3], [12]]
    assert ops.sum(x, axis=[1]).tolist() == [3, 12]
    with pytest.raises(ShapeError, match="sum: `axis` must name each axis once"):
        ops.sum(x, axis=(0, 0))
    unit = np.array([-1.2247357, 0, 1.2247357])
    assert_allclose(ops.layer_norm(x[0]), unit, rtol=1e-6)
    assert_allclose(ops.layer_norm(x[0], 2, None, None), 2 * unit, rtol=1e-6)


def test_tiling_takes_arrays_and_types_alike():
    for device in ("cpu", "cuda"):
        tiling = ops.SoftmaxOp.tiling(ramp(64, 128), device=device)
        assert tiling == ops.SoftmaxOp.tiling(opgen.TensorType((64, 128), "f32"), device=device)
        assert (len(tiling.launches), tiling.workspace_bytes) == (1, 0)
    with pytest.raises(DeviceError, match="softmax: `device` must be 'cpu' or 'cuda'"):
        ops.SoftmaxOp.tiling(ramp(2), device="tpu")
