"""Bounds the workspace by running kernels a strip at a time.

A temporary can be far larger than the job, as the scores of attention are. If the kernels from its
producer to its last consumer share outer dimensions, they run on one window of those after another,
and the temporary holds only that window. Nothing is computed twice, and a strip stays in the cache.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, product

from opgen.runtime.tiling.addressing import Axes, Window
from opgen.runtime.tiling.device import Cpu, Cuda, Device
from opgen.runtime.tiling.nest import Counts, Nest
from opgen.runtime.tiling.runs import ceil_div

CACHED_BYTES = {Cpu: 4 << 20, Cuda: 32 << 20}
"""What a strip's temporaries should take. More than this is worth cutting."""
USUAL_STRIPS = 128
LARGEST_BYTES = 32 << 20
"""To spare launches, strips grow beyond their usual number: up to this, or the size of the job."""


@dataclass(frozen=True)
class Strips:
    steps: list[tuple[Nest, Window]]
    """In the order in which they run."""
    held: dict[str, Window] = field(default_factory=dict)
    """The temporaries that hold one window at a time, each with the largest."""

    def __add__(self, later: "Strips") -> "Strips":
        return Strips(self.steps + later.steps, self.held | later.held)


@dataclass(frozen=True)
class _Stretch:
    """The nests around some temporaries, and those that can run before and after them."""

    before: list[Nest]
    inside: list[Nest]
    after: list[Nest]
    axes: list[tuple[str, int]]
    """Those that it can be cut along, each as a dimension and a place in that."""


def cut_into_strips(
    nests: Sequence[Nest], sizes: Mapping[str, int], axes: Axes, job: int, device: Device
) -> Strips:
    """`sizes` are those of the temporaries, and `job` is that of the operands, in bytes."""
    roomy = min(sum(sizes.values()) // USUAL_STRIPS, max(LARGEST_BYTES, job))
    return _cut(nests, sizes, axes, max(CACHED_BYTES[type(device)], roomy))


def _cut(nests: Sequence[Nest], sizes: Mapping[str, int], axes: Axes, room: int) -> Strips:
    """Only the temporaries in `sizes` may be cut."""
    filled = _filled(nests)
    sizes = {name: size for name, size in sizes.items() if name in filled}
    large = [name for name, size in sizes.items() if room < min(16 * size, sum(sizes.values()))]
    chosen: set[str] = set()
    stretch = None
    for name in sorted(large, key=sizes.__getitem__, reverse=True):
        if (longer := _stretch(nests, chosen | {name}, axes)).axes:
            stretch = longer
            chosen.add(name)
    if stretch is None:
        return Strips([(nest, {}) for nest in nests])

    kept = _filled(stretch.inside).difference(*map(touched, (*stretch.before, *stretch.after)))
    local = {name: size for name, size in sizes.items() if name in kept}
    windows = _windows(stretch.axes, axes, ceil_div(sum(local.values()), room))
    # If these dimensions are cut as far as they go, the largest temporaries may have others.
    finest = all(len(windows[0][dim][at]) == 1 for dim, at in stretch.axes)
    left = {name: size // len(windows) for name, size in local.items() if finest}
    inner = _cut(stretch.inside, left, {**axes, **dict.fromkeys(windows[0], ())}, room)
    middle = Strips(
        [(nest, {**window, **part}) for window in windows for nest, part in inner.steps],
        {name: {**windows[0], **inner.held.get(name, {})} for name in local},
    )
    later = set[str]().union(*map(touched, (*stretch.inside, *stretch.after)))
    ahead = {name: size for name, size in sizes.items() if name not in later}
    return _cut(stretch.before, ahead, axes, room) + middle + _cut(stretch.after, sizes, axes, room)


def _stretch(nests: Sequence[Nest], temporaries: set[str], axes: Axes) -> _Stretch:
    stop = 1 + max(at for at, nest in enumerate(nests) if temporaries & touched(nest))
    before: list[Nest] = []
    inside: list[Nest] = []
    for nest in nests[:stop]:
        (inside if touched(nest) & (temporaries | _filled(inside)) else before).append(nest)
    summed = {axis for nest in inside for axis in nest.repeats}
    shared = [(d, at) for d in _shared_dims(inside) for at, size in enumerate(axes[d]) if size > 1]
    return _Stretch(before, inside, list(nests[stop:]), [a for a in shared if a not in summed])


def touched(nest: Nest) -> set[str]:
    """The tensors that it reads or writes."""
    return {view.source for view in nest.views if not isinstance(view, Counts)}


def _filled(nests: Sequence[Nest]) -> set[str]:
    return {each.name for nest in nests for each in nest.temporaries}


def _shared_dims(nests: Sequence[Nest]) -> list[str]:
    """Those along which each nest needs, of the others' results, only the same position."""
    filled = _filled(nests)
    views = [view for nest in nests for view in nest.views if view.source in filled]
    moved = {dim for view in views for dim in (*view.gathered, *(s.dim for s in view.shifts))}
    # A scatter moves whole rows along these, and narrow strips would waste its vectors.
    for nest in (each for each in nests if each.scatters):
        dims = nest.temporaries[0].dims
        moved.update(dropwhile(nest.outer.__contains__, dims))
    return [d for d in nests[0].outer if d not in moved and all(d in nest.outer for nest in nests)]


def _windows(along: Sequence[tuple[str, int]], axes: Axes, least: int) -> list[Window]:
    """About this many if there can be, cutting the slowest axes first. The first is the largest."""
    cuts = {dim: [[range(size)] for size in axes[dim]] for dim, _ in along}
    for dim, at in along:
        size = axes[dim][at]
        step = ceil_div(size, least)
        least = ceil_div(least, size) if step == 1 else 1
        cuts[dim][at] = [range(start, min(start + step, size)) for start in range(0, size, step)]
    each = (list(product(*ranges)) for ranges in cuts.values())
    return [dict(zip(cuts, ranges, strict=True)) for ranges in product(*each)]
