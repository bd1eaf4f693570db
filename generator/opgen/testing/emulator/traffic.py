"""Counts the global memory that kernels move, in the 32-byte sectors in which a GPU moves it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from opgen.testing.emulator.machine import Machine
from opgen.testing.emulator.regions import WIDEST_ACCESS, Region
from opgen.testing.emulator.shadow import Access
from opgen.testing.emulator.values import Array

SECTOR = 32
_SCRATCH = ("workspace", "fault")
_OWNER = 40
"""A warp's or a block's number goes above this many bits of a sector's."""

_Use = tuple[str, bool]
"""A buffer's name, and whether it is written."""


@dataclass
class Traffic:
    """Bytes. Each count takes a sector once for each warp's instruction, block, or launch."""

    by_warps: int = 0
    """What is asked of the caches. It shows accesses that do not coalesce."""
    by_blocks: int = 0
    """What would reach L2 if each block had a perfect cache of its own."""
    by_launches: int = 0
    """What would reach memory if each launch had one. It shows temporaries and further passes."""
    _in_launch: dict[_Use, list[Array]] = field(default_factory=lambda: defaultdict(list))
    _needed: dict[_Use, Array] = field(default_factory=dict)

    @property
    def fewest(self) -> int:
        """Each sector of an input that was read, and each of an output, once."""
        return SECTOR * sum(map(len, self._needed.values()))

    def record(
        self, machine: Machine, access: Access, region: Region, offsets: Array, lanes: Array
    ) -> None:
        """A buffer counts as allocated on a GPU, wherever the host has put it."""
        sectors = (offsets + region.layout.start % WIDEST_ACCESS) // SECTOR
        asked = _distinct(machine.warp_of(lanes)[0] << _OWNER | sectors)
        self.by_warps += SECTOR * len(asked)
        blocks = (asked >> _OWNER) // machine.warps + machine.blocks.start
        use = region.name, access in (Access.WRITE, Access.ATOMIC)
        self._in_launch[use].append(blocks << _OWNER | _sectors(asked))

    def end_launch(self) -> None:
        for use, records in self._in_launch.items():
            in_blocks = _distinct(np.concatenate(records))
            sectors = _distinct(_sectors(in_blocks))
            self.by_blocks += SECTOR * len(in_blocks)
            self.by_launches += SECTOR * len(sectors)
            if use[0] not in _SCRATCH:
                self._needed[use] = np.union1d(self._needed.get(use, sectors), sectors)
        self._in_launch.clear()


def _sectors(owned: Array) -> Array:
    return owned & (1 << _OWNER) - 1


def _distinct(numbers: Array) -> Array:
    """For numbers that are almost in order, this is many times as quick as `np.unique`."""
    ordered = np.sort(numbers)
    found: Array = ordered[np.diff(ordered, prepend=-1) != 0]
    return found


COUNTED: ContextVar[Traffic | None] = ContextVar("traffic", default=None)


@contextmanager
def count_traffic() -> Iterator[Traffic]:
    """Of the kernels that this thread emulates within the block, which is meant for one call."""
    traffic = Traffic()
    token = COUNTED.set(traffic)
    try:
        yield traffic
    finally:
        COUNTED.reset(token)
