"""What the CPU does about memory that is beyond its caches: reads ahead, and stores past them."""

from opgen.runtime.tiling.forms import crossing_run
from opgen.runtime.tiling.key import OUTER, Form, Stream
from opgen.runtime.tiling.nest import Writes
from opgen.runtime.tiling.problem import Placed, Plan, Problem
from opgen.runtime.tiling.runs import elements, merge
from opgen.runtime.tiling.workspace import CACHE_LINE

FAR, NEAR_CACHES = 1024, 4 << 20
"""Bytes: a stride that the processor does not follow, and more than stays close to the cores."""
LONGEST_ROW = 256 << 10
"""Two such rows stay in one core's cache."""
STREAMED_BYTES = 20 << 20
"""A result this large would not be in the caches when it is next read."""
STRETCH_BYTES = 64 << 10
"""The ends of a stretch of stores are stored in the usual way, and must be rare."""
AHEAD_BYTES = 2048
PREFETCHER_REACH = 32 << 10
"""Blocks' copies are this far apart. Nearer, a core would run on and take its neighbour's."""


def is_far(problem: Problem, row_bytes: int) -> bool:
    return elements(problem.runs[OUTER]) * row_bytes > NEAR_CACHES


def is_streamed(problem: Problem, row_bytes: int) -> bool:
    return elements(problem.runs[OUTER]) * row_bytes >= STREAMED_BYTES


def jumps(problem: Problem, loop: str) -> bool:
    """Whether its steps are far apart, in more memory than the near caches hold."""
    steps = elements(problem.runs[loop])
    return any(
        abs(stride) * placed.dtype.itemsize >= FAR
        and is_far(problem, steps * placed.dtype.itemsize)
        for placed, stride in problem.moving(loop)
    )


def is_brief(problem: Problem, loop: str) -> bool:
    size = problem.value_bytes
    return problem.runs[loop][-1].size * size < FAR and is_far(problem, problem.longest * size)


def is_wide(problem: Problem) -> bool:
    sizes = (placed.dtype.itemsize for placed, _ in problem.moving(OUTER) if placed.view.loop)
    return problem.runs[OUTER][-1].size * max(sizes, default=0) >= 4 * AHEAD_BYTES


def waits_for_rows(problem: Problem, loop: str, rows: int) -> bool:
    """Whether the first of several sweeps would only wait for so many, which then stay near."""
    row = elements(problem.runs[loop]) * problem.value_bytes
    return problem.nest.phases > 1 and is_far(problem, row) and FAR <= rows * row <= LONGEST_ROW


def streams(form: Form, problem: Problem, plan: Plan) -> dict[str, Stream]:
    if problem.nest.scatters or form is Form.BLOCKED:
        return {}
    written = (placed for placed in problem.views.values() if isinstance(placed.view, Writes))
    found = {placed.view.name: _stream(form, problem, plan, placed) for placed in written}
    return {name: stream for name, stream in found.items() if stream}


def _stream(form: Form, problem: Problem, plan: Plan, placed: Placed) -> Stream | None:
    name, size = placed.view.name, placed.dtype.itemsize
    inner = problem.runs[placed.view.loop] if placed.view.loop else ()
    loop = placed.view.loop if form is Form.ROWS else OUTER
    if not loop or not is_streamed(problem, elements(inner) * size):
        return None
    run, walk = problem.runs[loop][-1], plan.walks[loop]
    if run.strides[name] != 1 or walk.lanes == 1:
        return None
    crossing = form is Form.POINTWISE and crossing_run(problem) is not None
    in_order = form is Form.ROWS or not (inner or walk.patched or crossing)
    stretch = merge((*problem.runs[OUTER], *inner), [name], reorder=False)[-1]
    # The ring's bookkeeping is for each vector, and outweighs the gain for a narrow one.
    wide = walk.lanes * max(size, 2) > CACHE_LINE
    if in_order and wide and stretch.size * size >= STRETCH_BYTES:
        return Stream.RING
    few_tails = run.size % walk.lanes == 0 or run.size * size >= 16 * FAR
    return Stream.ALIGNED if few_tails and walk.lanes * size >= CACHE_LINE else None
