"""Lays out one call's scratch memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from opgen.core.dtypes import DType
from opgen.runtime.tiling.runs import round_up

CACHE_LINE = 64


@dataclass
class Workspace:
    cell: int
    size: int = 0
    _taken: list[tuple[range, range | None]] = field(default_factory=list)
    """Bytes, and the steps that need them."""

    def reserve(self, count: int, dtype: DType, steps: range | None = None) -> int:
        """The lowest offset in bytes with room for so many elements, during these steps or all."""
        length, offset = round_up(count * dtype.itemsize, CACHE_LINE), 0
        for place, during in sorted(self._taken, key=lambda taken: taken[0].start):
            apart = steps and during and (during.stop <= steps.start or steps.stop <= during.start)
            if not apart and place.start < offset + length:
                offset = max(offset, place.stop)
        self._taken.append((range(offset, offset + length), steps))
        self.size = max(self.size, offset + length)
        return offset

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """What is reserved inside is for one kernel alone, and the next may use it again."""
        before = len(self._taken)
        yield
        del self._taken[before:]
