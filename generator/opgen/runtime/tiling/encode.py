"""Turns a plan into launches: the key that a kernel is compiled for, and the words it reads."""

from math import prod

from opgen.core.dtypes import DType, promote
from opgen.runtime.tiling import cpu, cuda
from opgen.runtime.tiling.device import Cpu, Device
from opgen.runtime.tiling.distance import PREFETCHER_REACH
from opgen.runtime.tiling.forms import crossing_run
from opgen.runtime.tiling.key import (
    OUTER,
    PARTS,
    Access,
    Entry,
    Form,
    Key,
    Layout,
    Panel,
    Scalar,
    Walk,
    flush_steps,
)
from opgen.runtime.tiling.nest import Writes
from opgen.runtime.tiling.problem import Limit, Placed, Plan, Problem
from opgen.runtime.tiling.record import Cut, Launch
from opgen.runtime.tiling.runs import (
    Run,
    Runs,
    ceil_div,
    deal,
    elements,
    merge,
    reciprocal,
    round_up,
    row_major,
)
from opgen.runtime.tiling.turning import SQUARE, copy_shape
from opgen.runtime.tiling.workspace import CACHE_LINE, Workspace

NARROW_LIMIT = 1 << 30
"""Below this, offsets and counts fit 32-bit indices with room for the lanes past a run's end."""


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
        self._count = 0
        """The greatest number of steps or units."""
        self._reach = 0
        """The greatest size, position or offset."""

    def launches(self) -> list[Launch]:
        nest, plan = self._problem.nest, self._plan
        cuts = {loop: self._loop(loop, walk) for loop, walk in plan.walks.items()}
        for placed in self._problem.views.values():
            self._view(placed)
        if self._problem.resumes is not None:
            self._words["resumes"] = int(self._problem.resumes)
        if not plan.phased:
            return [self._launch(cuts, 1, None, last=True)]

        last = nest.phases - 1
        if not nest.scatters:
            self._partial_results()
            last = max([last, *(running.phase + 1 for running in nest.running)])
        # A phase after the last sweep only combines the parts, so it is not split itself.
        return [
            self._launch(cuts, plan.parts if phase < nest.phases else 1, phase, last=phase == last)
            for phase in range(last + 1)
        ]

    def _launch(self, cuts: dict[str, Cut], parts: int, phase: int | None, *, last: bool) -> Launch:
        problem, plan, device, outer = self._problem, self._plan, self._device, cuts[OUTER]
        total = prod(_tile_counts(outer)) * parts
        small = max(self._count, total) < NARROW_LIMIT
        if isinstance(device, Cpu):
            # A launch that only combines parts does one step for each, and not a whole sweep.
            share = 1 if parts == plan.parts else plan.parts / problem.longest
            blocks = cpu.blocks(problem, total, device, share)
            wide = True
            self._panels(blocks)
        else:
            blocks = cuda.blocks(plan, total)
            wide = device.wide_indices or not small or self._reach >= NARROW_LIMIT
            small = not wide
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
            workspace=self._workspace.cell,
            threads=plan.threads,
            index_bits=64 if wide else 32,
            phase=phase,
            small=small,
            last=last,
            lasting=plan.lasting,
            words=tuple(self._words),
        )
        return Launch(
            kernel=problem.nest.kernel,
            key=key,
            blocks=blocks,
            threads=plan.threads,
            total=total,
            per_block=per_block,
            extra=extra,
            outer=outer,
            inner=tuple(cuts[loop] for loop in problem.inner),
            parts=parts,
            # A shift by a huge attribute wraps, as the language's integers do.
            words=tuple((word + 2**63) % 2**64 - 2**63 for word in self._words.values()),
            weighed=problem.weighed,
        )

    def _digits(self, *, split: bool) -> tuple[str, ...]:
        """Orders the units so that those that follow each other touch neighbouring memory."""
        rank = self._plan.walks[OUTER].rank
        digits = [f"{OUTER}.{run}" for run in self._plan.order or reversed(range(rank))]
        plain = self._form is Form.POINTWISE and not self._plan.walks[OUTER].patched
        crossing = crossing_run(self._problem) if plain else None
        if crossing is not None:
            digits.insert(0, digits.pop(rank - 1 - crossing))
        if split:
            digits.insert(0 if self._form is Form.ROWS else self._plan.lasting or 1, "part")
        return tuple(digits)

    def _divisor(self, name: str, value: int) -> None:
        value = max(value, 1)
        multiplier, shift = reciprocal(value) if value < NARROW_LIMIT else (0, 0)
        self._words |= {name: value, f"{name}.multiplier": multiplier, f"{name}.shift": shift}

    def _loop(self, loop: str, walk: Walk) -> Cut:
        problem, plan = self._problem, self._plan
        runs = problem.runs[loop]
        if loop == OUTER:
            cut = _cut(problem.nest.outer, runs, walk, plan.tile, plan.depth)
        else:
            dims = next(each.dims for each in problem.nest.loops if each.name == loop)
            cut = _cut(dims, runs, walk, walk.span)
        self._steps(loop, walk, cut, 1 if loop == OUTER else plan.parts)
        if walk.copies > 1 or walk.patched:
            self._words |= {"rows": runs[-2].size, "depth": plan.depth}
        for each in dict.fromkeys((OUTER, loop)) if walk.shifted else ():
            for at, run in enumerate(problem.runs[each]):
                self._words[f"{loop}.skew.{each}.{at}"] = run.strides[plan.lead[loop]] % walk.width
        return cut

    def _steps(self, loop: str, walk: Walk, cut: Cut, parts: int) -> None:
        counts = _tile_counts(cut)
        for at, digit in enumerate(counts):
            self._divisor(f"{loop}.{at}", digit)
        per_part, extra = deal(prod(counts), parts)
        self._words |= {f"{loop}.end": cut.shape[-1], f"{loop}.tile": cut.tile}
        self._words |= {f"{loop}.per_part": per_part, f"{loop}.extra": extra}
        self._entries[loop] = walk
        self._count, self._reach = max(self._count, prod(counts)), max(self._reach, *cut.shape)

    def _view(self, placed: Placed) -> None:
        name, loop, runs = placed.view.name, placed.view.loop, self._problem.runs
        groups = {each: runs[each] for each in (OUTER, loop) if each}
        groups |= {f"#{at}": each for at, each in enumerate(placed.gathered)}
        limits = (self._problem.views[bound].limit for bound, _ in placed.divided)
        beyond = sum(abs(each.stride) * each.end // each.divisor for each in limits if each)
        self._address(name, placed.offset, groups, beyond)
        for at, gathered in enumerate(placed.gathered):
            self._words[f"{name}.#{at}.end"] = elements(gathered)
            for run, each in enumerate(gathered):
                self._words[f"{name}.#{at}.size.{run}"] = max(each.size, 1)
        if placed.cell is None:
            self._reach += abs(placed.offset)
        if placed.limit is not None:
            self._bound(placed, placed.limit)

        blocked = self._form is Form.BLOCKED
        self._entries[name] = Access(
            placed.dtype,
            self._layout(placed, groups),
            placed.cell,
            loop,
            gathered=tuple(map(len, placed.gathered)),
            dense=tuple(
                isinstance(self._device, Cpu) and [run.strides[name] for run in each] == [1]
                for each in placed.gathered
            ),
            # A split kernel also computes positions from results that it does not have yet.
            inside=placed.view.inside and not self._plan.phased,
            bounds=placed.bounds,
            divided=placed.limit is not None and placed.limit.divisor > 1,
            shared=blocked and placed.stays_along(runs[OUTER][-2]),
            flat=loop is not None and self._is_flat(name, loop),
            panel=self._plan.panels.get(name),
            spacing=self._spacing(placed),
            written=isinstance(placed.view, Writes),
            stream=self._plan.streams.get(name),
        )

    def _spacing(self, placed: Placed) -> int | None:
        loop = self._vector_loop(placed)
        run = self._problem.runs[loop][-1] if loop and isinstance(self._device, Cpu) else None
        return run.strides[placed.view.name] if run and placed.is_spaced_along(run) else None

    def _is_flat(self, name: str, loop: str) -> bool:
        runs = self._problem.runs[loop]
        alone = merge(runs, [name], reorder=False)
        return len(alone) < len(runs) and len(alone) == self._plan.walks[loop].span == 1

    def _bound(self, placed: Placed, limit: Limit) -> None:
        """A vector's lanes are all inside if its first, plus `low`, is from 0 to below `room`."""
        name, loop = placed.view.name, self._vector_loop(placed)
        step = self._problem.runs[loop][-1].strides[name] if loop else 0
        span = step * (self._plan.walks[loop].lanes - 1) if loop else 0
        self._words |= {f"{name}.limit": limit.end, f"{name}.low": min(span, 0)}
        self._words[f"{name}.room"] = max(limit.end - abs(span), 0)
        self._reach = max(self._reach, limit.end)
        if limit.divisor > 1:
            self._divisor(f"{name}.divisor", limit.divisor)
            multiples = sum(1 << lane for lane in range(0, 64, limit.divisor))
            self._words |= {f"{name}.stride": limit.stride, f"{name}.multiples": multiples}
            self._count = max(self._count, limit.end + limit.divisor)

    def _address(self, name: str, offset: int, groups: dict[str, Runs], beyond: int = 0) -> None:
        """`beyond` is how far it reaches in ways that no run shows."""
        self._words[f"{name}.offset"] = offset
        for group, runs in groups.items():
            self._words |= {
                f"{name}.{group}.{at}": run.strides[name] for at, run in enumerate(runs)
            }
        reach = sum(abs(run.strides[name]) * run.size for runs in groups.values() for run in runs)
        self._reach = max(self._reach, reach + beyond)

    def _vector_loop(self, placed: Placed) -> str | None:
        """The loop along which the view's lanes lie, if it has several."""
        loop = placed.view.loop if self._form is Form.ROWS else OUTER
        return loop if loop and self._plan.walks[loop].lanes > 1 else None

    def _layout(self, placed: Placed, groups: dict[str, Runs]) -> Layout:
        name, loop = placed.view.name, self._vector_loop(placed)
        if placed.number:
            return Layout.NUMBER
        if loop is None:
            return Layout.REPEATED
        along, walk = groups[loop][-1], self._plan.walks[loop]
        if isinstance(self._device, Cpu) and placed.is_dilated_along(along):
            return Layout.DILATED
        if along.strides[name] != 1:
            return Layout.STRIDED if along.strides[name] else Layout.REPEATED
        if isinstance(self._device, Cpu) or not placed.aligned:
            return Layout.ADJACENT
        lead = self._plan.lead.get(loop, "")
        others = (
            run for runs in groups.values() for run in runs if run is not along and run.size > 1
        )
        skews = ((run.strides[name] - run.strides.get(lead, 0)) % walk.width for run in others)
        return Layout.ADJACENT if any(skews) else Layout.ALIGNED

    def _panels(self, blocks: int) -> None:
        """Each block of the CPU packs its own, at a cache line of the workspace."""
        problem = self._problem
        sizes = {}
        for name, panel in self._plan.panels.items():
            placed = problem.views[name]
            if panel is Panel.TURNED:
                rows, pitch = copy_shape(self._form, problem, self._plan, placed)
                self._words[f"{name}.pitch"] = pitch
                sizes[name] = rows * pitch * placed.dtype.itemsize
            else:
                steps = self._part_steps(placed) + SQUARE * (panel is Panel.TURNED_LANES)
                lane_bytes = promote(problem.work, placed.dtype).itemsize
                sizes[name] = steps * self._plan.walks[OUTER].lanes * lane_bytes
        for name, placed in problem.views.items():
            if placed.view.loop and self._plan.walks[placed.view.loop].tabled:
                sizes[f"{name}.table"] = self._part_steps(placed) * DType.i64.itemsize
        for name, least in sizes.items():
            size = round_up(least, 2 * CACHE_LINE) + PREFETCHER_REACH * (blocks > 1)
            offset = self._workspace.reserve(blocks * size + CACHE_LINE, DType.u8)
            self._words |= {f"{name}.panel": offset, f"{name}.panel.size": size}

    def _part_steps(self, placed: Placed) -> int:
        return ceil_div(elements(self._problem.runs[str(placed.view.loop)]), self._plan.parts)

    def _partial_results(self) -> None:
        """Gives each reduction a view of the workspace, with an element for each row and part."""
        problem, parts = self._problem, self._plan.parts
        threads = self._plan.walks[problem.inner[0]].threads
        walk = Walk(1, threads=threads, long=parts > flush_steps(self._form) * threads)
        self._steps(PARTS, walk, _cut((), (Run(parts, {}),), walk, walk.span), 1)

        sizes = [run.size for run in problem.runs[OUTER]]
        if self._form is Form.ROWS:
            *strides, part_stride = row_major([*sizes, parts])
        else:
            part_stride, *strides = row_major([parts, *sizes])
        outer_walk = self._plan.walks[OUTER]
        layout = Layout.ADJACENT if outer_walk.lanes > 1 else Layout.REPEATED
        layout = Layout.ALIGNED if outer_walk.even else layout
        for running, folded in zip(problem.nest.running, problem.running, strict=True):
            dtypes = (promote(problem.work, folded), DType.i64)[: 1 + running.indexed]
            for member, dtype in enumerate(dtypes):
                name = f"{running.name}.{member}"
                outer = tuple(Run(n, {name: s}) for n, s in zip(sizes, strides, strict=True))
                offset = self._workspace.reserve(prod(sizes) * parts, dtype)
                self._address(
                    name, offset, {OUTER: outer, PARTS: (Run(parts, {name: part_stride}),)}
                )
                self._entries[name] = Access(dtype, layout, self._workspace.cell, PARTS)


def _cut(dims: tuple[str, ...], runs: Runs, walk: Walk, tile: int, depth: int = 1) -> Cut:
    strides = {name: tuple(run.strides[name] for run in runs) for name in runs[0].strides}
    size = runs[-1].size
    tiles = ceil_div(size + (walk.width - 1) * walk.shifted, tile)
    shape = tuple(run.size for run in runs)
    return Cut(dims, shape, strides, walk.span, tile, tiles, size % tile, depth)


def _tile_counts(cut: Cut) -> list[int]:
    """How many tiles lie along each run: the digits of a step's or a unit's number."""
    *slower, _ = cut.shape
    return [*slower[:-1], *(ceil_div(size, cut.depth) for size in slower[-1:]), cut.tiles]
