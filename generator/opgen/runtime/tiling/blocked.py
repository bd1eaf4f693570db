"""The blocked form on the CPU: its registers, its panels and its parts, and what they cost.

The problem's last outer run has the vectors, and the one before it the rows that go together.
"""

from dataclasses import replace
from math import gcd

from opgen.core.dtypes import Kind, promote
from opgen.runtime.tiling.device import Cpu
from opgen.runtime.tiling.forms import Vectors, access_cost
from opgen.runtime.tiling.key import OUTER, SPACINGS, Form, Panel, Walk, flush_steps
from opgen.runtime.tiling.nest import Writes
from opgen.runtime.tiling.problem import Placed, Plan, Problem, bound_names
from opgen.runtime.tiling.runs import Run, ceil_div, elements, merge, round_up
from opgen.runtime.tiling.turning import SQUARE, turning_cost

PANEL_BYTES = 4 << 20
NEAR_PANEL_BYTES = 256 << 10
"""What the panels of one part take, if those of the whole sum would take over three times it."""
PARTIAL_BYTES = 8 << 20
"""The most that those parts' results may take."""
TILE_ROWS = 256
"""Enough that packing a panel costs little beside using it."""
TABLED_STEPS = 1 << 14
LONG_SWEEP = 32
"""Steps, beside which an access outside them matters little."""
_MOST_COPIES = 8
_CHAINS = 8
"""Independent sums that it takes to keep the processor busy."""
_TURN = 2
"""The cost of going round a loop."""
_WRITE, _CLASHING_WRITE, _SET_BYTES = 10, 200, 1024
"""What a store by lane costs beyond its instructions; more if its lines share a few cache sets."""


def cost(problem: Problem, vectors: Vectors, cpu: Cpu) -> float | None:
    """Of the sweeps, for one register of one row. None if the rows would share nothing."""
    *_, rows, run = problem.runs[OUTER]
    swept = [p for p in problem.views.values() if p.view.loop and p.in_memory]
    shares_work = any(problem.cost(loop, constant_along=rows) for loop in problem.inner)
    shares_edges = any(placed.bounds and _edges_stay(placed, rows) for placed in swept)
    if 2 * run.size < vectors.lanes or not (problem.reused(-1, -2) or shares_work or shares_edges):
        return None
    parts, packed = _parts(problem)
    if parts == 1 and problem.is_long_sum:
        return None
    lanes, copies = _registers(problem, cpu, packed)
    registers = max(lanes // vectors.lanes, 1)
    lasting = _lasting(problem, packed)
    users = min(rows.size, TILE_ROWS) if len(lasting) == 1 else elements(lasting)

    def access(placed: Placed) -> float:
        each = access_cost(placed, run, vectors)
        if placed in packed:
            across = _turning_run(problem, placed, lanes * placed.dtype.itemsize, cpu)
            return 1 / copies + (turning_cost(across) if across else each + 1) / users
        edges = placed.bounds / (copies if _edges_stay(placed, rows) else 2) / registers
        each = max(each - placed.bounds, 1) / (registers if placed.stays_along(run) else 1)
        return (each / copies if placed.stays_along(rows) else each) + edges

    total = 0.0
    for loop in problem.inner:
        saved = problem.cost(loop, constant_along=rows) * (1 - 1 / copies)
        step = sum(access(placed) for placed in swept if placed.view.loop == loop)
        step += problem.cost(loop) - saved + _TURN / (registers * copies)
        total += elements(problem.runs[loop]) * max(step, _CHAINS / (registers * copies))
    for name, stride in run.strides.items():
        placed = problem.views[name]
        if isinstance(placed.view, Writes) and stride != 1:
            total += _CLASHING_WRITE if stride * placed.dtype.itemsize % _SET_BYTES == 0 else _WRITE
    idle_lanes = round_up(run.size, lanes) / round_up(run.size, vectors.lanes)
    return total * idle_lanes * round_up(rows.size, copies) / rows.size


def plan(problem: Problem, cpu: Cpu) -> Plan:
    *others, rows, run = outer = problem.runs[OUTER]
    parts, packed = _parts(problem)
    lanes, copies = _registers(problem, cpu, packed)
    walks = {OUTER: Walk(len(outer), lanes, lanes, copies=copies)}
    for loop in problem.inner:
        runs = problem.runs[loop]
        long = elements(runs) > flush_steps(Form.BLOCKED) * parts
        tabled = len(runs) > 1 and elements(runs) <= TABLED_STEPS * parts
        walks[loop] = Walk(len(runs), long=long, packs=True, tabled=tabled)

    columns = elements(others) * ceil_div(run.size, lanes) * parts
    tiles = ceil_div(rows.size, TILE_ROWS if problem.reused(-1, -2) else copies)
    if columns * tiles < 8 * cpu.cores:  # With so few units, an uneven deal would show.
        tiles = round_up(tiles, cpu.cores // gcd(columns, cpu.cores))
    panels = {
        p.view.name: Panel.TURNED_LANES
        if _turning_run(problem, p, lanes * p.dtype.itemsize, cpu)
        else Panel.LANES
        for p in packed
    }
    depth = round_up(ceil_div(rows.size, tiles), copies)
    order, lasting = _order(problem, packed)
    cut = Plan(walks, lanes, depth, parts, phased=parts > 1, panels=panels)
    return replace(cut, order=order, lasting=lasting)


def _parts(problem: Problem) -> tuple[int, list[Placed]]:
    """Into how many the sweeps are split, and the views that are packed."""
    reused = [placed for placed in problem.reused(-1, -2) if placed.can_pack]
    size = problem.longest * 64 * sum(promote(problem.work, p.dtype).itemsize for p in reused)
    partial = elements(problem.runs[OUTER]) * problem.value_bytes * len(problem.running)
    wanted = size // NEAR_PANEL_BYTES if size > 3 * NEAR_PANEL_BYTES else 1
    parts = max(min(wanted, PARTIAL_BYTES // max(partial, 1)), 1)
    return parts, reused if size <= PANEL_BYTES * parts else []


def _registers(problem: Problem, cpu: Cpu, packed: list[Placed]) -> tuple[int, int]:
    """The lanes and the rows of a step. Their accumulators fill three quarters of the registers."""
    *_, rows, run = problem.runs[OUTER]
    narrow = problem.register_lanes(OUTER, cpu.vector_bytes)
    often = (p for p in problem.views.values() if p.view.loop or problem.longest < LONG_SWEEP)
    by_lane = [p for p in often if p.in_memory and p.goes_by_lane(run) and p not in packed]
    if by_lane:
        lanes = max(cpu.vector_bytes // max(4, *(placed.dtype.itemsize for placed in by_lane)), 2)
    else:
        lanes = min(narrow * (4 if cpu.vector_bytes == 64 else 2), 64)
        while round_up(run.size, lanes) > 1.3 * round_up(run.size, narrow):
            lanes //= 2
    each = max(lanes // narrow, 1) * len(problem.running)
    # Any arithmetic but the fold's own takes a register beside each accumulator.
    each *= 1 + (sum(map(problem.cost, problem.inner)) > len(problem.running))
    most = min(max((24 if cpu.vector_bytes == 64 else 12) // max(each, 1), 2), _MOST_COPIES)
    return lanes, ceil_div(rows.size, ceil_div(rows.size, most))


def _edges_stay(placed: Placed, rows: Run) -> bool:
    """Whether all the rows leave the tensor together."""
    return not any(rows.strides[name] for name in bound_names(placed.view.name, placed.bounds))


def _lasting(problem: Problem, packed: list[Placed]) -> list[Run]:
    """The runs along which the panels stay the same, the rows' first."""
    slower = reversed(problem.runs[OUTER][:-1])
    return [run for run in slower if all(placed.stays_along(run) for placed in packed)]


def _order(problem: Problem, packed: list[Placed]) -> tuple[tuple[int, ...], int]:
    """The runs as units go along them, fastest first; and along how many of those panels last."""
    runs, lasting = problem.runs[OUTER], _lasting(problem, packed)
    usual = list(reversed(range(len(runs))))
    if not problem.reused(-1, -2):
        written = [name for name, p in problem.views.items() if isinstance(p.view, Writes)]
        usual.sort(key=lambda at: sum(abs(runs[at].strides[name]) for name in written))
    if not packed or len(lasting) == 1:
        return tuple(usual), 0
    return tuple(sorted(usual, key=lambda at: all(runs[at] is not r for r in lasting))), len(
        lasting
    )


def _turning_run(problem: Problem, placed: Placed, step_bytes: int, cpu: Cpu) -> Run | None:
    """The sweep's run of adjacent elements, if the panel is best packed by transposing those."""
    name, dtype = placed.view.name, placed.dtype
    plain = dtype is promote(problem.work, dtype) and dtype.kind in (Kind.INT, Kind.REAL)
    if not plain or placed.bounds or step_bytes < cpu.vector_bytes:
        return None
    runs = problem.runs[str(placed.view.loop)]
    alone = merge(runs, [name], reorder=False)
    run = alone[0] if len(alone) == 1 else runs[-1]
    apart = problem.runs[OUTER][-1].strides[name] not in (0, 1, *SPACINGS)
    return run if apart and run.strides[name] == 1 and 2 * run.size >= SQUARE else None
