"""A GPU, through the CUDA driver's API."""

import threading
from array import array
from collections.abc import Callable
from functools import cache
from typing import Any

from opgen.core.errors import DeviceError
from opgen.runtime.cuda.requirements import (
    COMPUTE_CAPABILITY,
    DRIVER_ADVICE,
    DRIVER_VERSION,
    import_extra,
)


class CudaError(RuntimeError):
    """A call to the driver failed, perhaps because of earlier work on the device."""


class Device:
    """A `Driver` on a GPU's primary context, which is the one that torch, CuPy and numba use.

    Any thread may call any method, and is left with the current context that it had. Streams are
    raw handles. A graph can capture `launch`, `wait` and `zero`.
    """

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self._api = api = _api()
        count = _call(api.cuDeviceGetCount)
        if not 0 <= ordinal < count:
            raise DeviceError(f"there is no CUDA device {ordinal}: the driver sees {count}")
        device = _call(api.cuDeviceGet, ordinal)
        _check_capability(api, device, ordinal)
        self._context = _call(api.cuDevicePrimaryCtxRetain, device)
        # The `extra` list of cuLaunchKernel, with room for its two pointers and for the size.
        pointer, size = (
            api.CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT,
            api.CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT,
        )
        self._extra = array("Q", [pointer, 0, size, 0, api.CU_LAUNCH_PARAM_END_AS_INT, 0]).tobytes()

    def load(self, ptx: str, name: str) -> object:
        module = self._call(self._api.cuModuleLoadData, ptx.encode() + b"\0")
        return self._call(self._api.cuModuleGetFunction, module, name.encode())

    def launch(
        self, kernel: object, blocks: int, threads: int, arguments: bytes, stream: int
    ) -> None:
        # The driver copies the arguments before it returns, so each call has its own short-lived
        # buffer: the list, the size that it points to, and the arguments that it points to.
        extra = array("Q", self._extra + arguments)
        address = extra.buffer_info()[0]
        extra[1], extra[3], extra[5] = address + 6 * 8, address + 5 * 8, len(arguments)
        self._call(
            self._api.cuLaunchKernel, kernel, blocks, 1, 1, threads, 1, 1, 0, stream, None, address
        )

    def wait(self, stream: int, other_stream: int) -> None:
        """Makes later work on `stream` wait for all that is now on the other. The host goes on."""
        if stream == other_stream:
            return
        api = self._api
        event = self._call(api.cuEventCreate, int(api.CUevent_flags.CU_EVENT_DISABLE_TIMING))
        try:
            self._call(api.cuEventRecord, event, other_stream)
            self._call(api.cuStreamWaitEvent, stream, event, 0)
        finally:
            # The driver keeps an event for as long as a stream needs it.
            self._call(api.cuEventDestroy, event)

    def synchronize(self, stream: int) -> None:
        self._call(self._api.cuStreamSynchronize, stream)

    def zero(self, address: int, nbytes: int, stream: int) -> None:
        self._call(self._api.cuMemsetD8Async, address, 0, nbytes, stream)

    def read(self, address: int, nbytes: int, stream: int) -> bytes:
        """The bytes as they are after all that is now on `stream`, for which the host waits."""
        host = bytearray(nbytes)
        self._call(self._api.cuMemcpyDtoHAsync, host, address, nbytes, stream)
        self.synchronize(stream)
        return bytes(host)

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Calls the driver within this device's context."""
        api = self._api
        if _call(api.cuCtxGetCurrent) == self._context:
            return _call(function, *arguments)
        _call(api.cuCtxPushCurrent, self._context)
        try:
            return _call(function, *arguments)
        finally:
            _call(api.cuCtxPopCurrent)


_devices: dict[int, Device] = {}
_opening = threading.Lock()


def open_device(ordinal: int) -> Device:
    """The one `Device` for this GPU, or a `DeviceError` that says what is missing."""
    if ordinal not in _devices:
        with _opening:
            if ordinal not in _devices:
                _devices[ordinal] = Device(ordinal)
    return _devices[ordinal]


def device_of(address: int) -> int:
    """The ordinal of the GPU whose memory holds `address`."""
    api = _api()
    attribute = api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    try:
        return int(_call(api.cuPointerGetAttribute, attribute, address))
    except CudaError as error:
        raise DeviceError(f"no CUDA device owns the address {address:#x}: {error}") from None


def available() -> bool:
    """Whether kernels can run on device 0. Asking creates no context."""
    try:
        api = _api()
        _check_capability(api, _call(api.cuDeviceGet, 0), 0)
    except (DeviceError, CudaError):
        return False
    return True


@cache
def _api() -> Any:
    api = import_extra("cuda.bindings.driver")
    try:
        _call(api.cuInit, 0)
    except RuntimeError as error:  # the bindings raise one when there is no driver library
        raise DeviceError(
            f"CUDA cannot start ({error}): check that a GPU is visible, and {DRIVER_ADVICE}"
        ) from None
    major, rest = divmod(_call(api.cuDriverGetVersion), 1000)
    if (major, rest // 10) < DRIVER_VERSION:
        raise DeviceError(f"the driver is for CUDA {major}.{rest // 10}: {DRIVER_ADVICE}")
    return api


def _check_capability(api: Any, device: object, ordinal: int) -> None:
    attributes = (
        api.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        api.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    )
    found = tuple(_call(api.cuDeviceGetAttribute, attribute, device) for attribute in attributes)
    if found < COMPUTE_CAPABILITY:
        raise DeviceError(
            "CUDA device {} has compute capability {}.{}, and opgen's kernels need {}.{} or later: "
            "use a newer GPU, or move the data to the CPU".format(
                ordinal, *found, *COMPUTE_CAPABILITY
            )
        )


def _call(function: Callable[..., Any], *arguments: object) -> Any:
    """The result, if there is one, of a function that also returns a status."""
    outcome = function(*arguments)
    if outcome[0]:
        raise CudaError(f"{function.__name__} failed with {outcome[0].name}")
    return outcome[-1]
