"""Where a test call runs: on the CPU, on a GPU or on the emulator."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

import opgen
from opgen.core.arithmetic import Array
from opgen.runtime.cuda import driver
from opgen.testing.memory import Guarded

Target = Literal["cpu", "cuda"]

_THREADS = 3
"""The same on every machine, so that the tests are, and odd, so that work seldom divides evenly."""


class Host:
    """Calls on NumPy arrays, which the emulator also takes."""

    def __init__(self, device: Target) -> None:
        self.device = device

    def call(
        self,
        function: Callable[..., Any],
        arguments: Mapping[str, Any],
        out: tuple[Guarded, ...] = (),
    ) -> tuple[Array, ...]:
        """The results, given arguments among which the arrays are `Guarded`."""
        passed = {k: self._expose(v) if isinstance(v, Guarded) else v for k, v in arguments.items()}
        if out:
            exposed = tuple(map(self._expose, out))
            passed["out"] = exposed if len(exposed) > 1 else exposed[0]
        results = function(**passed)
        self._collect()
        if out:
            return tuple(each.array for each in out)
        return tuple(map(self._fetch, results if isinstance(results, tuple) else (results,)))

    def _expose(self, guarded: Guarded) -> Any:
        return guarded.array

    def _collect(self) -> None:
        """Brings the memory of every exposed array up to date."""

    def _fetch(self, result: Any) -> Array:
        if not isinstance(result, np.ndarray):
            raise AssertionError(f"NumPy arrays went in, but a {type(result).__name__} came out")
        return result


class Gpu(Host):
    """Mirrors all of an array's memory, guard bands included, in a numba device array."""

    def __init__(self) -> None:
        super().__init__("cuda")
        self._mirrors: dict[int, tuple[Guarded, Any]] = {}

    def _expose(self, guarded: Guarded) -> Any:
        from numba import cuda

        if id(guarded) not in self._mirrors:
            self._mirrors[id(guarded)] = guarded, cuda.to_device(guarded.memory)
        array, (_, mirror) = guarded.array, self._mirrors[id(guarded)]
        interface = {
            "version": 3,
            "data": (mirror.__cuda_array_interface__["data"][0] + guarded.offset, False),
            "typestr": array.dtype.str,
            "shape": array.shape,
            "strides": array.strides,
        }
        return SimpleNamespace(__cuda_array_interface__=interface, dtype=array.dtype)

    def _collect(self) -> None:
        from numba import cuda

        cuda.synchronize()
        while self._mirrors:
            _, (guarded, mirror) = self._mirrors.popitem()
            mirror.copy_to_host(guarded.memory)

    def _fetch(self, result: Any) -> Array:
        return np.asarray(result.copy_to_host())


@contextmanager
def entered(target: Target, wide_indices: bool = False) -> Iterator[Host]:
    """Only the emulator can force wide indices, so those calls go to it even beside a GPU."""
    if target == "cpu":
        threads = opgen.get_num_threads()
        opgen.set_num_threads(_THREADS)
        try:
            yield Host("cpu")
        finally:
            opgen.set_num_threads(threads)
    elif driver.available() and not wide_indices:
        yield Gpu()
    else:
        with opgen.emulate_cuda(wide_indices=wide_indices):
            yield Host("cuda")
