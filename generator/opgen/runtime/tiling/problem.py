"""A loop nest with one call's sizes and strides, and the choice of where its vectors lie."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from opgen.core.dtypes import DType, Kind, promote
from opgen.runtime.tiling.key import OUTER, Form, Walk
from opgen.runtime.tiling.nest import Counts, Nest, View, Writes
from opgen.runtime.tiling.runs import Run, Runs, elements, round_up, with_last

_STRIDED_READ, _STRIDED_WRITE = 12, 20
"""What an access costs lane by lane, in vector instructions."""
_FOLD_LANES = 8
"""What folding a vector's lanes together costs."""
_START_RUN = 6
"""What finding the start of a run costs."""


@dataclass(frozen=True)
class Placed:
    """A view that has elements to address."""

    view: View
    dtype: DType
    cell: int | None
    offset: int
    """Bytes from the cell's address."""
    aligned: bool
    gathered: tuple[Runs, ...]

    @property
    def in_memory(self) -> bool:
        return not isinstance(self.view, Counts)


@dataclass(frozen=True)
class Problem:
    nest: Nest
    work: DType
    views: Mapping[str, Placed]
    runs: Mapping[str, Runs]
    """Of each loop, the outer one first."""
    kept: tuple[DType, ...]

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
        dtypes = [placed.dtype for placed in self.views.values()] or [self.work]
        return max((promote(self.work, d) if d.kind >= Kind.REAL else d).itemsize for d in dtypes)

    def moving(self, loop: str) -> list[tuple[Placed, int]]:
        """The views in memory whose lanes differ along the loop's last run, with that stride."""
        found = ((self.views[name], s) for name, s in self.runs[loop][-1].strides.items())
        return [(placed, stride) for placed, stride in found if stride and placed.in_memory]


@dataclass(frozen=True)
class Plan:
    """What a target decides about a problem."""

    walks: Mapping[str, Walk]
    tile: int
    parts: int = 1
    threads: int = 1
    lead: Mapping[str, str] | None = None
    """For each shifted loop, the view whose addresses its shift aligns."""


def choose_form(problem: Problem, lanes: int) -> tuple[Form, Problem]:
    """The cheapest form for vectors of this many lanes, with each loop's best run put last.

    It depends on sizes and strides alone, so the order of a sum never follows the thread count.
    """
    outer = problem.runs[OUTER]
    sizes = {None: 1} | {loop: elements(problem.runs[loop]) for loop in problem.inner}

    def columns_cost(run: Run) -> float:
        each = sum(size * _step_cost(problem, run, loop) for loop, size in sizes.items())
        return _per_element(run, lanes, each)

    chosen = _cheapest([columns_cost(run) for run in outer])
    columns = replace(problem, runs={**problem.runs, OUTER: with_last(outer, chosen)})
    if not problem.inner:
        return Form.POINTWISE, columns
    if problem.nest.ordered:
        return Form.COLUMNS, columns

    runs = dict(problem.runs)
    rows_cost = float(_FOLD_LANES * len(problem.nest.running))
    for loop in problem.inner:
        costs = [_per_element(run, lanes, _step_cost(problem, run, loop)) for run in runs[loop]]
        runs[loop] = with_last(runs[loop], _cheapest(costs))
        rows_cost += sizes[loop] * min(costs)
    if rows_cost < columns_cost(outer[chosen]):
        return Form.ROWS, replace(problem, runs=runs)
    return Form.COLUMNS, columns


def crossing_run(problem: Problem) -> int | None:
    """An outer run along which a view that is strided along the last one is adjacent instead."""
    strided = [placed.view.name for placed, stride in problem.moving(OUTER) if abs(stride) > 1]
    others = enumerate(problem.runs[OUTER][:-1])
    return next((at for at, run in others if any(abs(run.strides[v]) == 1 for v in strided)), None)


def _cheapest(costs: list[float]) -> int:
    """Of equals, the last, which is the fastest in memory."""
    return min(reversed(range(len(costs))), key=costs.__getitem__)


def _per_element(run: Run, lanes: int, step_cost: float) -> float:
    return (round_up(run.size, lanes) // lanes * step_cost + _START_RUN) / max(run.size, 1)


def _step_cost(problem: Problem, run: Run, loop: str | None) -> float:
    """What one vector along the run costs in a loop's sweeps, or outside them for None."""
    cost = problem.nest.cost if loop or not problem.inner else 0
    for name, stride in run.strides.items():
        placed = problem.views[name]
        if placed.view.loop == loop and placed.in_memory:
            scattered = _STRIDED_WRITE if isinstance(placed.view, Writes) else _STRIDED_READ
            cost += 1 if stride in (0, 1) else scattered
    return cost
