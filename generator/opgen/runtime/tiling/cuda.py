"""Vector lengths, teams, parts and blocks for CUDA.

A *team* of threads does one unit of work: some of them side by side along the outer loop, and some
sharing the inner loops. A block holds as many teams as fit.
"""

from dataclasses import replace

from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.tiling.key import FLUSH_STEPS, OUTER, Form, Walk
from opgen.runtime.tiling.nest import Writes
from opgen.runtime.tiling.problem import Plan, Problem
from opgen.runtime.tiling.runs import ceil_div, elements, power_of_two, round_up

WARP = 32
BLOCK = 256
LARGEST_TEAM = 512
"""Leaves each thread 128 registers."""
BUSY_THREADS = 1 << 18
"""About what a large GPU runs at once."""
MOST_PARTS = 1024
FORM_LANES = 8
"""What to weigh the forms with: elements in one 32-byte sector."""
ACCUMULATORS = 4
"""A thread folds the lanes of a row into this many chains as it goes."""


def plan(form: Form, problem: Problem) -> Plan:
    lead: dict[str, str] = {}
    walks = _row_walks(problem, lead) if form is Form.ROWS else _column_walks(problem, lead)
    outer = problem.runs[OUTER]
    team = walks[OUTER].threads * max((walks[loop].threads for loop in problem.inner), default=1)
    units = elements(outer[:-1]) * ceil_div(outer[-1].size, walks[OUTER].span)

    steps = {loop: _steps(problem, loop, walks[loop]) for loop in problem.inner}
    parts = min(BUSY_THREADS // (units * team), max(steps.values(), default=0) // 2, MOST_PARTS)
    if parts < 2 or problem.nest.ordered:
        parts = 1
    for loop, count in steps.items():
        walk = walks[loop]
        single = count == 1 and parts == 1
        chain = count * ceil_div(walk.lanes, ACCUMULATORS)
        long = bool(problem.nest.running) and chain > FLUSH_STEPS * parts
        walks[loop] = replace(walk, single=single, long=long, room=int(single))
    return Plan(walks, walks[OUTER].span, parts, team * max(BLOCK // team, 1), lead)


def blocks(plan: Plan, units: int) -> int:
    inner = (walk.threads for loop, walk in plan.walks.items() if loop != OUTER)
    return ceil_div(units, plan.threads // (plan.walks[OUTER].threads * max(inner, default=1)))


def _steps(problem: Problem, loop: str, walk: Walk) -> int:
    runs = problem.runs[loop]
    return elements(runs[:-1]) * ceil_div(_padded(runs[-1].size, walk), walk.span)


def _padded(size: int, walk: Walk) -> int:
    return size + (walk.width - 1) * walk.shifted


def _grouped(problem: Problem, loop: str, lead: dict[str, str], *, may_shift: bool) -> Walk:
    """A walk of one group a thread, as wide as 128-bit accesses need where strides allow them.

    It ignores the operands' addresses, so the order of a sum does not depend on them.
    """
    runs = problem.runs[loop]
    adjacent = [placed for placed, stride in problem.moving(loop) if stride == 1]
    if not adjacent:
        return Walk(len(runs))
    sizes = [placed.dtype.itemsize for placed in adjacent]
    width = max(min(ALIGNMENT // min(sizes), 2 * ALIGNMENT // max(sizes), 8), 1)

    first = max(adjacent, key=lambda placed: isinstance(placed.view, Writes)).view.name
    others = [run for each in problem.runs.values() for run in each if run is not runs[-1]]
    shifted = any(run.size > 1 and run.strides.get(first, 0) % width for run in others)
    if shifted and not (may_shift and runs[-1].size >= 16 * width):
        return Walk(len(runs))
    if shifted:
        lead[loop] = first
    even = not shifted and runs[-1].size % width == 0
    return Walk(len(runs), width, width, shifted=shifted, even=even)


def _most_lanes(problem: Problem) -> int:
    """What a thread can hold of a few values without running short of registers."""
    return max(64 // max(problem.value_bytes, 4), 2)


def _column_walks(problem: Problem, lead: dict[str, str]) -> dict[str, Walk]:
    outer = problem.runs[OUTER]
    walk = _grouped(problem, OUTER, lead, may_shift=not problem.inner)
    size = _padded(outer[-1].size, walk)
    # Two groups keep enough loads in flight. A reduction's lanes each need state as well.
    lanes = (
        max(walk.width, 4) if problem.inner else min(max(2 * walk.width, 8), _most_lanes(problem))
    )
    threads = WARP
    if problem.inner or len(outer) > 1:
        lanes = min(lanes, power_of_two(size))
        threads = min(power_of_two(ceil_div(size, lanes)), WARP)
    walks = {OUTER: replace(walk, lanes=max(lanes, walk.width), threads=threads)}

    sharing = 1
    if not problem.nest.ordered and elements(outer) // lanes < BUSY_THREADS and problem.longest > 8:
        sharing = BLOCK // threads
    return walks | {loop: Walk(len(problem.runs[loop]), threads=sharing) for loop in problem.inner}


def _row_walks(problem: Problem, lead: dict[str, str]) -> dict[str, Walk]:
    walks = {loop: _grouped(problem, loop, lead, may_shift=True) for loop in problem.inner}
    sizes = {loop: _padded(problem.runs[loop][-1].size, walk) for loop, walk in walks.items()}
    size, most = max(sizes.values()), _most_lanes(problem)
    if problem.kept and LARGEST_TEAM * most < size <= LARGEST_TEAM * 2 * most:
        most *= 2  # Holding the row is worth the registers.

    width = max(walk.width for walk in walks.values())
    # Short rows still get several threads each, so that a warp's accesses coalesce.
    threads = ceil_div(size, max(min(power_of_two(ceil_div(size, 8)), most), width))
    if threads > LARGEST_TEAM:
        threads = LARGEST_TEAM if problem.nest.phases > 1 else BLOCK
    threads = power_of_two(threads) if threads <= WARP else round_up(threads, WARP)

    for loop, walk in walks.items():
        lanes = max(min(power_of_two(ceil_div(sizes[loop], threads)), most), walk.width)
        walks[loop] = replace(walk, lanes=lanes, threads=threads)
    return {OUTER: Walk(len(problem.runs[OUTER]))} | walks
