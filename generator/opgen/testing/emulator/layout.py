"""Which bytes belong to a strided array."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opgen.runtime.cuda.interface import Buffer
from opgen.testing.emulator.values import Array


@dataclass(frozen=True)
class Layout:
    """A set of bytes, numbered densely in the order of their addresses."""

    start: int
    run: int
    """The length of each stretch without a gap."""
    steps: tuple[tuple[int, int], ...] = ()
    """The stride and count with which runs repeat, smallest stride first."""

    @staticmethod
    def of(buffer: Buffer) -> "Layout":
        dimensions = list(zip(buffer.strides, buffer.shape, strict=True))
        start = buffer.address + sum(min(0, stride * (count - 1)) for stride, count in dimensions)
        run = buffer.itemsize
        steps: list[tuple[int, int]] = []
        for stride, count in sorted((abs(s), n) for s, n in dimensions if s and n > 1):
            if not steps and stride <= run:
                run += stride * (count - 1)
            elif steps and stride == math.prod(steps[-1]):
                steps[-1] = (steps[-1][0], steps[-1][1] * count)
            else:
                steps.append((stride, count))
        return Layout(start, run, tuple(steps))

    @cached_property
    def span(self) -> int:
        return self.run + sum(stride * (count - 1) for stride, count in self.steps)

    @cached_property
    def size(self) -> int:
        if self._listed is not None:
            return len(self._listed)
        return self.run * math.prod(count for _, count in self.steps)

    @cached_property
    def _listed(self) -> Array | None:
        """Every byte's offset, if dimensions interleave so that division cannot find a byte."""
        inner, is_nested = self.run, True
        for stride, count in self.steps:
            is_nested &= stride >= inner
            inner += stride * (count - 1)
        if is_nested:
            return None
        offsets = np.arange(self.run)
        for stride, count in self.steps:
            offsets = np.unique(np.add.outer(stride * np.arange(count), offsets))
        return offsets

    def locate(self, offsets: Array, size: int) -> tuple[Array, Array]:
        """The number of each access's first byte, and whether all of its bytes belong."""
        inside = (offsets >= 0) & (offsets <= self.span - size)
        if not self.steps:
            return offsets, inside
        first, has_first = self._number(offsets)
        last, has_last = self._number(offsets + (size - 1))
        return first, inside & has_first & has_last & (last - first == size - 1)

    def _number(self, offsets: Array) -> tuple[Array, Array]:
        if self._listed is not None:
            numbers = np.searchsorted(self._listed, offsets)
            return numbers, self._listed.take(numbers, mode="clip") == offsets
        runs, belongs = np.zeros(1, np.int64), np.ones(1, np.bool_)
        for stride, count in reversed(self.steps):
            position = offsets // stride
            offsets = offsets - position * stride
            runs = runs * count + position
            belongs = belongs & (position < count)
        return runs * self.run + offsets, belongs & (offsets < self.run)

    def offset(self, number: int) -> int:
        """The offset of the byte with this number."""
        if self._listed is not None:
            return int(self._listed[number])
        runs, offset = divmod(number, self.run)
        for stride, count in self.steps:
            runs, position = divmod(runs, count)
            offset += position * stride
        return offset
