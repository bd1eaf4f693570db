"""What the launcher asks of a CUDA driver. The emulator offers the same."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True)
class Buffer:
    """Memory that one call's kernels may touch: the elements of a strided array, and no gaps."""

    name: str
    role: Literal["input", "output", "workspace", "fault"]
    """An output is written exactly once. Workspace starts unwritten; the fault word starts at 0."""
    address: int
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""


class Driver(Protocol):
    def load(self, ptx: str, name: str) -> object:
        """The kernel `name` of a PTX module."""

    def launch(
        self, kernel: object, blocks: int, threads: int, arguments: bytes, stream: int
    ) -> None:
        """Runs a one-dimensional grid; `arguments` is laid out as the kernel's parameters are."""


class CheckingDriver(Driver, Protocol):
    def guard(self, buffers: Sequence[Buffer]) -> AbstractContextManager[None]:
        """Surrounds the launches of one call, which may touch only these buffers."""
