"""Works out each view's strides along each loop of a nest, and merges the loops' axes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from opgen.core.dtypes import DType
from opgen.core.signature import repeats_dim
from opgen.runtime.geometry import ALIGNMENT, Geometry
from opgen.runtime.tiling.key import OUTER
from opgen.runtime.tiling.nest import Counts, Nest, Shift, View
from opgen.runtime.tiling.problem import Limit, Placed
from opgen.runtime.tiling.runs import Run, Runs, merge, row_major

Axes = Mapping[str, tuple[int, ...]]
"""A number for each axis of each dimension: its size, or a stride along it."""
Window = Mapping[str, tuple[range, ...]]
"""The part of each axis of some dimensions that one strip covers."""


@dataclass(frozen=True)
class Tensor:
    dtype: DType
    strides: Axes | None
    """None for a number."""
    cell: int
    offset: int = 0
    aligned: bool = True
    local: tuple[str, ...] = ()
    """The dimensions of which it holds only the current window."""


@dataclass(frozen=True)
class _Linear:
    """`constant`, plus each axis's coordinate times its stride."""

    strides: Axes
    constant: int = 0

    def plus(self, other: "_Linear", times: int = 1) -> "_Linear":
        strides = dict(self.strides)
        for dim, added in other.strides.items():
            own = strides.get(dim, (0,) * len(added))
            strides[dim] = tuple(a + times * b for a, b in zip(own, added, strict=True))
        return _Linear(strides, self.constant + times * other.constant)

    def terms(self, numbers: Mapping[str, Iterable[int]]) -> Iterator[int]:
        """Each stride times the number given for its axis."""
        for dim in self.strides.keys() & numbers.keys():
            yield from (s * n for s, n in zip(self.strides[dim], numbers[dim], strict=True))


class Addressing:
    """`axes` are the loops' sizes. They can be less than the call's: see `Window` and `sources`."""

    def __init__(
        self, geometry: Geometry, tensors: Mapping[str, Tensor], axes: Axes, window: Window
    ) -> None:
        self._geometry, self._tensors, self._axes = geometry, tensors, axes
        self._starts = {dim: [each.start for each in ranges] for dim, ranges in window.items()}
        self._placed: dict[str, Placed] = {}
        self._strides: dict[str, Axes] = {}

    def place(self, nest: Nest) -> tuple[dict[str, Placed], dict[str, Runs]]:
        for view in nest.views:
            if isinstance(view, Counts):
                self._add_positions(view, self._position([Shift(view.source, 1, view.source)]))
            else:
                self._add(view, self._tensors[view.source])
        axes = self._set_repeats_apart(nest.sums, nest.repeats) if nest.sums else self._axes
        runs = {OUTER: _runs(nest.outer, axes, self._strides, reorder=True)}
        for loop in nest.loops:
            inside = {
                n: s for n, s in self._strides.items() if self._placed[n].view.loop == loop.name
            }
            runs[loop.name] = _runs(loop.dims, axes, inside, reorder=not nest.scans)
        return self._placed, runs

    def _set_repeats_apart(self, gradient: str, moved: Sequence[tuple[str, int]]) -> Axes:
        """Moves the axes along which the gradient stays put to a dimension of their own."""
        repeats, dims = repeats_dim(gradient), [dim for dim, _ in moved]
        for name, strides in self._strides.items():
            along = tuple(strides[dim][at] if dim in strides else 0 for dim, at in moved)
            self._strides[name] = {**strides, repeats: along}
            view = self._placed[name].view
            if not set(view.varies).isdisjoint(dims):
                view = replace(view, varies=(*view.varies, repeats))
                self._placed[name] = replace(self._placed[name], view=view)
        sizes = tuple(self._axes[dim][at] for dim, at in moved)
        return {**without(self._axes, moved), repeats: sizes}

    def _from_window(self, linear: _Linear, local: tuple[str, ...] = ()) -> _Linear:
        if not self._starts:
            return linear
        starts = {dim: each for dim, each in self._starts.items() if dim not in local}
        return _Linear(linear.strides, linear.constant + sum(linear.terms(starts)))

    def _position(self, shifts: Iterable[Shift]) -> _Linear:
        position = _Linear({})
        for shift in shifts:
            if shift.per is None:
                term = _Linear({}, 1)
            elif shift.block is None:
                term = _Linear(dense(self._geometry.axes, (shift.per,)))
            else:
                term = _Linear({shift.per: (1, 0)})
            position = position.plus(term, self._geometry.integer(shift.amount))
        return self._from_window(position)

    def _add_positions(self, view: View, position: _Linear, limit: Limit | None = None) -> None:
        self._placed[view.name] = Placed(view, DType.i64, None, position.constant, limit=limit)
        self._strides[view.name] = position.strides

    def _add(self, view: View, tensor: Tensor) -> None:
        sizes, own = self._geometry.axes, tensor.strides or {}
        shifted = dict.fromkeys(shift.dim for shift in view.shifts)
        address = _Linear({d: s for d, s in own.items() if d not in (*shifted, *view.gathered)})
        # Along several axes, the only shift is the one that reverses each.
        mirrored = [
            dim for dim in shifted if len(sizes[dim]) != 1 + (dim in self._geometry.blocked)
        ]
        for dim in own.keys() & mirrored:
            last = sum((size - 1) * step for size, step in zip(sizes[dim], own[dim], strict=True))
            address = address.plus(_Linear({dim: own[dim]}, -last), -1)
        address = self._from_window(address, tensor.local)

        bounds: list[View] = []
        divided: list[tuple[str, int]] = []
        for dim in (each for each in shifted if each not in mirrored):
            position = self._position(shift for shift in view.shifts if shift.dim == dim)
            stride = next(filter(None, reversed(own.get(dim, ()))), 0)
            divisor = self._geometry.integer(dict(view.divisors).get(dim, 1))
            bound = Counts(f"{view.name}.bound.{len(bounds)}", dim, view.loop)
            if divisor == 1:
                address = address.plus(position, stride)
            else:
                divided.append((bound.name, stride))
            if divisor > 1 or self._can_leave(position, prod(sizes[dim])):
                bounds.append(bound)
                limit = Limit(min(prod(sizes[dim]) * divisor, 2**63 - 1), divisor, stride)
                self._add_positions(bound, position, limit)

        offset = tensor.offset + address.constant * tensor.dtype.itemsize
        self._strides[view.name] = address.strides
        self._placed[view.name] = Placed(
            view,
            tensor.dtype,
            tensor.cell,
            offset,
            aligned=tensor.aligned and offset % ALIGNMENT == 0 and not bounds,
            number=tensor.strides is None,
            gathered=tuple(
                _runs((d,), sizes, {view.name: own}, reorder=False) for d in view.gathered
            ),
            bounds=len(bounds),
            divided=tuple(divided),
        )

    def _can_leave(self, position: _Linear, size: int) -> bool:
        """A position that stays inside its dimension throughout this call needs no mask."""
        last = {dim: [max(n - 1, 0) for n in sizes] for dim, sizes in self._axes.items()}
        spans = list(position.terms(last))
        least = position.constant + sum(span for span in spans if span < 0)
        return least < 0 or position.constant + sum(span for span in spans if span > 0) >= size


def _runs(dims: tuple[str, ...], axes: Axes, views: Mapping[str, Axes], *, reorder: bool) -> Runs:
    each = (
        Run(size, {n: s[dim][axis] if dim in s else 0 for n, s in views.items()}, frozenset({dim}))
        for dim in dims
        for axis, size in enumerate(axes[dim])
    )
    return merge(each, list(views), reorder=reorder)


def without(axes: Axes, left_out: Sequence[tuple[str, int]]) -> Axes:
    """With a size of 1 for these axes."""
    return {
        dim: tuple(1 if (dim, at) in left_out else size for at, size in enumerate(sizes))
        for dim, sizes in axes.items()
    }


def count(axes: Axes, dims: tuple[str, ...]) -> int:
    return prod(size for dim in dims for size in axes[dim])


def dense(axes: Axes, dims: tuple[str, ...]) -> Axes:
    """The strides of a row-major tensor with these dimensions."""
    strides = iter(row_major([size for dim in dims for size in axes[dim]]))
    return {dim: tuple(next(strides) for _ in axes[dim]) for dim in dims}
