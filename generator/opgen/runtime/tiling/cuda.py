"""Vector lengths, teams, parts and blocks for CUDA.

A *team* of threads does one unit of work: some of them side by side along the outer loop, and some
sharing the inner loops. A block holds as many teams as fit.
"""

from dataclasses import replace

from opgen.core.dtypes import DType, Kind, promote
from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.tiling.forms import Vectors
from opgen.runtime.tiling.key import OUTER, Form, Panel, Walk, flush_steps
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
PANEL_STEPS = 16
"""The blocked form's team is this many threads square, and stages this many steps at a time."""
MOST_PANELS = 2
ACCUMULATORS = 4
"""A thread folds the lanes of a row into this many chains as it goes."""


def vectors(problem: Problem) -> Vectors:
    """Forms are weighed by the elements in a 32-byte sector. No atomic works on a byte."""
    atomic = problem.nest.scatters and problem.running[0] is not DType.bool
    return Vectors(lanes=8, least_rows=2 * PANEL_STEPS, atomic=atomic)


def plan(form: Form, problem: Problem) -> Plan:
    if form is Form.BLOCKED:
        return _blocked(problem)
    lead: dict[str, str] = {}
    walks = _row_walks(problem, lead) if form is Form.ROWS else _column_walks(problem, lead)
    outer = problem.runs[OUTER]
    team = walks[OUTER].threads * max((walks[loop].threads for loop in problem.inner), default=1)
    units = elements(outer[:-1]) * ceil_div(outer[-1].size, walks[OUTER].span)

    steps = {loop: _steps(problem, loop, walks[loop]) for loop in problem.inner}
    parts = min(BUSY_THREADS // (units * team), max(steps.values(), default=0) // 2, MOST_PARTS)
    if parts < 2 or _in_order(problem):
        parts = 1
    phased = parts > 1 or vectors(problem).atomic
    for loop, count in steps.items():
        walk = walks[loop]
        single = count == 1 and not phased
        chain = count * ceil_div(walk.lanes, ACCUMULATORS)
        long = bool(problem.nest.running) and chain > flush_steps(form) * parts
        walks[loop] = replace(walk, single=single, long=long, room=int(single))
    threads = team * max(BLOCK // team, 1)
    return Plan(walks, walks[OUTER].span, parts=parts, phased=phased, threads=threads, lead=lead)


def blocks(plan: Plan, units: int) -> int:
    inner = (walk.threads for loop, walk in plan.walks.items() if loop != OUTER)
    outer = plan.walks[OUTER]
    return ceil_div(units, plan.threads // (outer.threads * outer.stacked * max(inner, default=1)))


def _in_order(problem: Problem) -> bool:
    return problem.nest.scans or (problem.nest.scatters and not vectors(problem).atomic)


def _blocked(problem: Problem) -> Plan:
    """A thread holds 4 by 8 sums of one f32, and fewer where it needs more for each."""
    state = problem.value_bytes * len(problem.running)
    copies = 8 if state <= 4 else 4 if state <= 8 else 2
    walk = _grouped(problem, OUTER, {}, may_shift=False)
    width = min(walk.width, 4)
    walks = {
        OUTER: replace(
            walk, lanes=4, width=width, threads=PANEL_STEPS, copies=copies, stacked=PANEL_STEPS
        )
    }
    for loop in problem.inner:
        long = elements(problem.runs[loop]) > flush_steps(Form.BLOCKED)
        walks[loop] = Walk(len(problem.runs[loop]), long=long)

    panels: dict[str, Panel] = {}
    for panel, runs in ((Panel.LANES, (-1, -2)), (Panel.ROWS, (-2, -1))):
        fitting = (
            p for p in problem.reused(*runs) if promote(problem.work, p.dtype).kind is Kind.REAL
        )
        names = [placed.view.name for placed in fitting if placed.can_pack]
        panels |= dict.fromkeys(names[: MOST_PANELS * 4 // max(problem.value_bytes, 4) or 1], panel)
    return Plan(walks, walks[OUTER].span, depth=PANEL_STEPS * copies, threads=BLOCK, panels=panels)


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
    if not _in_order(problem) and elements(outer) // lanes < BUSY_THREADS and problem.longest > 8:
        sharing = BLOCK // threads
    return walks | {loop: Walk(len(problem.runs[loop]), threads=sharing) for loop in problem.inner}


def _row_walks(problem: Problem, lead: dict[str, str]) -> dict[str, Walk]:
    walks = {loop: _grouped(problem, loop, lead, may_shift=True) for loop in problem.inner}
    sizes = {loop: _padded(problem.runs[loop][-1].size, walk) for loop, walk in walks.items()}
    size, most = max(sizes.values()), _most_lanes(problem)
    if problem.kept and LARGEST_TEAM * most < size <= LARGEST_TEAM * 2 * most:
        most *= 2  # Holding the row is worth the registers.

    width = max(walk.width for walk in walks.values())
    if problem.nest.scans:  # A scan needs each thread's lanes to be adjacent.
        most = width
    # Short rows still get several threads each, so that a warp's accesses coalesce.
    threads = ceil_div(size, max(min(power_of_two(ceil_div(size, 8)), most), width))
    if threads > LARGEST_TEAM:
        threads = LARGEST_TEAM if problem.nest.phases > 1 else BLOCK
    if problem.nest.scans and elements(problem.runs[OUTER]) * WARP >= BUSY_THREADS:
        threads = min(threads, WARP)  # With rows enough, spare the barriers.
    threads = power_of_two(threads) if threads <= WARP else round_up(threads, WARP)

    for loop, walk in walks.items():
        lanes = max(min(power_of_two(ceil_div(sizes[loop], threads)), most), walk.width)
        walks[loop] = replace(walk, lanes=lanes, threads=threads)
    return {OUTER: Walk(len(problem.runs[OUTER]))} | walks
