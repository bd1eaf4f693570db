"""Merges the axes of a loop into runs, and deals work out evenly."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod


@dataclass(frozen=True)
class Run:
    """A stretch of equally spaced elements in every view of a loop."""

    size: int
    strides: Mapping[str, int]
    dims: frozenset[str] = frozenset()
    """Those that its axes come from."""


Runs = tuple[Run, ...]
"""Slowest first; never empty."""


def merge(axes: Iterable[Run], views: Sequence[str], *, reorder: bool) -> Runs:
    """As few runs as walk the same elements, in the same order unless `reorder` is set."""
    axes = [axis for axis in axes if axis.size != 1]
    if not axes or any(axis.size == 0 for axis in axes):
        # No stride is ever applied, so claim the one that the commonest kernel is built for.
        return (Run(0 if axes else 1, dict.fromkeys(views, 1)),)
    if reorder and len(axes) > 1:
        axes = _in_memory_order(axes, views)
    runs = [axes[0]]
    for axis in axes[1:]:
        slower = runs[-1]
        if all(slower.strides[view] == axis.strides[view] * axis.size for view in views):
            runs[-1] = Run(slower.size * axis.size, axis.strides, slower.dims | axis.dims)
        else:
            runs.append(axis)
    return tuple(runs)


def _in_memory_order(axes: list[Run], views: Sequence[str]) -> list[Run]:
    """Sorted by the strides of the first view that is repeated along the fewest of them."""
    if not views:
        return axes
    lead = min(views, key=lambda view: sum(axis.strides[view] == 0 for axis in axes))
    return sorted(axes, key=lambda axis: -abs(axis.strides[lead]))


def with_last(runs: Runs, chosen: int) -> Runs:
    return (*runs[:chosen], *runs[chosen + 1 :], runs[chosen])


def elements(runs: Iterable[Run]) -> int:
    return prod(run.size for run in runs)


def row_major(sizes: Sequence[int]) -> tuple[int, ...]:
    """Strides in elements, 0 along an axis of size 1 and along no other, even if one is empty."""
    return tuple(prod(filter(None, sizes[at + 1 :])) * (n != 1) for at, n in enumerate(sizes))


def ceil_div(total: int, size: int) -> int:
    return -(-total // size)


def round_up(total: int, multiple: int) -> int:
    return ceil_div(total, multiple) * multiple


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def deal(total: int, hands: int) -> tuple[int, int]:
    """What each hand gets, and how many of the first get one more, so that nothing is left over."""
    return divmod(total, hands)


def reciprocal(divisor: int) -> tuple[int, int]:
    """`(m, s)` such that `n // divisor == (n * m >> 32) + n >> s` for every `n` below 2**31."""
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << 32) // divisor + 1, shift
