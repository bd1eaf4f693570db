"""Bounds the workspace by running kernels a strip at a time.

A temporary can be far larger than the job, as the scores of attention are. If the kernels from its
producer to its last consumer share outer dimensions, they run on one window of those after another,
and the temporary holds only that window. Nothing is computed twice, and a strip stays in the cache.

A gradient often sums such a temporary along each of its dimensions. As a last resort, a kernel then
carries its sums from one strip to the next.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile, product
from math import prod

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
    room = max(CACHED_BYTES[type(device)], roomy)

    def held(strips: Strips) -> float:
        def share(window: Window) -> float:
            pairs = (each for d in window for each in zip(window[d], axes[d], strict=True))
            return prod(len(part) / size for part, size in pairs if size)

        return sum(size * share(strips.held.get(name, {})) for name, size in sizes.items())

    plain = _cut(nests, sizes, axes, room, carry=False)
    if held(plain) <= 2 * max(LARGEST_BYTES, job):
        return plain
    carried = _cut(nests, sizes, axes, room, carry=True)
    return carried if 2 * held(carried) < held(plain) else plain


def carrying(nest: Nest, window: Window, axes: Axes) -> tuple[bool, bool] | None:
    """For a window with a part of the nest's sums, whether it has their start, and their end."""
    summed = [
        (part, axes[dim][at])
        for dim, ranges in window.items()
        for at, part in enumerate(ranges)
        if _sums_along(nest, (dim, at))
    ]
    opens, closes = all(not p.start for p, _ in summed), all(p.stop == n for p, n in summed)
    return None if opens and closes else (opens, closes)


def _cut(
    nests: Sequence[Nest], sizes: Mapping[str, int], axes: Axes, room: int, *, carry: bool
) -> Strips:
    """Only the temporaries in `sizes` may be cut."""
    cut = partial(_cut, room=room, carry=carry)
    filled = _filled(nests)
    sizes = {name: size for name, size in sizes.items() if name in filled}
    large = [name for name, size in sizes.items() if room < min(16 * size, sum(sizes.values()))]
    chosen: set[str] = set()
    stretch = None
    for name in sorted(large, key=sizes.__getitem__, reverse=True):
        if (longer := _stretch(nests, chosen | {name}, axes, carry=carry)).axes:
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
    inner = cut(stretch.inside, left, {**axes, **dict.fromkeys(windows[0], ())})
    middle = Strips(
        [(nest, {**window, **part}) for window in windows for nest, part in inner.steps],
        {name: {**windows[0], **inner.held.get(name, {})} for name in local},
    )
    later = set[str]().union(*map(touched, (*stretch.inside, *stretch.after)))
    ahead = {name: size for name, size in sizes.items() if name not in later}
    return cut(stretch.before, ahead, axes) + middle + cut(stretch.after, sizes, axes)


def _stretch(nests: Sequence[Nest], temporaries: set[str], axes: Axes, *, carry: bool) -> _Stretch:
    stop = 1 + max(at for at, nest in enumerate(nests) if temporaries & touched(nest))
    before: list[Nest] = []
    inside: list[Nest] = []
    for nest in nests[:stop]:
        (inside if touched(nest) & (temporaries | _filled(inside)) else before).append(nest)
    steady = [(d, at) for d in _steady_dims(inside) for at, size in enumerate(axes[d]) if size > 1]
    summing = {axis: [nest for nest in inside if _sums_along(nest, axis)] for axis in steady}
    along = [axis for axis in steady if not summing[axis]]
    for axis in steady if carry else ():
        if summing[axis] and all(_can_carry(nest, axis, inside) for nest in summing[axis]):
            along.append(axis)
    return _Stretch(before, inside, list(nests[stop:]), along)


def _sums_along(nest: Nest, axis: tuple[str, int]) -> bool:
    return axis[0] not in nest.outer or axis in nest.repeats


def _can_carry(nest: Nest, axis: tuple[str, int], inside: Sequence[Nest]) -> bool:
    """Nothing may use its results before the last strip, in its own kernel or in another."""
    in_every_sum = all(axis[0] in loop.dims or axis in nest.repeats for loop in nest.loops)
    trusts = nest.reports or any(view.gathered and not view.loop for view in nest.views)
    read = any(_filled([nest]) & touched(other) for other in inside if other is not nest)
    plain = nest.is_one_pass and not (nest.scatters or any(each.indexed for each in nest.running))
    return plain and in_every_sum and not (trusts or read)


def touched(nest: Nest) -> set[str]:
    """The tensors that it reads or writes."""
    return {view.source for view in nest.views if not isinstance(view, Counts)}


def _filled(nests: Sequence[Nest]) -> set[str]:
    return {each.name for nest in nests for each in nest.temporaries}


def _steady_dims(nests: Sequence[Nest]) -> list[str]:
    """Those along which each nest needs, of the others' results, only the same position."""
    filled = _filled(nests)
    views = [view for nest in nests for view in nest.views if view.source in filled]
    moved = {dim for view in views for dim in (*view.gathered, *(s.dim for s in view.shifts))}
    # A scatter moves whole rows along these, and narrow strips would waste its vectors.
    for nest in (each for each in nests if each.scatters):
        dims = nest.temporaries[0].dims
        moved.update(dropwhile(nest.outer.__contains__, dims))
    return [d for d in nests[0].outer if d not in moved]


def _windows(along: Sequence[tuple[str, int]], axes: Axes, least: int) -> list[Window]:
    """This many or more if there can be, slowest axes first. The first is the largest."""
    cuts = {dim: [[range(size)] for size in axes[dim]] for dim, _ in along}
    for dim, at in along:
        size = axes[dim][at]
        step = ceil_div(size, ceil_div(size, max(size // least, 1)))
        least = ceil_div(least, size) if step == 1 else 1
        cuts[dim][at] = [range(start, min(start + step, size)) for start in range(0, size, step)]
    each = (list(product(*ranges)) for ranges in cuts.values())
    return [dict(zip(cuts, ranges, strict=True)) for ranges in product(*each)]
