"""The history of a writable region: what has been written, and who touched it when."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from opgen.testing.emulator.faults import FaultKind
from opgen.testing.emulator.machine import WARP, Machine
from opgen.testing.emulator.values import Array


class Access(StrEnum):
    READ = "read"
    CACHED_READ = "non-coherent read"
    WRITE = "write"
    ATOMIC = "atomic update"


@dataclass(frozen=True)
class Finding:
    kind: FaultKind
    position: int
    """Which of the accesses is at fault."""
    remark: str


@dataclass
class _Visits:
    """Per cell, the range of threads whose accesses no later one of this kind has followed.

    Blocks and warps are ranges of threads, so the two ends tell whether a barrier covers them all.
    """

    lowest: Array
    highest: Array
    time: Array
    """Of the latest access; 0 if there is none."""

    def unordered(self, machine: Machine, cells: Array, lanes: Array) -> Array | None:
        """Where some recorded access need not happen before this one; None if nowhere."""
        time = self.time.take(cells)
        if not np.count_nonzero(time):
            return None
        lowest, highest = self.lowest.take(cells), self.highest.take(cells)
        threads = machine.thread_of(lanes)
        ordered = (time == 0) | ((lowest == threads) & (highest == threads))
        if machine.clock > 1:
            blocks = lanes // machine.threads
            start = machine.thread_of(blocks * machine.threads)
            in_block = (lowest >= start) & (highest < start + machine.threads)
            ordered |= in_block & (time < machine.block_synced.take(blocks))
            if machine.warp_synced.any():
                warps, places = machine.warp_of(lanes)
                in_warp = (lowest >= threads - places) & (highest < threads - places + WARP)
                ordered |= in_block & in_warp & (time < machine.warp_synced.take(warps))
        return None if ordered.all() else ~ordered

    def record(self, machine: Machine, cells: Array, lanes: Array, kept: Array | None) -> None:
        lowest = highest = machine.thread_of(lanes)
        if kept is not None:
            # Cells are written below by their first and last lane, so all must agree to keep.
            self.time[cells] = 0
            self.time[cells[kept]] = 1
            kept = self.time.take(cells) == 1
            lowest = np.where(kept, np.minimum(self.lowest.take(cells), lowest), lowest)
            highest = np.where(kept, np.maximum(self.highest.take(cells), highest), highest)
        # Lanes increase, and of several assignments to one cell the last one stays.
        self.lowest[cells[::-1].copy()] = lowest[::-1].copy()
        self.highest[cells] = highest
        self.time[cells] = machine.clock


class Shadow:
    """Keeps a cell per `grain` bytes, and splits the cells when a finer access comes."""

    def __init__(
        self, size: int, race: FaultKind | None, *, is_defined: bool = False, once: bool = False
    ) -> None:
        self.race = race
        """The fault that a race is here; None for memory that only one thread sees."""
        self.is_defined = is_defined
        self.once = once
        self.grain = math.gcd(size, 16)
        self.written = np.zeros(size // self.grain, np.bool_)
        self._visits: dict[Access, _Visits] = {}

    def end_launch(self) -> None:
        self._visits.clear()

    def visit(
        self, machine: Machine, access: Access, numbers: Array, size: int, lanes: Array
    ) -> Finding | None:
        """Records that each lane accesses `size` bytes from its byte number on."""
        self._refine(math.gcd(self.grain, size, _lowest_bit(numbers)))
        cells, count = numbers // self.grain, size // self.grain
        if count > 1:
            cells = np.stack([cells + part for part in range(count)], axis=1).ravel()
            lanes = lanes.repeat(count)
        found = self._check(machine, access, cells, lanes)
        return found and Finding(found.kind, found.position // count, found.remark)

    def _refine(self, grain: int) -> None:
        factor, self.grain = self.grain // grain, grain
        if factor > 1:
            self.written = self.written.repeat(factor)
            self._visits = {
                access: _Visits(*(a.repeat(factor) for a in (old.lowest, old.highest, old.time)))
                for access, old in self._visits.items()
            }

    def _check(
        self, machine: Machine, access: Access, cells: Array, lanes: Array
    ) -> Finding | None:
        written = self.written.take(cells)
        if access is Access.WRITE:
            if self.once and written.any():
                return Finding(FaultKind.WRITTEN_TWICE, int(written.argmax()), "already written")
            self.written[cells] = True
        if self.race and (found := self._check_order(machine, self.race, access, cells, lanes)):
            return found
        if access is not Access.WRITE and not self.is_defined and not written.all():
            return Finding(FaultKind.UNWRITTEN_READ, int(written.argmin()), "not yet written")
        return None

    def _check_order(
        self, machine: Machine, race: FaultKind, access: Access, cells: Array, lanes: Array
    ) -> Finding | None:
        if access is Access.CACHED_READ:
            access = Access.READ
            if (writes := self._visits.get(Access.WRITE)) and writes.time.take(cells).any():
                position = int(writes.time.take(cells).argmax())
                return Finding(race, position, "which this launch wrote, so it may be stale")
        kept = None
        for earlier, visits in self._visits.items():
            unordered = visits.unordered(machine, cells, lanes)
            if earlier is access and access is not Access.WRITE:
                kept = unordered
            elif unordered is not None:
                position = int(unordered.argmax())
                rival = _rival(machine, visits, cells[position], lanes[position])
                return Finding(race, position, f"unordered with the {earlier} by {rival}")
        if access not in self._visits:
            self._visits[access] = _Visits(
                *(np.zeros(len(self.written), dtype) for dtype in (np.int64, np.int64, np.int32))
            )
        visits = self._visits[access]
        visits.record(machine, cells, lanes, kept)
        if access is Access.WRITE:
            clashes = visits.highest.take(cells) != machine.thread_of(lanes)
            if clashes.any():
                position = int(clashes.argmax())
                rival = _rival(machine, visits, cells[position], lanes[position])
                kind = FaultKind.WRITTEN_TWICE if self.once else race
                return Finding(kind, position, f"also written by {rival}")
        return None


def _lowest_bit(numbers: Array) -> int:
    union = int(np.bitwise_or.reduce(numbers))
    return union & -union


def _rival(machine: Machine, visits: _Visits, cell: int, lane: Array) -> str:
    """The recorded thread that is farthest from this lane."""
    ends = int(visits.lowest[cell]), int(visits.highest[cell])
    rival = max(ends, key=lambda thread: abs(thread - int(machine.thread_of(lane))))
    return "block {}, thread {}".format(*divmod(rival, machine.threads))
