"""Turns an op's loop nests into the launches of one call, and lays out its workspace."""

from dataclasses import replace
from math import prod
from typing import assert_never

from opgen.core.dtypes import DType, promote
from opgen.core.signature import BATCH
from opgen.core.terms import Term, resolve
from opgen.runtime.geometry import Geometry
from opgen.runtime.tiling import cpu, cuda
from opgen.runtime.tiling.addressing import Addressing, Axes, Tensor, Window, count, dense, without
from opgen.runtime.tiling.device import Cpu, Cuda, Device
from opgen.runtime.tiling.encode import Encoder
from opgen.runtime.tiling.forms import choose_form
from opgen.runtime.tiling.key import Access, Buffer, Entry, Layout, Scalar, State
from opgen.runtime.tiling.nest import Counts, Nest, View, Writes
from opgen.runtime.tiling.problem import Problem, carried_name
from opgen.runtime.tiling.record import Launch, Tiling
from opgen.runtime.tiling.selection import Selected, select
from opgen.runtime.tiling.strips import Strips, carrying, cut_into_strips, touched
from opgen.runtime.tiling.workspace import Workspace

HOIST_REPEATS, CHEAP_HOIST_REPEATS = 4, 128
HOIST_ELEMENTS = {Cpu: 512, Cuda: 1 << 20}
"""An optional kernel runs if its values are used this often, in a loop of this many elements."""


class Tiler:
    """What an op's tiling function declares its nests to, in the order in which they run."""

    def __init__(self, geometry: Geometry, device: Device) -> None:
        self._geometry = geometry
        self._device = device
        self._declared: list[Nest] = []
        self._nests: list[Nest] = []
        self._selected: dict[str, Selected] = {}
        self._workspace = Workspace(cell=len(geometry.operands))
        self._tensors: dict[str, Tensor] = {}

    def add(self, nest: Nest) -> None:
        """An optional nest comes just before the one that it serves."""
        if all(self._geometry.switches[name] == value for name, value in nest.when):
            self._declared.append(nest)

    def finish(self) -> Tiling:
        shifts = (shift for nest in self._declared for view in nest.views for shift in view.shifts)
        for dim, size in {s.per: s.block for s in shifts if s.per and s.block is not None}.items():
            self._geometry = self._geometry.in_blocks(dim, self._geometry.integer(size))
        for cell, (name, operand) in enumerate(self._geometry.operands.items()):
            self._tensors[name] = Tensor(operand.dtype, operand.strides, cell, 0, operand.aligned)
        selected = select(self._declared, self._geometry, self._worth_hoisting)
        self._selected = {each.nest.kernel: each for each in selected}
        self._nests = [each.nest for each in selected]
        self._nests = [nest for nest in self._nests if not self._spare_copy(nest)]
        strips = self._strips()
        self._reserve(strips)
        self._reserve_carried(strips)
        launches = [each for step in strips.steps for each in self._launches(*step)]
        return Tiling(tuple(launches), self._workspace.size)

    def _spare_copy(self, nest: Nest) -> bool:
        """Has an output serve as the temporary that it would be a copy of, if they are alike."""
        if not nest.copies:
            return False
        source, target = (view.source for view in nest.views)
        filler = next(n for n in self._nests if any(t.name == source for t in n.temporaries))
        alike = self._resolve(filler.temporaries[0].dtype) is self._tensors[target].dtype
        if alike and filler.sources is None:
            self._tensors[source] = self._tensors[target]
        return source in self._tensors

    def _resolve(self, term: Term) -> DType:
        return resolve(term, self._geometry.dtypes, self._geometry.work)

    def _axes(self, nest: Nest, window: Window) -> Axes:
        """The sizes that the nest's loops have."""
        axes = dict(self._geometry.axes)
        axes |= {dim: tuple(map(len, ranges)) for dim, ranges in window.items()}
        if nest.sources is not None:
            strides = [each for name in nest.sources if (each := self._tensors[name].strides)]
            axes[BATCH] = tuple(
                size if any(each[BATCH][axis] for each in strides) else min(size, 1)
                for axis, size in enumerate(axes[BATCH])
            )
        return axes

    def _worth_hoisting(self, nest: Nest) -> bool:
        computed = count(self._axes(nest, {}), nest.outer)
        repeats = CHEAP_HOIST_REPEATS if nest.cheap else HOIST_REPEATS
        least = max(repeats * computed, HOIST_ELEMENTS[type(self._device)])
        return count(self._geometry.axes, nest.serves or ()) >= least

    def _strips(self) -> Strips:
        sizes = {
            each.name: count(self._axes(nest, {}), each.dims) * self._resolve(each.dtype).itemsize
            for nest in self._nests
            for each in nest.temporaries
            if each.name not in self._tensors
        }
        axes = self._geometry.axes
        job = sum(
            operand.dtype.itemsize
            * prod(
                n
                for d, s in operand.strides.items()
                for n, step in zip(axes[d], s, strict=True)
                if step
            )
            for operand in self._geometry.operands.values()
            if sizes and operand.strides is not None
        )
        return cut_into_strips(self._nests, sizes, axes, job, self._device)

    def _reserve(self, strips: Strips) -> None:
        """A temporary gives up its room after the last step that touches it."""
        lives: dict[str, range] = {}
        for at, (nest, _) in enumerate(strips.steps):
            lives |= {n: range(lives[n].start if n in lives else at, at + 1) for n in touched(nest)}
        for nest in self._nests:
            for each in (t for t in nest.temporaries if t.name not in self._tensors):
                window, dtype = strips.held.get(each.name, {}), self._resolve(each.dtype)
                axes = self._axes(nest, window)
                offset = self._workspace.reserve(count(axes, each.dims), dtype, lives[each.name])
                strides, cell = dense(axes, each.dims), self._workspace.cell
                self._tensors[each.name] = Tensor(dtype, strides, cell, offset, local=tuple(window))

    def _reserve_carried(self, strips: Strips) -> None:
        """The sums that go on from strip to strip."""
        for nest, window in strips.steps:
            carries = carrying(nest, window, self._geometry.axes)
            for each in nest.running if carries else ():
                if (name := carried_name(f"{nest.kernel}.{each.name}")) not in self._tensors:
                    axes = without(self._axes(nest, {}), nest.repeats)
                    dtype = promote(self._geometry.work, self._resolve(each.dtype))
                    offset = self._workspace.reserve(count(axes, nest.outer), dtype)
                    strides, cell = dense(axes, nest.outer), self._workspace.cell
                    self._tensors[name] = Tensor(dtype, strides, cell, offset)

    def _launches(self, nest: Nest, window: Window) -> list[Launch]:
        axes, device = self._axes(nest, window), self._device
        if not (nest.sums or count(axes, nest.outer)):
            return []
        unused = self._selected[nest.kernel].unused
        opens, closes = (carried := carrying(nest, window, self._geometry.axes)) or (True, True)
        if carried:
            early = () if closes else tuple(each for each in nest.views if isinstance(each, Writes))
            names = (carried_name(each.name) for each in nest.running)
            added = (View(name, f"{nest.kernel}.{name}") for name in names)
            nest = replace(nest, views=(*(v for v in nest.views if v not in early), *added))
            unused += early
        views, runs = Addressing(self._geometry, self._tensors, axes, window).place(nest)
        kept = (each for each in nest.kept if each.costly or isinstance(device, Cuda))
        problem = Problem(
            nest,
            self._geometry.work,
            views,
            runs,
            kept=tuple(self._resolve(each.dtype) for each in kept),
            running=tuple(self._resolve(each.dtype) for each in nest.running),
            declined=self._selected[nest.kernel].declined,
            resumes=not opens if carried else None,
        )
        match device:
            case Cpu():
                form, problem = choose_form(problem, cpu.vectors(problem, device))
                plan = cpu.plan(form, problem, device)
            case Cuda():
                form, problem = choose_form(problem, cuda.vectors(problem))
                plan = cuda.plan(form, problem)
            case _:
                assert_never(device)
        with self._workspace.scratch():
            return Encoder(
                form, problem, plan, device, self._workspace, self._entries(problem, unused)
            ).launches()

    def _entries(self, problem: Problem, unused: tuple[View, ...]) -> dict[str, Entry]:
        """The frame's attributes that do not depend on how the loops are cut."""
        nest, geometry = problem.nest, self._geometry
        entries: dict[str, Entry] = dict(geometry.switches)
        for cell, (name, dtype) in enumerate(geometry.scalars.items(), self._workspace.cell + 2):
            entries[name] = Scalar(dtype, cell)
        entries |= {name: self._resolve(term) for name, term in nest.dtypes.items()}
        entries |= {
            r.name: State(self._resolve(r.dtype), r.loop, r.phase, nest.scans) for r in nest.running
        }
        entries |= {k.name: Buffer(self._resolve(k.dtype), k.loop) for k in nest.kept}
        for view in unused:
            entries[view.name] = Access(self._dtype_of(view), Layout.ABSENT, None)
        return entries

    def _dtype_of(self, view: View) -> DType:
        if isinstance(view, Counts):
            return DType.i64
        if view.source in self._tensors:
            return self._tensors[view.source].dtype
        declared = (each for nest in self._declared for each in nest.temporaries)
        return self._resolve(next(each.dtype for each in declared if each.name == view.source))
