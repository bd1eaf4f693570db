"""Vector lengths, tiles, parts and blocks for the CPU."""

from dataclasses import replace

from opgen.runtime.tiling.device import Cpu
from opgen.runtime.tiling.key import FLUSH_STEPS, OUTER, Form, Walk
from opgen.runtime.tiling.problem import Plan, Problem, crossing_run
from opgen.runtime.tiling.runs import ceil_div, elements, round_up

TILE = 4096
"""Elements of work in a tile: enough to hide the divisions that find it."""
CROSSING_TILE = 64
"""The same where strides disagree: the cache lines that a tile touches must stay in the cache."""
BLOCK_COST = 100_000
"""The least work, in elements times their cost, that repays handing a block to another core."""
PART = 32_768
"""The fewest elements in one part of a split reduction."""
MOST_UNITS = 64
"""Reductions are split until there are this many units, whatever the number of cores."""
KEPT_BYTES = 256 * 1024
"""Room on the stack for kept values."""


def register_lanes(problem: Problem, cpu: Cpu) -> int:
    return max(cpu.vector_bytes // max(problem.value_bytes, 2), 2)


def plan(form: Form, problem: Problem, cpu: Cpu) -> Plan:
    vectored = problem.inner if form is Form.ROWS else [OUTER]
    walks = {loop: Walk(len(runs)) for loop, runs in problem.runs.items()}
    for loop in vectored:
        lanes = _lanes(problem, loop, cpu)
        walks[loop] = replace(walks[loop], lanes=lanes, width=lanes)

    outer_lanes = walks[OUTER].lanes
    crossing = form is Form.POINTWISE and crossing_run(problem) is not None
    tile = round_up(
        CROSSING_TILE if crossing else TILE // max(problem.longest, 1) or 1, outer_lanes
    )
    parts = _parts(problem, outer_lanes)

    for loop in problem.inner:
        runs, walk = problem.runs[loop], walks[loop]
        steps = elements(runs[:-1]) * ceil_div(runs[-1].size, walk.lanes)
        step_bytes = walk.lanes * outer_lanes * sum(dtype.itemsize for dtype in problem.kept)
        room = KEPT_BYTES // step_bytes if step_bytes and parts == 1 else 0
        long = bool(problem.nest.running) and steps > FLUSH_STEPS * parts
        walks[loop] = replace(walk, long=long, room=room if steps <= room else 0)
    return Plan(walks, tile, parts)


def blocks(problem: Problem, units: int, cpu: Cpu) -> int:
    cost = problem.nest.cost + 2 * len(problem.views)
    work = elements(problem.runs[OUTER]) * max(problem.longest, 1) * cost
    return max(1, min(cpu.cores, units, work // BLOCK_COST))


def _lanes(problem: Problem, loop: str, cpu: Cpu) -> int:
    """One register, or several as a form of unrolling if the run is long enough to fill them."""
    narrow = register_lanes(problem, cpu)
    size = problem.runs[loop][-1].size
    gathers = any(placed.gathered for placed in problem.views.values())
    if gathers or any(stride != 1 for _, stride in problem.moving(loop)):
        return min(narrow, 16)
    wide = min(narrow * (4 if cpu.vector_bytes == 64 else 2), 64)
    return wide if round_up(size, wide) <= 1.3 * round_up(size, narrow) else narrow


def _parts(problem: Problem, outer_lanes: int) -> int:
    if problem.nest.ordered or not problem.inner:
        return 1
    outer = problem.runs[OUTER]
    steps = elements(outer[:-1]) * ceil_div(outer[-1].size, outer_lanes)
    most = problem.longest * min(outer_lanes, outer[-1].size) // PART
    return max(1, min(most, MOST_UNITS // steps)) if most > 2 else 1
