"""Bounds the workspace by running kernels a strip at a time.

A temporary can be far larger than the job, as the scores of attention are. If the kernels from its
producer to its last consumer share outer dimensions, they run on one window of those after another,
and the temporary holds only that window. Nothing is computed twice, and a strip stays in the cache.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from opgen.runtime.tiling.addressing import Axes, Window
from opgen.runtime.tiling.device import Cpu, Cuda, Device
from opgen.runtime.tiling.nest import Counts, Nest
from opgen.runtime.tiling.runs import ceil_div

CACHED_BYTES = {Cpu: 4 << 20, Cuda: 32 << 20}
"""What a strip's temporaries should take. Larger ones are worth cutting."""
USUAL_STRIPS = 128
LARGEST_BYTES = 32 << 20
"""To spare launches, strips grow beyond their usual number: up to this, or the size of the job."""


@dataclass(frozen=True)
class Strip:
    """Nests that all run on each window before any runs on the next."""

    nests: Sequence[Nest]
    windows: Sequence[Window] = ({},)
    """The first is the largest."""
    local: frozenset[str] = frozenset()
    """The temporaries that hold one window."""


def cut_into_strips(
    nests: Sequence[Nest], sizes: Mapping[str, int], axes: Axes, job: int, device: Device
) -> list[Strip]:
    """`sizes` are those of the temporaries, and `job` is that of the operands, in bytes."""
    cached = CACHED_BYTES[type(device)]
    large = {name for name, size in sizes.items() if size > cached}
    touching = [at for at, nest in enumerate(nests) if large & _touched(nest)]
    if not touching:
        return [Strip(nests)]

    # The longest stretch that can be cut; what follows it is tried afresh.
    start = touching[0]
    for stop in reversed(touching[1:]):
        before, inside = _separate(nests[start : stop + 1], large)
        after = nests[stop + 1 :]
        local = _filled(inside).difference(*map(_touched, after))
        dims = _shared_dims(inside)
        if dims and local & large:
            total = sum(sizes[name] for name in local)
            room = max(cached, min(total // USUAL_STRIPS, max(LARGEST_BYTES, job)))
            strip = Strip(inside, _windows(dims, axes, ceil_div(total, room)), frozenset(local))
            return [
                Strip([*nests[:start], *before]),
                strip,
                *_rest(after, sizes, axes, job, device),
            ]
    return [Strip(nests[: start + 1]), *_rest(nests[start + 1 :], sizes, axes, job, device)]


def _rest(
    nests: Sequence[Nest], sizes: Mapping[str, int], axes: Axes, job: int, device: Device
) -> list[Strip]:
    return cut_into_strips(nests, {name: sizes[name] for name in _filled(nests)}, axes, job, device)


def _touched(nest: Nest) -> set[str]:
    return {view.source for view in nest.views if not isinstance(view, Counts)}


def _filled(nests: Sequence[Nest]) -> set[str]:
    return {each.name for nest in nests for each in nest.temporaries}


def _separate(nests: Sequence[Nest], large: set[str]) -> tuple[list[Nest], list[Nest]]:
    """The nests that can run ahead, as they need nothing from a large temporary, and the rest."""
    before: list[Nest] = []
    inside: list[Nest] = []
    for nest in nests:
        (inside if _touched(nest) & (large | _filled(inside)) else before).append(nest)
    return before, inside


def _shared_dims(nests: Sequence[Nest]) -> list[str]:
    """Those along which each nest needs, of the others' results, only the same position."""
    filled = _filled(nests)
    views = [view for nest in nests for view in nest.views if view.source in filled]
    moved = {dim for view in views for dim in (*view.gathered, *(s.dim for s in view.shifts))}
    return [d for d in nests[0].outer if d not in moved and all(d in nest.outer for nest in nests)]


def _windows(dims: Sequence[str], axes: Axes, least: int) -> list[Window]:
    """At least this many if there can be, cutting the slowest axes first."""
    cuts: dict[str, list[list[range]]] = {dim: [] for dim in dims}
    for dim in dims:
        for size in axes[dim]:
            step = max(size // least, 1)
            least = ceil_div(least * step, size) if size else 1
            cuts[dim].append([range(at, min(at + step, size)) for at in range(0, size or 1, step)])
    each = (list(product(*cuts[dim])) for dim in dims)
    return [dict(zip(dims, ranges, strict=True)) for ranges in product(*each)]
