"""Vector lengths, tiles, parts and blocks for the CPU."""

from dataclasses import replace
from functools import partial

from opgen.runtime.tiling import blocked, distance
from opgen.runtime.tiling.device import Cpu
from opgen.runtime.tiling.forms import Vectors, crossing_run
from opgen.runtime.tiling.key import OUTER, Form, Panel, Walk, flush_steps
from opgen.runtime.tiling.nest import Writes
from opgen.runtime.tiling.problem import Placed, Plan, Problem
from opgen.runtime.tiling.runs import ceil_div, elements, power_of_two, round_up
from opgen.runtime.tiling.turning import COPY_BYTES, SQUARE, turned_views

TILE = 4096
"""Elements of work in a tile: enough to hide the divisions that find it."""
CROSSING_TILE = 64
"""The same where strides disagree: the cache lines that a tile touches must stay in the cache."""
SHORT_ROW = 256
"""Such rows go many to a tile, down which what depends only on the column is computed once."""
BLOCK_COST = 100_000
"""The least work, in elements times their cost, that repays handing a block to another core."""
PART = 32_768
"""The fewest elements in one part of a split reduction."""
MOST_UNITS = 64
"""Reductions are split until there are this many units, whatever the number of cores."""
KEPT_BYTES = 256 << 10
"""Room on the stack for kept values."""
PREFETCH_STEPS = 16
BAND = 256
"""Columns that far apart are reduced so many rows at a time, while those pages are at hand."""
WIDE_BAND = 32
"""The same for rows so long that each is best read ahead along itself."""
PATCH_BYTES = 1024
"""How far a pointwise tile reads along a transposed view: enough to be read ahead."""


def vectors(problem: Problem, cpu: Cpu) -> Vectors:
    lanes = max(cpu.vector_bytes // max(problem.value_bytes, 2), 2)
    blocked_cost = partial(blocked.cost, cpu=cpu)
    return Vectors(lanes, blocked_cost, single=min(2 * lanes, 64), shuffles=True)


def plan(form: Form, problem: Problem, cpu: Cpu) -> Plan:
    walks = {loop: Walk(len(runs)) for loop, runs in problem.runs.items()}
    if form is Form.BLOCKED:
        return blocked.plan(problem, cpu)
    turned = turned_views(form, problem)
    panels = {placed.view.name: Panel.TURNED for placed in turned}
    for loop in problem.inner if form is Form.ROWS else [OUTER]:
        lanes = _lanes(problem, loop, cpu, frozenset(panels))
        narrow, (*slower, run) = problem.register_lanes(loop, cpu.vector_bytes), problem.runs[loop]
        if form is Form.ROWS and problem.nest.scans:
            lanes = min(lanes, narrow)
        single = form is Form.ROWS and not slower and 0 < run.size <= min(2 * narrow, 64)
        lanes = max(power_of_two(run.size), narrow) if single else lanes
        brief = distance.is_brief(problem, loop)
        walks[loop] = replace(walks[loop], lanes=lanes, width=lanes, single=single, brief=brief)
    if form is Form.POINTWISE:
        cut = _pointwise(problem, cpu, walks[OUTER], turned)
    else:
        cut = _with_sweeps(form, problem, walks, turned)
    return replace(cut, panels=panels, streams=distance.streams(form, problem, cut))


def _pointwise(problem: Problem, cpu: Cpu, walk: Walk, turned: list[Placed]) -> Plan:
    patch = {OUTER: replace(walk, patched=True)}
    *slower, run = problem.runs[OUTER]
    if turned:
        deepest = PATCH_BYTES // max(placed.dtype.itemsize for placed in turned)
        # Each core takes whole rows, so that two never write to one cache line.
        rows = slower[-1].size
        shared = len(slower) == 1 and rows >= 4 * SQUARE * cpu.cores
        bands = round_up(ceil_div(rows, deepest), cpu.cores if shared else 1)
        return Plan(patch, walk.lanes, depth=round_up(ceil_div(rows, bands), SQUARE))
    if crossing_run(problem) is not None:
        spaced = all(p.is_spaced_along(run) for p, stride in problem.moving(OUTER) if stride != 1)
        return Plan({OUTER: walk}, round_up(TILE // 4 if spaced else CROSSING_TILE, walk.lanes))
    if slower and run.size <= SHORT_ROW:
        narrow = problem.register_lanes(OUTER, cpu.vector_bytes)
        lanes = max(power_of_two(run.size), narrow)
        by_lane = any(p.in_memory and p.goes_by_lane(run) for p in problem.views.values())
        if lanes <= min(2 * narrow, 64) and not by_lane:
            return Plan(
                {OUTER: replace(walk, lanes=lanes, width=lanes, copies=2)}, lanes, TILE // lanes
            )
        gathers = any(placed.gathered for placed in problem.views.values())
        if not (gathers or distance.is_streamed(problem, problem.value_bytes)):
            return Plan(patch, walk.lanes, depth=ceil_div(TILE, run.size))
    return Plan({OUTER: walk}, round_up(TILE, walk.lanes))


def _with_sweeps(
    form: Form, problem: Problem, walks: dict[str, Walk], turned: list[Placed]
) -> Plan:
    outer_lanes = walks[OUTER].lanes
    tile, parts = ceil_div(TILE, max(problem.longest, 1)), _parts(problem, outer_lanes)
    jumping = [n for n in problem.inner if form is Form.COLUMNS and distance.jumps(problem, n)]
    if turned:
        tile, parts = _turned_rows(problem, turned), 1
    elif jumping and problem.nest.is_one_pass:
        wide = distance.is_wide(problem)
        parts = max(problem.longest // (WIDE_BAND if wide else BAND), 1)
        walks[OUTER] = replace(walks[OUTER], brief=walks[OUTER].brief or wide)
        jumping = [] if wide else jumping

    for loop in problem.inner:
        runs, walk = problem.runs[loop], walks[loop]
        steps = elements(runs[:-1]) * ceil_div(runs[-1].size, walk.lanes)
        step_bytes = walk.lanes * outer_lanes * sum(dtype.itemsize for dtype in problem.kept)
        room = KEPT_BYTES // step_bytes if step_bytes and parts == 1 else 0
        overlaps = distance.waits_for_rows(problem, loop, outer_lanes) and not turned
        walks[loop] = replace(
            walk,
            single=walk.single and parts == 1,
            long=bool(problem.running) and steps > flush_steps(form) * parts,
            room=room if steps <= room else 0,
            ahead=PREFETCH_STEPS if loop in jumping and not (overlaps and parts == 1) else 0,
            overlaps=overlaps,
        )
    return Plan(walks, round_up(tile, outer_lanes), parts=parts, phased=parts > 1)


def blocks(problem: Problem, units: int, cpu: Cpu, share: float = 1) -> int:
    def step(loop: str | None) -> int:
        return problem.cost(loop) + 2 * sum(p.view.loop == loop for p in problem.views.values())

    row = step(None) + sum(elements(problem.runs[loop]) * step(loop) for loop in problem.inner)
    work = elements(problem.runs[OUTER]) * row * problem.value_bytes // 4
    if problem.nest.scatters and len(problem.runs[OUTER]) == 1:
        # Blocks that write to the same short rows would fight over their cache lines.
        written = (s for placed, s in problem.moving(OUTER) if isinstance(placed.view, Writes))
        if next(written, 0) == 1:
            units = min(units, problem.runs[OUTER][0].size * problem.value_bytes // distance.FAR)
    return max(1, min(cpu.cores, units, int(work * share) // BLOCK_COST))


def _lanes(problem: Problem, loop: str, cpu: Cpu, packed: frozenset[str] = frozenset()) -> int:
    """One register, or several as a form of unrolling if the run is long enough to fill them."""
    narrow, run = problem.register_lanes(loop, cpu.vector_bytes), problem.runs[loop][-1]
    views = (problem.views[name] for name in run.strides if name not in packed)
    by_lane = [placed for placed in views if placed.in_memory and placed.goes_by_lane(run)]
    if problem.nest.scatters and (by_lane or run.size == 1):
        return 1  # Each step waits for the last, and scalars are the shorter way through memory.
    if by_lane:
        return max(cpu.vector_bytes // max(4, *(placed.dtype.itemsize for placed in by_lane)), 2)
    wide = min(narrow * (4 if cpu.vector_bytes == 64 else 2), 64)
    if problem.nest.scatters:  # Each vector is one more pass over the positions.
        return max(min(wide, power_of_two(run.size)), narrow)
    while round_up(run.size, wide) > 1.3 * round_up(run.size, narrow):
        wide //= 2
    return wide


def _turned_rows(problem: Problem, turned: list[Placed]) -> int:
    """The rows in a tile: whole squares of them, and more where memory is far."""
    row_bytes = problem.longest * max(placed.dtype.itemsize for placed in turned)
    wanted = max(TILE // problem.longest, 4 * SQUARE * distance.is_far(problem, row_bytes))
    return max(min(wanted, COPY_BYTES // row_bytes) // SQUARE, 1) * SQUARE


def _parts(problem: Problem, outer_lanes: int) -> int:
    if problem.nest.scans or problem.nest.scatters or not problem.inner:
        return 1
    outer = problem.runs[OUTER]
    steps = elements(outer[:-1]) * ceil_div(outer[-1].size, outer_lanes)
    most = problem.longest * min(outer_lanes, outer[-1].size) // PART
    return max(1, min(most, MOST_UNITS // steps)) if most > 2 else 1
