"""Each kind of GPU array, against stand-ins for the driver, CuPy and numba over host memory."""

import contextlib
import ctypes
import importlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from opgen import DeviceError, DTypeError
from opgen.core.dtypes import CLASSES, DType
from opgen.core.signature import Shape, Signature, Tensor
from opgen.core.terms import Variable
from opgen.runtime import arrays
from opgen.runtime.arguments import FAULT_BIAS, FAULT_VALUE_BITS
from opgen.runtime.arrays import foreign
from opgen.runtime.arrays import torch as torch_arrays
from opgen.runtime.arrays.library import Place
from opgen.runtime.arrays.numpy import view_at
from opgen.runtime.cuda import driver, launcher
from opgen.runtime.op import Operator

T = Variable("T", CLASSES["any"])
A, B, Y = (Tensor(name, T, ("...",)) for name in "aby")


class Driver:
    """Logs what it is asked to do."""

    def __init__(self):
        self.log = []
        self.fault = 0
        self.cells = None

    def wait(self, stream, other):
        self.log.append(("wait", stream, other))

    def zero(self, address, nbytes, stream):
        self.log.append(("zero", stream))
        ctypes.memset(address, 0, nbytes)

    def read(self, address, nbytes, stream):
        self.log.append(("read", stream))
        return ctypes.string_at(address, nbytes)

    def kernel(self, geometry):
        """Adds the inputs, through the strides that binding found."""

        def operand(each, cell):
            if each.strides is None:
                return cell
            strides = tuple(stride * each.dtype.itemsize for stride in each.strides["..."])
            return view_at(cell, each.dtype, geometry.axes["..."], strides, readonly=False)

        def run(cells, stream):
            self.log.append(("launch", stream))
            self.cells = cells
            *inputs, y = map(operand, geometry.operands.values(), cells)
            y[...] = sum(inputs)
            if self.fault:
                ctypes.c_int64.from_address(cells[len(inputs) + 2]).value = self.fault

        return run


class Addition(Operator):
    def __init__(self, parameters=(A, B), workspace=0, checked=()):
        signature = Signature("op", (T,), parameters, (Y,))
        super().__init__(__name__, signature, lambda call: None, None, checked=checked)
        self.workspace = workspace

    def _cut(self, geometry, device):
        return SimpleNamespace(geometry=geometry, workspace_bytes=self.workspace)

    def __call__(self, a, b, out=None):
        return self.call((a, b), (), out)


class Exported:
    """Offers the CUDA array interface, as a numba device array does."""

    def __init__(self, host, stream=None, **overrides):
        self.host, self.stream = host, stream
        self.device_ctypes_pointer = ctypes.c_void_p(host.ctypes.data)
        self.__cuda_array_interface__ = {**host.__array_interface__, "stream": stream, **overrides}

    def setitem(self, key, value):
        assert min(self.host.strides) >= 0, "numba slices such an array wrongly"
        self.host[key] = value.host


class Capsuled:
    """Offers DLPack, and claims to be on a device."""

    def __init__(self, host, device=(2, 0)):
        self.host, self.device, self.streams = host, device, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream, max_version):
        self.streams.append(stream)
        return self.host.__dlpack__(max_version=max_version)


@pytest.fixture
def gpu(monkeypatch):
    fake = Driver()
    monkeypatch.setattr(driver, "open_device", lambda ordinal: fake)
    monkeypatch.setattr(driver, "device_of", lambda address: 0)
    monkeypatch.setattr(launcher, "load", lambda _, tiling, __: fake.kernel(tiling.geometry))
    numba = SimpleNamespace(
        gpus=[contextlib.nullcontext()] * 2,
        external_stream=int,
        device_array=lambda shape, dtype, stream: Exported(np.empty(shape, dtype), stream),
        to_device=lambda array, stream: Exported(array.copy(), stream),
        from_cuda_array_interface=lambda interface, owner, sync: Exported(
            np.asarray(SimpleNamespace(__array_interface__=interface))
        ),
    )
    monkeypatch.setattr(foreign, "numba_cuda", lambda: numba)
    return fake


@pytest.fixture
def torch_streams(monkeypatch):
    """Makes host tensors pass for ones on cuda:0, whose current stream this gives."""
    streams = {0: 11}
    monkeypatch.setattr(torch_arrays, "place_of", lambda *_: Place(torch_arrays.TORCH, 0))
    monkeypatch.setattr(torch_arrays, "_device", lambda place: torch.device("cpu"))
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", streams.get, raising=False)
    return streams


@pytest.fixture
def cupy(monkeypatch):
    current = [0]

    class Device:
        def __init__(self, id):
            self.id = id

        def __enter__(self):
            current.append(self.id)

        def __exit__(self, *error):
            current.pop()

    class ndarray:
        def __init__(self, host):
            self.host, self.device = host, Device(current[-1])
            self.dtype, self.shape, self.strides = host.dtype, host.shape, host.strides
            self.data = SimpleNamespace(ptr=host.ctypes.data, device_id=current[-1])

    cuda = SimpleNamespace(
        Device=Device, get_current_stream=lambda device: SimpleNamespace(ptr=20 + device)
    )
    module = SimpleNamespace(
        cuda=cuda,
        ndarray=ndarray,
        asarray=lambda host: ndarray(np.array(host)),
        empty=lambda shape, dtype: ndarray(np.empty(shape, dtype)),
        copyto=lambda target, source: np.copyto(target.host, source.host),
    )
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setitem(sys.modules, "cupy.cuda", cuda)
    importlib.import_module("opgen.runtime.arrays.cupy")
    yield module
    del sys.modules["opgen.runtime.arrays.cupy"], arrays.cupy


def test_torch_work_goes_on_the_stream_that_is_current_at_each_call(gpu, torch_streams):
    add, x = Addition(), torch.arange(3.0)
    assert add(x, 1).tolist() == [1, 2, 3]
    torch_streams[0] = 12
    assert add(x, [5, 6, 7]).tolist() == [5, 7, 9]
    assert add(x, 2).tolist() == [2, 3, 4]
    assert gpu.log == [("launch", 11), ("launch", 12), ("launch", 12)]
    assert repr(gpu.cells[1]) == "2.0"


def test_an_offset_view_gets_its_own_tiling(gpu, torch_streams):
    add, x = Addition(), torch.zeros(9)
    add(x[:8], 1), add(x[1:], 1)
    assert len(add._kernels) == 2


def test_a_workspace_costs_no_wait(gpu, torch_streams):
    Addition(workspace=100)(torch.ones(2), 1)
    assert gpu.log == [("launch", 11)]
    assert gpu.cells[3] % 16 == 0 < gpu.cells[3]
    assert gpu.cells[4] == 0


def test_the_fault_word_is_cleared_read_and_explained(gpu, torch_streams):
    add = Addition(workspace=20, checked=("...",))
    assert add(torch.ones(2), 1).tolist() == [2, 2]
    assert gpu.log == [("zero", 11), ("launch", 11), ("read", 11)]
    assert gpu.cells[4] - gpu.cells[3] == 24
    gpu.fault = (1 << FAULT_VALUE_BITS) + FAULT_BIAS - 3
    with pytest.raises(IndexError, match=r"op: position -3 is outside \.\.\., whose size is 2"):
        add(torch.ones(2), 1)


def test_cupy_results_are_on_the_device_and_stream_of_the_inputs(gpu, cupy):
    with cupy.cuda.Device(1):
        x = cupy.asarray([1.0, 2.0])
    add = Addition()
    for _ in range(2):
        y = add(x, [10, 20])
        assert (type(y), y.device.id, y.host.tolist()) == (cupy.ndarray, 1, [11, 22])
    assert gpu.log == [("launch", 21)] * 2
    with pytest.raises(DeviceError, match="op: `b` is on cuda:0, but `a` is on cuda:1"):
        add(x, cupy.asarray([1.0, 2.0]))
    with pytest.raises(DeviceError, match="`b` is on the CPU, but `a` is on cuda:1"):
        add(x, np.ones(2))


def test_an_overlapping_out_goes_through_a_temporary(gpu, cupy):
    for wrap in (cupy.ndarray, Exported):
        host = np.arange(4.0).reshape(2, 2)
        out = wrap(host)
        assert Addition()(out, wrap(host.T), out=out) is out
        assert host.tolist() == [[0, 3], [3, 6]]
        assert gpu.cells[2] != host.ctypes.data


def test_a_reversed_out_is_written_the_right_way_round(gpu):
    host = np.arange(4.0)
    Addition()(Exported(host), 1, out=Exported(host[::-1]))
    assert host.tolist() == [4, 3, 2, 1]


def test_an_array_interface_gives_the_stream_and_a_numba_result(gpu):
    add = Addition()
    for stream, used in ((7, 7), (8, 8), (None, 1)):
        y = add(Exported(np.arange(6.0)[::-2], stream), [1, 2, 3])
        assert (y.stream, y.host.tolist(), gpu.log[-1]) == (used, [6, 5, 4], ("launch", used))


def test_other_streams_are_ordered_before_and_after_the_work(gpu, torch_streams):
    y = Addition()(torch.ones(2), Exported(np.ones(2, np.float32), stream=7))
    assert y.tolist() == [2, 2]
    assert gpu.log == [("wait", 11, 7), ("launch", 11), ("wait", 7, 11)]


def test_a_dlpack_producer_is_told_the_stream(gpu):
    x = Capsuled(np.arange(6, dtype=np.int16).reshape(2, 3).T[1:])
    assert Addition()(x, 1).host.tolist() == [[2, 5], [3, 6]]
    assert (x.streams, gpu.log) == ([1], [("launch", 1)])


def test_gpu_arrays_that_cannot_be_used_are_refused(gpu):
    add, host = Addition(), np.zeros(4)
    with pytest.raises(DTypeError, match="masked"):
        add(Exported(host, mask=Exported(host)), 1)
    with pytest.raises(DeviceError, match="aligned"):
        add(Exported(host.view(np.uint8)[1:9].view(np.float32)), 1)
    with pytest.raises(DeviceError, match="DLPack type 10"):
        add(Capsuled(host, device=(10, 0)), 1)
    with pytest.raises(ValueError, match="`out` is read-only"):
        add(1.0, 1, out=Exported(host, data=(host.ctypes.data, True)))
    assert gpu.log == []


def test_the_type_of_device_picks_the_library(gpu, cupy, torch_streams):
    zeros = Addition(parameters=(Shape("shape"),))
    assert type(zeros.call((), (2,), device="cuda:1")) is Exported
    assert zeros.call((), (2,), device=cupy.cuda.Device(1)).device.id == 1
    assert zeros.call((), (2,), device=torch.device("cuda", 0)).dtype is torch.float32
    assert gpu.log == [("launch", 1), ("launch", 21), ("launch", 11)]
    with pytest.raises(DeviceError, match="`device` must be 'cpu', 'cuda'"):
        zeros.call((), (2,), device="tpu")


def test_bf16_crosses_dlpack(gpu):
    x = Capsuled(torch.tensor([1.5, 2.0], dtype=torch.bfloat16))
    y = Addition()(x, 1).host
    assert (y.dtype, y.tolist()) == (DType.bf16.numpy, [2.5, 3.0])
