"""A loop nest with one call's sizes and strides, and what a target decides about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from opgen.core.dtypes import DType, Kind, promote
from opgen.runtime.tiling.key import OUTER, SPACINGS, Panel, Stream, Walk
from opgen.runtime.tiling.nest import Nest, View
from opgen.runtime.tiling.record import Candidate
from opgen.runtime.tiling.runs import Run, Runs, elements


@dataclass(frozen=True)
class Limit:
    """A shifted position is inside its dimension at the multiples of `divisor` below `end`."""

    end: int
    divisor: int
    stride: int
    """Of the tensor, along that dimension."""


@dataclass(frozen=True)
class Placed:
    """A view with its dtype and its start."""

    view: View
    dtype: DType
    cell: int | None
    offset: int
    """Bytes from the cell's address or, for a view of positions, the first position."""
    aligned: bool = False
    number: bool = False
    gathered: tuple[Runs, ...] = ()
    bounds: int = 0
    """How many of its shifted positions can leave their dimensions. Each is a view of its own."""
    limit: Limit | None = None
    """For such a view."""
    divided: tuple[tuple[str, int], ...] = ()
    """Those with divisors, each with its stride. The view's own strides leave them out."""

    @property
    def in_memory(self) -> bool:
        return self.cell is not None and not self.number

    @property
    def can_pack(self) -> bool:
        """Whether its values follow from the loops' positions alone."""
        return self.in_memory and not (self.gathered or self.view.padded)

    def gathers_along(self, run: Run) -> bool:
        return not run.dims.isdisjoint(self.view.varies)

    def goes_by_lane(self, run: Run) -> bool:
        """Whether a vector along the run finds its elements neither adjacent nor all the same."""
        if any(run.strides[name] for name, _ in self.divided):
            return not self.is_dilated_along(run)
        return run.strides[self.view.name] not in (0, 1) or self.gathers_along(run)

    def is_dilated_along(self, run: Run) -> bool:
        """Whether adjacent elements go to every so many lanes, and nothing else moves."""
        if not self.divided:
            return False
        names = (self.view.name, *bound_names(self.view.name, self.bounds))
        moving = [(name, run.strides[name]) for name in names if run.strides[name]]
        alone = len(moving) == 1 and self.in_memory and not self.gathers_along(run)
        return alone and moving[0][1] == 1 and moving[0] in self.divided

    def is_spaced_along(self, run: Run) -> bool:
        """Whether the CPU finds a vector along the run in a few whole registers."""
        plain = self.in_memory and not self.gathers_along(run)
        linear = not any(run.strides[name] for name, _ in self.divided)
        return plain and linear and run.strides[self.view.name] in SPACINGS

    def stays_along(self, run: Run) -> bool:
        names = (self.view.name, *bound_names(self.view.name, self.bounds))
        return not self.gathers_along(run) and not any(run.strides[name] for name in names)


@dataclass(frozen=True)
class Problem:
    nest: Nest
    work: DType
    views: Mapping[str, Placed]
    runs: Mapping[str, Runs]
    """Of each loop, the outer one first."""
    kept: tuple[DType, ...]
    running: tuple[DType, ...]
    declined: tuple[Nest, ...] = ()
    """The optional nests that do not run, whose work this one does itself."""
    resumes: bool | None = None
    """If its sums are carried from strip to strip, whether an earlier strip has begun them."""
    weighed: tuple[Candidate, ...] = ()
    """Once its form is chosen."""

    @property
    def inner(self) -> list[str]:
        return [loop.name for loop in self.nest.loops]

    @property
    def longest(self) -> int:
        """Elements in the longest inner loop; 1 if there is none."""
        return max((elements(self.runs[loop]) for loop in self.inner), default=1)

    @property
    def value_bytes(self) -> int:
        """The size of the widest value that a lane is likely to hold."""
        return self.bytes_of(self.views.values())

    @property
    def is_long_sum(self) -> bool:
        """Whether splitting the inner loops is the only way to share the work."""
        return self.longest > 64 * elements(self.runs[OUTER])

    def register_lanes(self, loop: str, register_bytes: int) -> int:
        size = self.bytes_of(placed for placed, _ in self.moving(loop))
        return max(register_bytes // max(size, 2), 2)

    def bytes_of(self, views: Iterable[Placed]) -> int:
        """The same, if only these views differ from lane to lane."""
        return _widest(self.work, self.running, *[p.dtype for p in views if p.in_memory])

    def cost(self, loop: str | None, constant_along: Run | None = None) -> int:
        """Of the arithmetic in a loop's sweeps, or outside them for None; or of a part of it."""
        own = next((each for each in self.nest.loops if each.name == loop), None)
        dims = {*self.nest.outer, *(own.dims if own else ())}
        repeated = [each for each in self.declined if set(each.serves or ()) == dims]
        if constant_along is not None:
            return sum(each.cost for each in repeated if constant_along.dims.isdisjoint(each.outer))
        return (own or self.nest).cost + sum(each.cost for each in repeated)

    def moving(self, loop: str) -> list[tuple[Placed, int]]:
        """The views in memory whose lanes differ along the loop's last run, with that stride."""
        found = ((self.views[name], s) for name, s in self.runs[loop][-1].strides.items())
        return [(placed, stride) for placed, stride in found if stride and placed.in_memory]

    def reused(self, along: int, across: int) -> list[Placed]:
        """The views in sweeps that move along one outer run, and are repeated along another."""
        first, second = self.runs[OUTER][along], self.runs[OUTER][across]
        swept = (placed for placed in self.views.values() if placed.view.loop and placed.in_memory)
        moving = (p for p in swept if first.strides[p.view.name] or p.gathers_along(first))
        return [placed for placed in moving if placed.stays_along(second)]


@cache
def _widest(work: DType, running: tuple[DType, ...], *stored: DType) -> int:
    held = [promote(work, each) if each.kind >= Kind.REAL else each for each in stored]
    held += [promote(work, each) for each in running]
    return max((each.itemsize for each in held), default=work.itemsize)


def carried_name(running: str) -> str:
    return f"{running}.carried"


def bound_names(view: str, bounds: int) -> list[str]:
    return [f"{view}.bound.{at}" for at in range(bounds)]


@dataclass(frozen=True)
class Plan:
    walks: Mapping[str, Walk]
    tile: int
    depth: int = 1
    """How many rows a tile has."""
    parts: int = 1
    phased: bool = False
    """Whether each phase is a launch of its own."""
    threads: int = 1
    lead: Mapping[str, str] = field(default_factory=dict)
    """For each shifted loop, the view whose addresses its shift aligns."""
    panels: Mapping[str, Panel] = field(default_factory=dict)
    streams: Mapping[str, Stream] = field(default_factory=dict)
    order: tuple[int, ...] = ()
    """If given, the outer runs as the units go along them, fastest first."""
    lasting: int = 0
    """Along how many of those a panel stays the same."""
