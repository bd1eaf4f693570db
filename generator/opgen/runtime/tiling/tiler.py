"""Binds an op's loop nests to one call, and lays out its workspace."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import assert_never

from opgen.core.dtypes import DType
from opgen.core.signature import BATCH
from opgen.core.terms import Term, resolve
from opgen.runtime.geometry import Geometry
from opgen.runtime.tiling import cpu, cuda
from opgen.runtime.tiling.device import Cpu, Cuda, Device
from opgen.runtime.tiling.encode import Encoder, Workspace
from opgen.runtime.tiling.key import OUTER, Access, Buffer, Entry, Layout, Scalar, State
from opgen.runtime.tiling.nest import Counts, Nest, View
from opgen.runtime.tiling.problem import Placed, Problem, choose_form
from opgen.runtime.tiling.record import Launch, Tiling
from opgen.runtime.tiling.runs import Run, Runs, merge, row_major

Axes = Mapping[str, tuple[int, ...]]

HOIST_REPEATS = 4
HOIST_ELEMENTS = {Cpu: 512, Cuda: 1 << 20}
"""An optional kernel runs if its values are used this often, in a loop of this many elements."""


@dataclass(frozen=True)
class _Tensor:
    dtype: DType
    strides: Axes
    cell: int | None
    offset: int = 0
    aligned: bool = True


class Tiler:
    """What an op's tiling function declares its nests to, in the order in which they run."""

    def __init__(self, geometry: Geometry, device: Device) -> None:
        self._geometry = geometry
        self._device = device
        self._cells = {name: cell for cell, name in enumerate(geometry.operands)}
        self._workspace = Workspace(cell=len(geometry.operands))
        self._launches: list[Launch] = []
        self._absent: dict[str, DType] = {}
        self._tensors = {
            name: _Tensor(operand.dtype, operand.strides, self._cells[name], 0, operand.aligned)
            for name, operand in geometry.operands.items()
            if operand.strides is not None
        }

    def add(self, nest: Nest) -> None:
        axes = self._axes(nest)
        if nest.serves is not None and not self._worth_hoisting(nest, axes):
            self._absent |= {each.name: self._resolve(each.dtype) for each in nest.temporaries}
            return
        for temporary in nest.temporaries:
            dtype = self._resolve(temporary.dtype)
            offset = self._workspace.reserve(_count(axes, temporary.dims), dtype)
            strides = _dense(axes, temporary.dims)
            self._tensors[temporary.name] = _Tensor(dtype, strides, self._workspace.cell, offset)
        if _count(axes, nest.outer):
            self._launches += self._encoder(self._problem(nest, axes)).launches()

    def finish(self) -> Tiling:
        return Tiling(tuple(self._launches), self._workspace.size)

    def _resolve(self, term: Term) -> DType:
        return resolve(term, self._geometry.dtypes, self._geometry.work)

    def _axes(self, nest: Nest) -> Axes:
        axes = self._geometry.axes
        if nest.sources is None or BATCH not in axes:
            return axes
        strides = [self._tensors[name].strides for name in nest.sources if name in self._tensors]
        batch = tuple(
            size if any(each[BATCH][axis] for each in strides) else min(size, 1)
            for axis, size in enumerate(axes[BATCH])
        )
        return {**axes, BATCH: batch}

    def _worth_hoisting(self, nest: Nest, axes: Axes) -> bool:
        uses = _count(self._geometry.axes, nest.serves or ())
        least = max(HOIST_REPEATS * _count(axes, nest.outer), HOIST_ELEMENTS[type(self._device)])
        return uses >= least

    def _problem(self, nest: Nest, axes: Axes) -> Problem:
        tensors = {
            view: _Tensor(DType.i64, _dense(axes, (view.source,)), None)
            if isinstance(view, Counts)
            else self._tensors[view.source]
            for view in nest.views
            if isinstance(view, Counts) or view.source in self._tensors
        }

        def runs(dims: tuple[str, ...], views: list[View], *, reorder: bool, walked: bool) -> Runs:
            def stride(view: View, dim: str, axis: int) -> int:
                strides = tensors[view].strides
                return (
                    strides[dim][axis] if dim in strides and walked != (dim in view.gathered) else 0
                )

            each = (
                Run(size, {view.name: stride(view, dim, axis) for view in views})
                for dim in dims
                for axis, size in enumerate(axes[dim])
            )
            return merge(each, [view.name for view in views], reorder=reorder)

        loops = {OUTER: runs(nest.outer, list(tensors), reorder=True, walked=True)}
        for loop in nest.loops:
            inside = [view for view in tensors if view.loop == loop.name]
            loops[loop.name] = runs(loop.dims, inside, reorder=not nest.ordered, walked=True)
        placed = {}
        for view, tensor in tensors.items():
            gathered = tuple(runs((d,), [view], reorder=False, walked=False) for d in view.gathered)
            placed[view.name] = Placed(
                view, tensor.dtype, tensor.cell, tensor.offset, tensor.aligned, gathered
            )
        keeps_all = isinstance(self._device, Cuda)
        kept = tuple(self._resolve(each.dtype) for each in nest.kept if each.costly or keeps_all)
        return Problem(nest, self._geometry.work, placed, loops, kept)

    def _encoder(self, problem: Problem) -> Encoder:
        match self._device:
            case Cpu():
                form, problem = choose_form(problem, cpu.register_lanes(problem, self._device))
                plan = cpu.plan(form, problem, self._device)
            case Cuda():
                form, problem = choose_form(problem, cuda.FORM_LANES)
                plan = cuda.plan(form, problem)
            case _:
                assert_never(self._device)
        return Encoder(form, problem, plan, self._device, self._workspace, self._entries(problem))

    def _entries(self, problem: Problem) -> dict[str, Entry]:
        """The frame's attributes that do not depend on how the loops are cut."""
        nest, geometry = problem.nest, self._geometry
        entries: dict[str, Entry] = dict(geometry.switches)
        for cell, (name, dtype) in enumerate(geometry.scalars.items(), self._workspace.cell + 2):
            entries[name] = Scalar(dtype, cell)
        entries |= {name: self._resolve(term) for name, term in nest.dtypes.items()}
        entries |= {r.name: State(self._resolve(r.dtype), r.loop, r.phase) for r in nest.running}
        entries |= {k.name: Buffer(self._resolve(k.dtype), k.loop) for k in nest.kept}
        for view in nest.views:
            if view.name in problem.views:
                continue
            if operand := geometry.operands.get(view.source):
                entries[view.name] = Access(operand.dtype, Layout.NUMBER, self._cells[view.source])
            else:
                entries[view.name] = Access(self._absent[view.source], Layout.ABSENT, None)
        return entries


def _count(axes: Axes, dims: tuple[str, ...]) -> int:
    return prod(size for dim in dims for size in axes[dim])


def _dense(axes: Axes, dims: tuple[str, ...]) -> Axes:
    """The strides of a row-major tensor with these dimensions."""
    strides = iter(row_major([size for dim in dims for size in axes[dim]]))
    return {dim: tuple(next(strides) for _ in axes[dim]) for dim in dims}
