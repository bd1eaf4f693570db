"""Vector lengths, teams, parts and blocks for CUDA.

A *team* of threads does one unit of work: some of them side by side along the outer loop, and some
sharing the inner loops. A block holds as many teams as fit.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd, isqrt

from opgen.core.dtypes import Kind, promote
from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.tiling.forms import Vectors, access_cost, crossing_run
from opgen.runtime.tiling.key import OUTER, Form, Panel, Walk, flush_steps
from opgen.runtime.tiling.nest import Reads, Writes
from opgen.runtime.tiling.problem import Placed, Plan, Problem
from opgen.runtime.tiling.runs import ceil_div, elements, power_of_two, round_up

WARP = 32
BLOCK = 256
LARGEST_TEAM = 512
"""That holds a row. It leaves each thread 128 registers."""
BUSY_THREADS = 1 << 18
"""About what a large GPU runs at once."""
MOST_PARTS = 1024
PANEL_STEPS = 16
"""The blocked form's team is this many threads square, and stages this many steps at a time."""
MOST_PANELS = 2
ACCUMULATORS = 2
"""A thread folds the lanes of a row into up to this many chains as it goes."""

_LANES = (1, 2, 4, 6, 8, 12, 16, 24, 32)
"""What a thread can take of a row. 16-bit numbers are converted in pairs."""
_LINE_BYTES, _SECTOR_BYTES = 128, 32
_LEAST_PART = 32
"""Elements. A part's result is written and read again, which shorter parts would not repay."""
_LIGHT_COST = 20
"""A kernel with more arithmetic than this is better off with more threads than more lanes."""
_STATE_BYTES = 128
"""For each thread that shares columns. A block posts all of it in 48 KB of shared memory."""
_CACHED_ROW_BYTES = 96 << 10
"""With two longer rows on each multiprocessor, a row leaves the cache between its sweeps."""
_USUAL_COPIES, _PANEL_USERS = 6, 256
"""For weighing the blocked form: about how many rows go together, and use one copy of a view."""


def vectors(problem: Problem) -> Vectors:
    """Forms are weighed by the elements in a 32-byte sector.

    One shuffle serves all the short rows in a warp, so folding costs each of them little.
    """
    atomic = problem.nest.scatters
    return Vectors(
        8, _blocked_cost, keeps_loads=True, atomic=atomic, folding=2, coalesces=True, fits_rows=True
    )


def _blocked_cost(problem: Problem, vectors: Vectors) -> float | None:
    *_, rows, run = problem.runs[OUTER]
    reused = problem.reused(-1, -2)
    shares = reused or any(problem.cost(loop, constant_along=rows) for loop in problem.inner)
    if not shares or problem.is_long_sum or rows.size < PANEL_STEPS or run.size < vectors.lanes:
        return None
    unpacked = (p for p in problem.views.values() if not (p in reused and p.can_pack))
    narrow = any(placed.in_memory and placed.goes_by_lane(run) for placed in unpacked)

    def access(placed: Placed) -> float:
        cost = access_cost(placed, run, vectors)
        if placed in reused and placed.can_pack:
            return 1 / _USUAL_COPIES + cost / min(rows.size, _PANEL_USERS)
        if cost == 1 and not run.strides[placed.view.name] and not narrow:
            cost = 1 / 4  # One number serves several lanes.
        return cost / _USUAL_COPIES if placed.stays_along(rows) else cost

    total = 0.0
    for loop in problem.inner:
        views = (p for p in problem.views.values() if p.view.loop == loop and p.in_memory)
        saved = problem.cost(loop, constant_along=rows) * (1 - 1 / _USUAL_COPIES)
        step = sum(map(access, views)) + problem.cost(loop) - saved
        total += elements(problem.runs[loop]) * step
    return total * round_up(rows.size, _USUAL_COPIES) / rows.size


def plan(form: Form, problem: Problem) -> Plan:
    if form is Form.BLOCKED:
        return _blocked(problem)
    if form is Form.POINTWISE and crossing_run(problem) is not None:
        return _patched(problem)
    lead: dict[str, str] = {}
    walks = _row_walks(problem, lead) if form is Form.ROWS else _column_walks(problem, lead)
    outer = problem.runs[OUTER]
    team = walks[OUTER].threads * max((walks[loop].threads for loop in problem.inner), default=1)
    units = elements(outer[:-1]) * ceil_div(outer[-1].size, walks[OUTER].span)

    steps = {loop: _steps(problem, loop, walks[loop]) for loop in problem.inner}
    parts = min(BUSY_THREADS // (units * team), max(steps.values(), default=0) // 2, MOST_PARTS)
    parts = min(parts, problem.longest // _LEAST_PART)
    if _rereads_parts(problem):
        parts = min(parts, isqrt(problem.longest // 8))
    if parts < 2 or problem.nest.scans:
        parts = 1
    phased = parts > 1 or problem.nest.scatters
    for loop, count in steps.items():
        walk = walks[loop]
        single = count == 1 and not phased
        chain = count * walk.lanes // gcd(walk.lanes, ACCUMULATORS)
        long = bool(problem.nest.running) and chain > flush_steps(form) * parts
        walks[loop] = replace(walk, single=single, long=long, room=int(single))
    threads = team * max(BLOCK // team, 1)
    return Plan(walks, walks[OUTER].span, parts=parts, phased=phased, threads=threads, lead=lead)


def blocks(plan: Plan, units: int) -> int:
    inner = (walk.threads for loop, walk in plan.walks.items() if loop != OUTER)
    outer = plan.walks[OUTER]
    return ceil_div(units, plan.threads // (outer.threads * outer.stacked * max(inner, default=1)))


def _rereads_parts(problem: Problem) -> bool:
    """Whether every part of a later sweep first folds the results of all the parts."""
    return problem.nest.phases > 1 and not problem.nest.scatters


def _patched(problem: Problem) -> Plan:
    """A warp covers a sector both ways, so operands that lie across each other all coalesce."""
    *_, rows, last = problem.runs[OUTER]
    walk = _grouped(problem, OUTER, {}, may_shift=False)
    sizes = {stride == 1: placed.dtype.itemsize for placed, stride in problem.moving(OUTER)}
    along, across = walk.width * sizes.get(True, _SECTOR_BYTES), sizes[False]
    threads = max(min(_SECTOR_BYTES // along, 8), WARP * across // _SECTOR_BYTES)
    threads = max(threads, WARP // power_of_two(rows.size))
    threads = min(threads, power_of_two(ceil_div(last.size, walk.width)))
    lanes = min(_pointwise_lanes(problem, walk), power_of_two(ceil_div(last.size, threads)))
    stacked = min(BLOCK // threads, power_of_two(rows.size))
    walk = replace(
        walk, lanes=max(lanes, walk.width), threads=threads, stacked=stacked, patched=True
    )
    return Plan({OUTER: walk}, walk.span, depth=stacked, threads=BLOCK)


def _blocked(problem: Problem) -> Plan:
    """A thread holds 4 by 8 sums of one f32, and fewer where each needs more or rows are few."""
    state = problem.value_bytes * len(problem.running)
    copies = 8 if state <= 4 else 4 if state <= 8 else 2
    needed = power_of_two(ceil_div(problem.runs[OUTER][-2].size, PANEL_STEPS))
    copies = min(copies, max(needed, 2))
    walk = _grouped(problem, OUTER, {}, may_shift=False, widest=4)
    walks = {OUTER: replace(walk, lanes=4, threads=PANEL_STEPS, copies=copies, stacked=PANEL_STEPS)}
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


def _grouped(
    problem: Problem, loop: str, lead: dict[str, str], *, may_shift: bool, widest: int = ALIGNMENT
) -> Walk:
    """A walk of one group a thread, as wide as 128-bit accesses need where strides allow them.

    It ignores the operands' addresses, so the order of a sum does not depend on them.
    """
    runs = problem.runs[loop]
    adjacent = [placed for placed, stride in problem.moving(loop) if stride == 1]
    # The sweeps' accesses far outnumber the rest, but those with bounds go by lane at any width.
    adjacent = [placed for placed in adjacent if placed.view.loop and not placed.bounds] or adjacent
    if not adjacent:
        return Walk(len(runs))
    # A group that took two accesses would leave half of each sector to the second.
    width = min(ALIGNMENT // max(placed.dtype.itemsize for placed in adjacent), widest)

    others = [
        run
        for each in problem.runs.values()
        for run in each
        if run is not runs[-1] and run.size > 1
    ]

    def importance(placed: Placed) -> tuple[bool, int]:
        strides = (run.strides.get(placed.view.name, 0) for run in others)
        return isinstance(placed.view, Writes), sum(map(bool, strides))

    first = max(adjacent, key=importance).view.name
    in_step = gcd(width, *(run.strides.get(first, 0) for run in others))
    if in_step < width and may_shift and runs[-1].size >= 16 * width:
        lead[loop] = first
        return Walk(len(runs), width, width, shifted=True)
    return Walk(len(runs), in_step, in_step, even=in_step > 1 and runs[-1].size % in_step == 0)


def _most_lanes(problem: Problem, loops: Sequence[str]) -> int:
    """What a thread can hold of a few values without running short of registers."""
    moving = {placed.view.name: placed for loop in loops for placed, _ in problem.moving(loop)}
    return max(64 // max(replace(problem, views=moving).value_bytes, 4), 2)


def _pointwise_lanes(problem: Problem, walk: Walk) -> int:
    """Two groups keep enough loads in flight."""
    groups = 1 if problem.cost(None) > _LIGHT_COST else 2
    return min(groups * max(walk.width, 4), max(_most_lanes(problem, [OUTER]), walk.width))


def _reads_go_by_lane(problem: Problem, width: int, lead: str) -> bool:
    """Whether most do. Such lanes coalesce only if neighbouring threads hold them."""
    *others, last = problem.runs[OUTER]

    def is_grouped(placed: Placed) -> bool:
        name = placed.view.name
        skewed = any((run.strides[name] - run.strides.get(lead, 0)) % width for run in others)
        return placed.aligned and not (placed.goes_by_lane(last) or placed.bounds or skewed)

    reads = (p for p in problem.views.values() if isinstance(p.view, Reads) and p.in_memory)
    moving = [p for p in reads if last.strides[p.view.name] or p.gathers_along(last)]
    return len(moving) > 3 * sum(map(is_grouped, moving))


def _column_walks(problem: Problem, lead: dict[str, str]) -> dict[str, Walk]:
    outer = problem.runs[OUTER]
    held = zip(problem.nest.running, problem.running, strict=True)
    state = sum(max(promote(problem.work, d).itemsize, 4) + 8 * r.indexed for r, d in held)
    widest = power_of_two(_STATE_BYTES // max(state, 1) + 1) // 2 or 1
    walk = _grouped(problem, OUTER, lead, may_shift=not problem.inner, widest=widest)
    # A reduction's lanes each need state as well.
    lanes = min(max(walk.width, 4), widest) if problem.inner else _pointwise_lanes(problem, walk)
    if _reads_go_by_lane(problem, walk.width, lead.get(OUTER, "")):
        walk = Walk(len(outer))
        lead.clear()
    size = _padded(outer[-1].size, walk)
    threads = WARP
    if problem.inner or len(outer) > 1:
        lanes = min(lanes, power_of_two(size))
        threads = min(power_of_two(ceil_div(size, lanes)), WARP)
    walks = {OUTER: replace(walk, lanes=max(lanes, walk.width), threads=threads)}

    idle = elements(outer) // lanes < BUSY_THREADS and problem.longest > 8
    sharing = BLOCK // threads if idle and state <= _STATE_BYTES and not problem.nest.scans else 1
    return walks | {loop: Walk(len(problem.runs[loop]), threads=sharing) for loop in problem.inner}


def _row_walks(problem: Problem, lead: dict[str, str]) -> dict[str, Walk]:
    walks = {loop: _grouped(problem, loop, lead, may_shift=True) for loop in problem.inner}
    sizes = {loop: _padded(problem.runs[loop][-1].size, walk) for loop, walk in walks.items()}
    longest = max(sizes, key=sizes.__getitem__)
    threads, most = _row_team(problem, longest, walks[longest].width, sizes[longest])
    for loop, walk in walks.items():
        # A scan needs each thread's lanes to be adjacent.
        choices = _lane_counts(walk.width, 0 if problem.nest.scans else most)
        lanes = next((each for each in choices if each * threads >= sizes[loop]), choices[-1])
        walks[loop] = replace(walk, lanes=lanes, threads=threads)
    return {OUTER: Walk(len(problem.runs[OUTER]))} | walks


def _row_team(problem: Problem, loop: str, width: int, size: int) -> tuple[int, int]:
    """How many threads share a row, and how many lanes each has."""
    rows, most = elements(problem.runs[OUTER]), _most_lanes(problem, problem.inner)
    if problem.nest.scans:
        threads = _whole_team(ceil_div(size, width))
        if rows * WARP >= BUSY_THREADS:  # With rows enough, spare the barriers.
            return min(threads, WARP), width
        return threads if threads <= LARGEST_TEAM else BLOCK, width

    itemsize = min((placed.dtype.itemsize for placed, _ in problem.moving(loop)), default=4)
    # Short rows still get several threads each, so that a warp's accesses coalesce.
    fewest = min(ceil_div(_LINE_BYTES, width * itemsize), power_of_two(size // width + 1) // 4)
    teams = [
        (_whole_team(max(ceil_div(size, lanes), fewest)), lanes)
        for lanes in _lane_counts(width, most * 3 // 2)
    ]
    if fitting := [team for team in teams if team[0] <= LARGEST_TEAM]:
        return min(fitting, key=lambda team: _effort(*team))
    if problem.kept and size <= LARGEST_TEAM * 2 * most:  # Holding the row is worth the registers.
        return _whole_team(ceil_div(size, 2 * most)), 2 * most
    # A few long rows are split over many blocks instead.
    if not problem.kept or rows * 4 * LARGEST_TEAM <= BUSY_THREADS:
        return BLOCK, most
    if size * itemsize > _CACHED_ROW_BYTES:  # Half as many rows are then in progress.
        return 2 * LARGEST_TEAM, most // 2
    return LARGEST_TEAM, most


def _lane_counts(width: int, most: int) -> list[int]:
    return [lanes for lanes in _LANES if lanes % width == 0 and lanes <= max(most, width)]


def _whole_team(threads: int) -> int:
    return power_of_two(threads) if threads <= WARP else round_up(threads, WARP)


def _effort(threads: int, lanes: int) -> int:
    """In lanes' worth of instructions. A thread finds its place and folds, at most by a barrier."""
    return threads * (lanes + (4 if threads <= WARP else 6))
