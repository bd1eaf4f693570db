"""NumPy arrays whose axes have names, and the ways in which the language moves their elements."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from opgen.core.arithmetic import Array
from opgen.core.signature import Number


def ordered(dims: Iterable[str]) -> tuple[str, ...]:
    """The order of the axes of a node's array."""
    return tuple(sorted(dims))


@dataclass(frozen=True)
class Named:
    dims: tuple[str, ...]
    array: Array


@dataclass(frozen=True)
class Space:
    """The sizes of one call's dimensions."""

    sizes: Mapping[str, int]

    def shape(self, dims: Iterable[str]) -> tuple[int, ...]:
        return tuple(self.sizes[dim] for dim in dims)

    def count(self, dims: Iterable[str]) -> int:
        return math.prod(self.shape(dims))

    def index(self, dim: str) -> Named:
        return Named((dim,), np.arange(self.sizes[dim], dtype=np.int64))

    def spread(self, value: Named, dims: Sequence[str]) -> Array:
        """A view with an axis for each of `dims`, repeated along those that the value lacks."""
        moved = value.array.transpose([value.dims.index(d) for d in dims if d in value.dims])
        padded = moved[(*(slice(None) if d in value.dims else None for d in dims), ...)]
        return np.broadcast_to(padded, self.shape(dims))

    def lines(self, value: Named, kept: Sequence[str], over: Sequence[str]) -> Array:
        """An axis for each of `kept`, then one for all of `over`.

        The last is contiguous, which is where NumPy sums pairwise.
        """
        spread = self.spread(value, (*kept, *over))
        return np.ascontiguousarray(spread.reshape(*self.shape(kept), self.count(over)))

    def gather(self, value: Named, at: Mapping[str, Named], dims: Sequence[str]) -> Array:
        """The value at some positions, over `dims`. A position outside reads the nearest end."""
        if value.array.size == 0:
            return np.zeros(self.shape(dims), value.array.dtype)
        positions = (at[dim] if dim in at else self.index(dim) for dim in value.dims)
        key = tuple(
            self.spread(position, dims).astype(np.int64).clip(0, size - 1)
            for position, size in zip(positions, value.array.shape, strict=True)
        )
        return np.broadcast_to(value.array[key], self.shape(dims))


def scatter(fold: np.ufunc, identity: Number, values: Array, positions: Array, size: int) -> Array:
    """Folds each line of `values` into a line of `size` elements, dropping positions outside it."""
    result = np.full((*values.shape[:-1], size), identity, values.dtype)
    inside = (positions >= 0) & (positions < size)
    lines = np.nonzero(inside)[:-1]
    fold.at(result, (*lines, positions[inside].astype(np.int64)), values[inside])
    return result


def recur(decay: Array, values: Array) -> Array:
    """`h = decay * h + value` along the last axis, from `h = 0`."""
    result = np.empty_like(values)
    state = np.zeros(values.shape[:-1], values.dtype)
    for i in range(values.shape[-1]):
        state = result[..., i] = decay[..., i] * state + values[..., i]
    return result
