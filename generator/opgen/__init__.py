"""Fast, tail-safe tensor ops, generated from a few lines of spec."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opgen import ops  # type: ignore[attr-defined, unused-ignore]
    from opgen.core.errors import DeviceError, DTypeError, ShapeError
    from opgen.emulation import emulate_cuda
    from opgen.graph.builder import Builder
    from opgen.graph.fuse import fuse
    from opgen.graph.program import Program
    from opgen.graph.values import Value
    from opgen.runtime.cpu.store import release_memory
    from opgen.runtime.cpu.threads import get_num_threads, set_num_threads
    from opgen.runtime.tensor_type import TensorType

__all__ = [
    "Builder",
    "DTypeError",
    "DeviceError",
    "Program",
    "ShapeError",
    "TensorType",
    "Value",
    "emulate_cuda",
    "fuse",
    "get_num_threads",
    "ops",
    "release_memory",
    "set_num_threads",
]

_HOMES = {
    "Builder": "graph.builder",
    "DTypeError": "core.errors",
    "DeviceError": "core.errors",
    "Program": "graph.program",
    "ShapeError": "core.errors",
    "TensorType": "runtime.tensor_type",
    "Value": "graph.values",
    "emulate_cuda": "emulation",
    "fuse": "graph.fuse",
    "get_num_threads": "runtime.cpu.threads",
    "release_memory": "runtime.cpu.store",
    "set_num_threads": "runtime.cpu.threads",
}


def __getattr__(name: str) -> object:
    if name == "ops":
        return import_module("opgen.ops")
    if name not in _HOMES:
        raise AttributeError(f"module 'opgen' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"opgen.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
