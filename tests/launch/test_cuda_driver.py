"""The driver, against a mock that has the real bindings' names, constants and handle types."""

import ctypes
import functools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from cuda.bindings import driver as real

from opgen.core.errors import DeviceError
from opgen.runtime.cuda import driver

PRIMARY = 0x1000


class Mock:
    """Two GPUs. Each thread has a stack of contexts, and work needs one to be current."""

    def __init__(self):
        self.version, self.capability = 13000, (9, 0)
        self.calls, self.launches, self.failing = [], [], None
        self.local = threading.local()

    @property
    def stack(self):
        return vars(self.local).setdefault("stack", [])

    def __getattr__(self, name):
        original = getattr(real, name)
        if not name.startswith("cu"):
            return original

        def call(*arguments):
            self.calls.append((name, arguments, self.stack[-1] if self.stack else None))
            if name == self.failing:
                return real.CUresult.CUDA_ERROR_INVALID_VALUE, None
            result = self.answer(name, *arguments)
            return (real.CUresult.CUDA_SUCCESS, *([] if result is None else [result]))

        call.__name__ = name
        return call

    def answer(self, name, *arguments):
        match name, *arguments:
            case ["cuDriverGetVersion"]:
                return self.version
            case ["cuDeviceGetCount"]:
                return 2
            case "cuDeviceGet", ordinal:
                return real.CUdevice(ordinal)
            case "cuDeviceGetAttribute", attribute, _:
                return self.capability[attribute.name.endswith("MINOR")]
            case "cuDevicePrimaryCtxRetain", device:
                return real.CUcontext(PRIMARY + int(device))
            case ["cuCtxGetCurrent"]:
                return real.CUcontext(self.stack[-1] if self.stack else 0)
            case "cuCtxPushCurrent", context:
                self.stack.append(int(context))
            case ["cuCtxPopCurrent"]:
                return real.CUcontext(self.stack.pop())
            case "cuModuleLoadData", _:
                return real.CUmodule(0x20)
            case "cuModuleGetFunction", *_:
                return real.CUfunction(0x30)
            case "cuEventCreate", _:
                return real.CUevent(0x40)
            case "cuPointerGetAttribute", *_:
                return 1
            case "cuMemcpyDtoHAsync", host, _, size, _:
                host[:] = bytes(range(size))
            case "cuLaunchKernel", _, *shape, stream, None, extra:
                tag, data, size_tag, size, end = (ctypes.c_uint64 * 5).from_address(extra)
                assert (tag, size_tag, end) == (1, 2, 0)
                data = ctypes.string_at(data, ctypes.c_size_t.from_address(size).value)
                self.launches.append((tuple(shape), stream, data))
        return None

    def work(self):
        """The calls since the last look, other than those on contexts, with each one's context."""
        calls, self.calls = self.calls, []
        return [call for call in calls if not call[0].startswith("cuCtx")]


@pytest.fixture(autouse=True)
def unopened(monkeypatch):
    monkeypatch.setattr(driver, "_api", functools.cache(driver._api.__wrapped__))
    monkeypatch.setattr(driver, "_devices", {})


@pytest.fixture
def mock(monkeypatch):
    mock = Mock()
    monkeypatch.setattr(driver, "import_extra", lambda _: mock)
    return mock


def use_everything():
    device = driver.open_device(1)
    device.launch(device.load("ptx", "name"), 3, 64, bytes(16), 7)
    device.wait(7, 8)
    device.zero(0x500, 8, 7)
    device.read(0x500, 8, 7)


def test_a_launch_passes_its_arguments_as_one_buffer(mock):
    device = driver.open_device(0)
    assert device is driver.open_device(0)
    mock.work()
    device.launch(device.load("ptx", "name"), 3, 64, bytes(range(24)), 7)
    assert mock.launches == [((3, 1, 1, 64, 1, 1, 0), 7, bytes(range(24)))]
    load, find, _ = mock.work()
    assert (load[1], find[1][1]) == ((b"ptx\0",), b"name")


def test_a_launch_does_nothing_that_a_capture_forbids(mock):
    device = driver.open_device(0)
    kernel = device.load("ptx", "name")
    mock.stack.append(PRIMARY)
    mock.calls.clear()
    device.launch(kernel, 1, 1, bytes(8), 7)
    assert [call[0] for call in mock.calls] == ["cuCtxGetCurrent", "cuLaunchKernel"]


@pytest.mark.parametrize("contexts", [[], [PRIMARY], [PRIMARY + 1], [5, 6]])
def test_work_is_done_in_the_primary_context_and_the_callers_is_kept(mock, contexts):
    mock.stack.extend(contexts)
    driver.open_device(1)
    mock.work()
    use_everything()
    assert {context for _, _, context in mock.work()} == {PRIMARY + 1}
    assert mock.stack == contexts


def test_every_status_is_checked(mock):
    use_everything()
    for name in dict.fromkeys(call[0] for call in mock.calls):
        driver._api.cache_clear()
        driver._devices.clear()
        mock.stack.clear()
        mock.failing = name
        with pytest.raises((driver.CudaError, DeviceError), match=f"{name} failed with CUDA_ERR"):
            use_everything()
        assert mock.stack == [] or name == "cuCtxPopCurrent"


def test_one_stream_waits_for_another_by_an_event(mock):
    device, event = driver.open_device(0), real.CUevent(0x40)
    mock.work()
    device.wait(7, 7)
    device.wait(7, 8)
    assert [call[:2] for call in mock.work()] == [
        ("cuEventCreate", (2,)),
        ("cuEventRecord", (event, 8)),
        ("cuStreamWaitEvent", (7, event, 0)),
        ("cuEventDestroy", (event,)),
    ]


def test_memory_is_cleared_and_read_in_stream_order(mock):
    device = driver.open_device(0)
    mock.work()
    device.zero(0x500, 4, 7)
    assert device.read(0x500, 4, 7) == b"\0\1\2\3"
    assert [call[:2] for call in mock.work()] == [
        ("cuMemsetD8Async", (0x500, 0, 4, 7)),
        ("cuMemcpyDtoHAsync", (b"\0\1\2\3", 0x500, 4, 7)),
        ("cuStreamSynchronize", (7,)),
    ]


def test_threads_do_not_share_argument_buffers(mock):
    def caller(stream):
        for _ in range(500):
            driver.open_device(0).launch(None, 1, 1, bytes([stream]) * 32, stream)

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(caller, range(4)))
    assert len(mock.launches) == 2000
    assert all(data == bytes([stream]) * 32 for _, stream, data in mock.launches)


def test_the_device_of_an_address(mock):
    assert driver.device_of(0x500) == 1
    mock.failing = "cuPointerGetAttribute"
    with pytest.raises(DeviceError, match="no CUDA device owns the address 0x500"):
        driver.device_of(0x500)


def test_a_device_that_is_not_there(mock):
    assert driver.available()
    assert "cuDevicePrimaryCtxRetain" not in [call[0] for call in mock.calls]
    with pytest.raises(DeviceError, match="no CUDA device 2: the driver sees 2"):
        driver.open_device(2)


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("version", 12080, r"for CUDA 12\.8: install an NVIDIA driver for CUDA 13\.0"),
        ("capability", (8, 9), r"capability 8\.9, and opgen's kernels need 9\.0"),
        ("failing", "cuInit", "check that a GPU is visible"),
    ],
)
def test_an_unfit_machine_is_told_what_it_lacks(mock, setting, value, message):
    setattr(mock, setting, value)
    assert not driver.available()
    with pytest.raises(DeviceError, match=message):
        driver.open_device(0)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    assert not driver.available()
    with pytest.raises(DeviceError, match=r"pip install 'opgen\[cuda\]'"):
        driver.open_device(0)


def has_driver_library():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


without_driver = pytest.mark.skipif(has_driver_library(), reason="the machine has a driver")


@without_driver
def test_without_a_driver():
    assert not driver.available()
    with pytest.raises(DeviceError, match="install an NVIDIA driver"):
        driver.open_device(0)


@without_driver
def test_the_real_bindings_accept_every_call(mock):
    """They convert their arguments, raising TypeError on a bad one, before they seek the driver."""
    use_everything()
    driver.device_of(0x500)
    for name, arguments, _ in mock.calls:
        with pytest.raises(RuntimeError, match=r"dlopen|not found"):
            getattr(real, name)(*arguments)
