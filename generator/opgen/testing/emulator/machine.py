"""The threads of a batch of blocks: their registers, and which of them are running."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from opgen.testing.emulator.faults import FaultKind, Violation
from opgen.testing.emulator.values import TYPES, Array, bits

if TYPE_CHECKING:
    from opgen.testing.emulator.regions import Region

WARP = 32
_POISON = np.array([0x7FF5_A5A5_7FA5_7FA5], np.uint64)
"""What a register holds before its first write: a NaN in every float format."""


class Machine:
    """A lane per thread. A register holds a value per running lane, or one value for all.

    No array is changed once a register holds it, so registers may share arrays.
    """

    def __init__(
        self,
        types: Mapping[str, str],
        blocks: range,
        grid: int,
        threads: int,
        arguments: Mapping[str, bytes],
        regions: Sequence["Region"],
    ) -> None:
        self.types = types
        self.blocks = blocks
        self.grid = grid
        self.threads = threads
        self.warps = -(-threads // WARP)
        self.arguments = arguments
        self.regions = regions
        self.everyone = np.arange(len(blocks) * threads)
        self.lanes: Array = self.everyone
        """The running lanes, in increasing order."""
        self.file = self.registers = _Registers(self._initial)
        self._gathered: dict[str, Array] = {}
        self.clock = 1
        """Advances at each barrier."""
        self.block_synced = np.zeros(len(blocks), np.int32)
        self.warp_synced = np.zeros(len(blocks) * self.warps, np.int32)

    def resume(self, lanes: Array) -> None:
        """Runs these lanes. If they are not all, registers are gathered as they are read."""
        self.lanes = lanes
        self.registers = self.file if len(lanes) == len(self.everyone) else _Registers(self._gather)
        self._gathered = {}

    def suspend(self, live: Container[str]) -> None:
        """Puts what the running lanes wrote, and will read again, back in the file."""
        if self.registers is self.file:
            return
        for name, values in self.registers.items():
            if name in live and values is not self._gathered.get(name):
                merged = np.empty(len(self.everyone), bits(values).dtype)
                merged[:] = bits(self.file[name])
                merged[self.lanes] = bits(values)
                self.file[name] = merged.view(values.dtype)

    def spread(self, values: Array) -> Array:
        """A value per running lane."""
        return values if len(values) == len(self.lanes) else values.repeat(len(self.lanes))

    def thread_of(self, lanes: Array) -> Array:
        """Threads counted over the whole grid."""
        return lanes + self.blocks.start * self.threads

    def warp_of(self, lanes: Array) -> tuple[Array, Array]:
        """Each lane's warp in the batch, and its place in that warp."""
        block = lanes // self.threads
        thread = lanes - block * self.threads
        return block * self.warps + thread // WARP, thread & (WARP - 1)

    def violation(
        self, kind: FaultKind, detail: str, lane: int, buffer: str | None = None
    ) -> Violation:
        return Violation(kind, detail, self.blocks.start * self.threads + int(lane), buffer)

    def _initial(self, name: str) -> Array:
        if name in SPECIAL_REGISTERS:
            return np.atleast_1d(SPECIAL_REGISTERS[name](self)).astype(np.uint32)
        dtype = TYPES[self.types[name]]
        return _POISON.astype(f"u{dtype.itemsize}" if dtype.kind != "b" else dtype)

    def _gather(self, name: str) -> Array:
        values = self.file[name]
        self._gathered[name] = values if len(values) == 1 else values.take(self.lanes)
        return self._gathered[name]


class _Registers(dict[str, Array]):
    def __init__(self, fetch: Callable[[str], Array]) -> None:
        self.fetch = fetch

    def __missing__(self, name: str) -> Array:
        self[name] = self.fetch(name)
        return self[name]


Step: TypeAlias = Callable[[Machine], None]
Reader: TypeAlias = Callable[[Machine], Array]
Writer: TypeAlias = Callable[[Machine, Array], None]

SPECIAL_REGISTERS: dict[str, Callable[[Machine], Array | int]] = {
    "%tid.x": lambda machine: np.tile(np.arange(machine.threads), len(machine.blocks)),
    "%ctaid.x": lambda machine: np.repeat(machine.blocks, machine.threads),
    "%ntid.x": lambda machine: machine.threads,
    "%nctaid.x": lambda machine: machine.grid,
    "%laneid": lambda machine: machine.warp_of(machine.everyone)[1],
    "WARP_SZ": lambda machine: WARP,
    **{f"%{name}.{axis}": lambda machine: 0 for name in ("tid", "ctaid") for axis in "yz"},
    **{f"%{name}.{axis}": lambda machine: 1 for name in ("ntid", "nctaid") for axis in "yz"},
}
