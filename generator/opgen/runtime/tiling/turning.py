"""Which strided views a CPU tile transposes in registers before it starts, and that tile's size."""

from opgen.core.dtypes import Kind
from opgen.runtime.tiling.key import OUTER, Form
from opgen.runtime.tiling.nest import Reads
from opgen.runtime.tiling.problem import Placed, Plan, Problem
from opgen.runtime.tiling.runs import Run, round_up

SQUARE = 16
"""The most rows and columns that are transposed at once. A copy is padded to whole squares."""
COPY_BYTES = 512 << 10
"""The most that the copy of a square's width of rows may take."""
_SHORTEST = 4


def turning_run(problem: Problem, placed: Placed, along: Run) -> Run | None:
    """The run along which the view is adjacent, if a copy can make it so `along` another."""
    name, loop, outer = placed.view.name, placed.view.loop, problem.runs[OUTER]
    # Beside sweeps, a copy for the stores costs more than it saves.
    plain = (
        (isinstance(placed.view, Reads) or not problem.inner)
        and placed.can_pack
        and not placed.bounds
    )
    if not plain or placed.dtype.kind is Kind.COMPLEX or problem.nest.scatters:
        return None
    if along.strides[name] in (0, 1) or placed.is_spaced_along(along):
        return None
    others = outer
    if problem.inner:
        runs = problem.runs[loop] if loop else ()
        if len(runs) != 1 or runs[0].size * SQUARE * placed.dtype.itemsize > COPY_BYTES:
            return None
        others = outer[-1:] if along is runs[0] else runs
    return next((run for run in others if run.strides[name] == 1 and run.size >= _SHORTEST), None)


def turning_cost(across: Run) -> float:
    """In vector instructions, for each vector of the copy."""
    return 7 * round_up(across.size, SQUARE) / across.size


def turned_views(form: Form, problem: Problem) -> list[Placed]:
    def is_turned(placed: Placed) -> bool:
        loop = placed.view.loop if form is Form.ROWS else OUTER
        across = loop and turning_run(problem, placed, problem.runs[loop][-1])
        return bool(across) and (form is not Form.POINTWISE or across is problem.runs[OUTER][-2])

    return list(filter(is_turned, problem.views.values()))


def copy_shape(form: Form, problem: Problem, plan: Plan, placed: Placed) -> tuple[int, int]:
    """Its rows, and their pitch. One more square in each keeps them in different cache sets."""
    loop = placed.view.loop
    rows, length = problem.runs[loop][0].size if loop else plan.depth, plan.tile
    if loop and form is Form.ROWS:
        rows, length = length, round_up(rows, plan.walks[loop].lanes)
    length = round_up(length, SQUARE)
    return round_up(rows, SQUARE), length + SQUARE * (length % (8 * SQUARE) == 0)
