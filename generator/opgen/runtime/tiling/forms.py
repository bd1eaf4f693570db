"""Chooses a kernel's loop form, and the run that its vectors lie along.

The choice depends on sizes and strides alone, so the order of a sum never follows the thread count.
Costs are in vector instructions for each element of the outer loop.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations

from opgen.runtime.tiling.key import OUTER, Form
from opgen.runtime.tiling.nest import Writes
from opgen.runtime.tiling.problem import Placed, Problem
from opgen.runtime.tiling.record import Candidate
from opgen.runtime.tiling.runs import Run, Runs, ceil_div, elements, with_last
from opgen.runtime.tiling.turning import turning_cost, turning_run

_STRIDED_READ, _STRIDED_WRITE = 12, 20
"""An access that goes lane by lane."""
_FOLD_LANES = 8
"""Folding a vector's lanes together, or scanning them."""
_START_RUN = 6
_SHORTEST_CONTRACTION = 3

Option = tuple[float, Form, dict[str, Runs]]


@dataclass(frozen=True)
class Vectors:
    """What the choice needs to know of a target."""

    lanes: int
    blocked: Callable[[Problem, "Vectors"], float | None]
    """What one vector of one row costs in the blocked form's sweeps, if that form can pay."""
    keeps_loads: bool = False
    """Whether a sweep can hand what it has loaded to the later ones."""
    atomic: bool = False
    """Whether the nest's scatter can go in any order."""
    folding: int = _FOLD_LANES
    single: int = 0
    """The longest row that it sweeps with no loop."""
    shuffles: bool = False
    """Whether it can load whole registers and rearrange them, in place of going lane by lane."""
    coalesces: bool = False
    """Whether lanes that are loaded one by one share the cost of memory that is close."""
    fits_rows: bool = False
    """Whether a vector is cut to the length of a short row, and so wastes no lane on it."""


def choose_form(problem: Problem, vectors: Vectors) -> tuple[Form, Problem]:
    """Each loop's best run is put last. Where a tile has several rows, their run comes before."""
    options = list(_along_outer(problem, vectors))
    if problem.inner and (vectors.atomic or not problem.nest.scatters):
        options.append(_along_inner(problem, vectors))
    if problem.nest.is_one_pass and problem.longest >= _SHORTEST_CONTRACTION:
        options += _blocked(problem, vectors)
    _, form, runs = best = min(options, key=lambda option: option[0])
    weighed = tuple(_candidate(option, chosen=option is best) for option in options)
    if vectors.shuffles and form is Form.POINTWISE:
        *others, last = runs[OUTER]
        crossing = [turning_run(problem, placed, last) for placed in problem.views.values()]
        runs = {OUTER: (*sorted(others, key=lambda run: run in crossing), last)}
    elif form is Form.POINTWISE and (at := crossing_run(replace(problem, runs=runs))) is not None:
        runs = {OUTER: with_last(with_last(runs[OUTER], at), len(runs[OUTER]) - 2)}
    return form, replace(problem, runs={**problem.runs, **runs}, weighed=weighed)


def _candidate(option: Option, *, chosen: bool) -> Candidate:
    cost, form, runs = option
    along = tuple((each[-1].dims, each[-1].size) for each in runs.values())
    return Candidate(form, along, cost, chosen)


def crossing_run(problem: Problem) -> int | None:
    """An outer run along which a view that is strided along the last one is adjacent instead."""
    strided = [placed.view.name for placed, stride in problem.moving(OUTER) if abs(stride) > 1]
    others = enumerate(problem.runs[OUTER][:-1])
    return next((at for at, run in others if any(abs(run.strides[v]) == 1 for v in strided)), None)


def _along_outer(problem: Problem, vectors: Vectors) -> Iterator[Option]:
    outer = problem.runs[OUTER]
    form = Form.COLUMNS if problem.inner else Form.POINTWISE
    for at in reversed(range(len(outer))):  # Of equals, the fastest in memory wins.
        each = sum(
            size * _step(problem, vectors, outer[at], loop) for loop, size in _sizes(problem)
        )
        yield _per_element(outer[at], vectors, each), form, {OUTER: with_last(outer, at)}


def _along_inner(problem: Problem, vectors: Vectors) -> Option:
    nest, chosen = problem.nest, {}
    folding = vectors.folding * sum(4 if each.indexed else 1 for each in nest.running)
    # Such a row is straight code, and the processor overlaps it with the next, if it is short.
    single = problem.longest <= vectors.single
    folding //= 2 if single and nest.phases == 1 else 1
    cost = 0.0 if nest.scans else float(folding)
    for loop in problem.inner:
        runs = problem.runs[loop]
        candidates = [len(runs) - 1] if nest.scans else reversed(range(len(runs)))
        costs = {
            at: _per_element(
                runs[at], vectors, _step(problem, vectors, runs[at], loop) + folding * nest.scans
            )
            for at in candidates
        }
        if vectors.fits_rows and len(runs) == 1 and not nest.scans:
            costs[0] = _step(problem, vectors, runs[0], loop) / vectors.lanes
        best = min(costs, key=costs.__getitem__)
        chosen[loop] = with_last(runs, best)
        cost += elements(runs) * costs[best] - _START_RUN * single
    return cost, Form.ROWS, chosen


def _blocked(problem: Problem, vectors: Vectors) -> Iterator[Option]:
    outer = problem.runs[OUTER]
    for along, across in permutations(reversed(range(len(outer))), 2):
        others = (each for at, each in enumerate(outer) if at not in (along, across))
        runs = {OUTER: (*others, outer[across], outer[along])}
        sweeps = vectors.blocked(replace(problem, runs={**problem.runs, **runs}), vectors)
        if sweeps is not None:
            each = _step(problem, vectors, outer[along], None) + sweeps
            yield _per_element(outer[along], vectors, each), Form.BLOCKED, runs


def _sizes(problem: Problem) -> list[tuple[str | None, int]]:
    """How often each sweep's body runs for one row; None is for what is outside them all."""
    return [(None, 1), *((loop, elements(problem.runs[loop])) for loop in problem.inner)]


def _per_element(run: Run, vectors: Vectors, step: float) -> float:
    return (ceil_div(run.size, vectors.lanes) * step + _START_RUN) / max(run.size, 1)


def _step(problem: Problem, vectors: Vectors, run: Run, loop: str | None) -> float:
    """What one vector along the run costs in a loop's sweeps, or outside them for None."""
    views = (problem.views[name] for name in run.strides)
    rereads = problem.nest.phases if loop and not vectors.keeps_loads else 1

    def accesses(placed: Placed) -> float:
        if vectors.shuffles and (across := turning_run(problem, placed, run)):
            # Of two ways to turn, the one whose stores are adjacent can stream them.
            return turning_cost(across) + rereads + isinstance(placed.view, Writes)
        return access_cost(placed, run, vectors) * (
            1 if isinstance(placed.view, Writes) else rereads
        )

    used = (placed for placed in views if placed.view.loop == loop and placed.in_memory)
    return sum(map(accesses, used)) + problem.cost(loop)


def access_cost(placed: Placed, run: Run, vectors: Vectors) -> float:
    if not placed.goes_by_lane(run):
        return 1 + placed.bounds
    if vectors.shuffles and placed.is_spaced_along(run):
        return 1 + abs(run.strides[placed.view.name]) + placed.bounds
    by_lane = _STRIDED_WRITE if isinstance(placed.view, Writes) else _STRIDED_READ
    if vectors.coalesces and not placed.gathers_along(run):
        return by_lane * min(abs(run.strides[placed.view.name]) / vectors.lanes, 1) + placed.bounds
    return by_lane
