"""Turns a plan into launches: the key that a kernel is compiled for, and the words it reads."""

from dataclasses import dataclass, replace
from math import prod

from opgen.core.dtypes import DType, promote
from opgen.runtime.tiling import cpu, cuda
from opgen.runtime.tiling.device import Cpu, Device
from opgen.runtime.tiling.key import (
    FLUSH_STEPS,
    OUTER,
    PARTS,
    Access,
    Entry,
    Form,
    Key,
    Layout,
    Scalar,
    State,
    Walk,
)
from opgen.runtime.tiling.problem import Placed, Plan, Problem, crossing_run
from opgen.runtime.tiling.record import Cut, Launch
from opgen.runtime.tiling.runs import (
    Run,
    ceil_div,
    deal,
    elements,
    reciprocal,
    round_up,
    row_major,
)

CACHE_LINE = 64
NARROW_LIMIT = 1 << 30
"""Below this, offsets and counts fit 32-bit indices with room for the lanes past a run's end."""


@dataclass
class Workspace:
    cell: int
    size: int = 0

    def reserve(self, count: int, dtype: DType) -> int:
        """The offset in bytes of room for this many elements."""
        offset = self.size
        self.size += round_up(count * dtype.itemsize, CACHE_LINE)
        return offset


class Encoder:
    """The words' names are those that `opgen.runtime.kernel` asks the frame for."""

    def __init__(
        self,
        form: Form,
        problem: Problem,
        plan: Plan,
        device: Device,
        workspace: Workspace,
        entries: dict[str, Entry],
    ) -> None:
        self._form, self._problem, self._plan, self._device = form, problem, plan, device
        self._workspace, self._entries = workspace, entries
        self._words: dict[str, int] = {}
        self._reach = 0
        """The greatest count, or distance from a view's first element, that the kernel computes."""

    def launches(self) -> list[Launch]:
        problem, plan = self._problem, self._plan
        cuts = {loop: self._loop(loop, walk) for loop, walk in plan.walks.items()}
        for placed in problem.views.values():
            self._view(placed)
        if plan.parts == 1:
            return [self._launch(cuts, 1, None, last=True)]

        self._partial_results()
        # A phase after the last sweep only combines the parts, so it is not split itself.
        sweeps = problem.nest.phases
        last = max([sweeps - 1, *(running.phase + 1 for running in problem.nest.running)])
        return [
            self._launch(cuts, plan.parts if phase < sweeps else 1, phase, last=phase == last)
            for phase in range(last + 1)
        ]

    def _launch(self, cuts: dict[str, Cut], parts: int, phase: int | None, *, last: bool) -> Launch:
        problem, plan, device, outer = self._problem, self._plan, self._device, cuts[OUTER]
        total = prod(outer.shape[:-1]) * outer.tiles * parts
        if isinstance(device, Cpu):
            blocks = cpu.blocks(problem, total, device) if parts == plan.parts else 1
            wide = True
        else:
            blocks = cuda.blocks(plan, total)
            wide = device.wide_indices or max(self._reach, total) >= NARROW_LIMIT
        per_block, extra = deal(total, blocks)
        self._words |= {"per_block": per_block, "extra": extra}
        if phase is not None:
            self._divisor("part", parts)

        scalars = sum(isinstance(entry, Scalar) for entry in self._entries.values())
        key = Key(
            form=self._form,
            work=problem.work,
            entries=tuple(self._entries.items()),
            digits=self._digits(split=phase is not None),
            cells=self._workspace.cell + 2 + scalars,
            fault=self._workspace.cell + 1,
            threads=plan.threads,
            index_bits=64 if wide else 32,
            phase=phase,
            last=last,
            words=tuple(self._words),
        )
        inner = tuple(cuts[loop] for loop in problem.inner)
        words = tuple(self._words.values())
        return Launch(
            problem.nest.kernel,
            key,
            blocks,
            plan.threads,
            total,
            per_block,
            extra,
            outer,
            inner,
            parts,
            words,
        )

    def _digits(self, *, split: bool) -> tuple[str, ...]:
        """Orders the units so that those that follow each other touch neighbouring memory."""
        rank = self._plan.walks[OUTER].rank
        digits = [f"{OUTER}.{run}" for run in reversed(range(rank))]
        crossing = crossing_run(self._problem) if self._form is Form.POINTWISE else None
        if crossing is not None:
            digits.insert(0, digits.pop(rank - 1 - crossing))
        if split:
            digits.insert(0 if self._form is Form.ROWS else 1, "part")
        return tuple(digits)

    def _divisor(self, name: str, value: int) -> None:
        value = max(value, 1)
        multiplier, shift = reciprocal(value) if value < NARROW_LIMIT else (0, 0)
        self._words |= {name: value, f"{name}.multiplier": multiplier, f"{name}.shift": shift}

    def _loop(self, loop: str, walk: Walk) -> Cut:
        runs = self._problem.runs[loop]
        tile = self._plan.tile if loop == OUTER else walk.span
        cut = self._steps(loop, walk, runs, tile, 1 if loop == OUTER else self._plan.parts)
        if walk.shifted:
            lead = (self._plan.lead or {})[loop]
            for each in dict.fromkeys((OUTER, loop)):
                for at, run in enumerate(self._problem.runs[each]):
                    self._words[f"{loop}.skew.{each}.{at}"] = run.strides[lead] % walk.width
        return cut

    def _steps(self, loop: str, walk: Walk, runs: tuple[Run, ...], tile: int, parts: int) -> Cut:
        """The last run is counted in tiles, so the last digit of a step's number is its tile."""
        size = runs[-1].size
        tiles = ceil_div(size + (walk.width - 1) * walk.shifted, tile)
        for at, digit in enumerate((*(run.size for run in runs[:-1]), tiles)):
            self._divisor(f"{loop}.{at}", digit)
        steps = elements(runs[:-1]) * tiles
        per_part, extra = deal(steps, parts)
        self._words |= {f"{loop}.end": size, f"{loop}.tile": tile}
        self._words |= {f"{loop}.per_part": per_part, f"{loop}.extra": extra}
        self._entries[loop] = walk
        self._reach = max(self._reach, size, steps)

        dims = {each.name: each.dims for each in self._problem.nest.loops}
        strides = {name: tuple(run.strides[name] for run in runs) for name in runs[0].strides}
        shape = tuple(run.size for run in runs)
        dims[OUTER] = self._problem.nest.outer
        return Cut(dims.get(loop, ()), shape, strides, walk.span, tile, tiles, size % tile)

    def _view(self, placed: Placed) -> None:
        name, loop = placed.view.name, placed.view.loop
        groups = {each: self._problem.runs[each] for each in (OUTER, loop) if each}
        groups |= {f"#{at}": runs for at, runs in enumerate(placed.gathered)}
        self._address(name, placed.offset, groups)
        for at, runs in enumerate(placed.gathered):
            self._words[f"{name}.#{at}.end"] = elements(runs)
            for run, each in enumerate(runs):
                self._words[f"{name}.#{at}.size.{run}"] = max(each.size, 1)
        ranks = tuple(map(len, placed.gathered))
        layout = self._layout(placed, groups)
        self._entries[name] = Access(placed.dtype, layout, placed.cell, loop, ranks)

    def _address(self, name: str, offset: int, groups: dict[str, tuple[Run, ...]]) -> None:
        self._words[f"{name}.offset"] = offset
        for group, runs in groups.items():
            self._words |= {
                f"{name}.{group}.{at}": run.strides[name] for at, run in enumerate(runs)
            }
        reach = sum(abs(run.strides[name]) * run.size for runs in groups.values() for run in runs)
        self._reach = max(self._reach, reach, *map(elements, groups.values()))

    def _layout(self, placed: Placed, groups: dict[str, tuple[Run, ...]]) -> Layout:
        name = placed.view.name
        loop = placed.view.loop if self._form is Form.ROWS else OUTER
        if loop is None or self._plan.walks[loop].lanes == 1:
            return Layout.REPEATED
        along, walk = groups[loop][-1], self._plan.walks[loop]
        if along.strides[name] != 1:
            return Layout.STRIDED if along.strides[name] else Layout.REPEATED
        if isinstance(self._device, Cpu) or not (placed.aligned and placed.in_memory):
            return Layout.ADJACENT
        lead = (self._plan.lead or {}).get(loop, "")
        others = (
            run for runs in groups.values() for run in runs if run is not along and run.size > 1
        )
        in_step = all(
            (run.strides[name] - run.strides.get(lead, 0)) % walk.width == 0 for run in others
        )
        return Layout.ALIGNED if in_step else Layout.ADJACENT

    def _partial_results(self) -> None:
        """Gives each reduction a view of the workspace, with an element for each row and part."""
        problem, parts = self._problem, self._plan.parts
        threads = self._plan.walks[problem.inner[0]].threads
        walk = Walk(1, threads=threads, long=parts > FLUSH_STEPS * threads)
        self._steps(PARTS, walk, (Run(parts, {}),), walk.span, 1)

        sizes = [run.size for run in problem.runs[OUTER]]
        if self._form is Form.ROWS:
            *strides, part_stride = row_major([*sizes, parts])
        else:
            part_stride, *strides = row_major([parts, *sizes])
        lanes = self._plan.walks[OUTER].lanes
        access = Access(
            DType.i64,
            Layout.ADJACENT if lanes > 1 else Layout.REPEATED,
            self._workspace.cell,
            PARTS,
        )
        for running in problem.nest.running:
            state = self._entries[running.name]
            assert isinstance(state, State)
            dtypes = (promote(problem.work, state.dtype), DType.i64)[: 1 + running.indexed]
            for component, dtype in enumerate(dtypes):
                name = f"{running.name}.{component}"
                outer = tuple(Run(n, {name: s}) for n, s in zip(sizes, strides, strict=True))
                offset = self._workspace.reserve(prod(sizes) * parts, dtype)
                self._address(
                    name, offset, {OUTER: outer, PARTS: (Run(parts, {name: part_stride}),)}
                )
                self._entries[name] = replace(access, dtype=dtype)
