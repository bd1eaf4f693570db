"""Binds an op's dimensions to the axes of a call's tensors."""

from collections.abc import Mapping, Sequence
from math import prod

from opgen.core.dtypes import DType
from opgen.core.errors import ShapeError
from opgen.core.signature import BATCH, Signature, Tensor
from opgen.runtime import formulas
from opgen.runtime.layout import row_major
from opgen.runtime.scalars import Scalar
from opgen.runtime.tensor_type import Size

Shape = tuple[Size, ...]
Axes = dict[str, Sequence[int]]
"""Which axes of one tensor each of its dimensions takes. A negative one is an added leading 1."""


class Dimensions:
    """The sizes of each dimension's axes, and where those axes stand in each tensor."""

    def __init__(
        self,
        signature: Signature,
        shapes: Mapping[str, Shape],
        axis: tuple[int, ...] | None,
        keepdims: bool,
    ) -> None:
        """`shapes` holds each input that was given and each `shape` parameter, by name."""
        self.sizes: dict[str, Shape] = {BATCH: ()}
        self._signature = signature
        self._shapes = shapes
        self._keepdims = keepdims
        self.places: dict[str, Axes] = {}
        self._sources: dict[str, list[str]] = {}
        self._fixed: set[str] = set()
        """Dimensions in which a size of 1 is final, because some tensor cannot be repeated."""
        declared = {tensor.name: tensor for tensor in signature.inputs}
        # A `shape` parameter is to `...` what an input declared `[...!]` is.
        given = [declared.get(n) or Tensor(n, DType.bool, (BATCH,), exact=True) for n in shapes]
        self._rank, self._placed = self._place(given, axis) if signature.axis else (0, ())
        for tensor in given:
            self._bind(tensor)
        for tensor in signature.inputs[len(signature.cotangents) :]:
            for dim in tensor.dims:
                self.sizes.setdefault(dim, (1,))

    def size(self, dim: str) -> Size:
        return _product(self.sizes[dim])

    def define(self, dim: str, size: Size) -> None:
        if isinstance(size, int) and size < 0:
            raise ShapeError(f"{dim} cannot be negative, but comes to {size}")
        if not self._meet(dim, (size,), repeats=False):
            raise ShapeError(f"{dim} must be {size}, but is {self._account(dim)}")

    def output_shape(self, output: Tensor) -> Shape:
        """Also notes where the output's dimensions stand, for `strides`."""
        batch = self.sizes[BATCH]
        if self._is_placed(output):
            dim = output.dims[-1]
            if len(self.sizes[dim]) != len(self._placed):
                raise ShapeError(f"{dim} is one axis of `{output.name}`, so give exactly one")
            rank = len(batch) + len(self._placed)
            axes = self._placed_axes(dim, rank)
        elif self._keepdims and output.dims == (BATCH,):
            rank = len(batch) + len(self._placed)
            axes = {BATCH: self._unplaced(rank)}
        else:
            rank = sum(len(batch) if dim == BATCH else 1 for dim in output.dims)
            axes = _in_order(output.dims, rank)
        self.places[output.name] = axes
        shape: list[Size] = [1] * rank
        for dim, places in axes.items():
            sizes = self.sizes[dim] if len(places) == len(self.sizes[dim]) else (self.size(dim),)
            for place, size in zip(places, sizes, strict=True):
                shape[place] = size
        return tuple(shape)

    def shape_like(self, output: str, given: str) -> Shape:
        """The same for an output that has an input's own shape."""
        self.places[output] = self.places[given]
        return self._shapes[given]

    def strides(
        self, name: str, shape: Shape, strides: Sequence[int]
    ) -> dict[str, tuple[int, ...]]:
        """A tensor's strides along the axes of each of its dimensions; 0 where it does not move."""
        found = {}
        for dim, axes in self.places[name].items():
            sizes = self.sizes[dim]
            own = [strides[axis] if axis >= 0 and shape[axis] != 1 else 0 for axis in axes]
            if dim == BATCH or len(own) == len(sizes):
                found[dim] = (0,) * (len(sizes) - len(own)) + tuple(own)
            else:
                split = zip(sizes, row_major(sizes, own[0] if own else 0), strict=True)
                found[dim] = tuple(0 if size == 1 else stride for size, stride in split)
        return found

    def _is_placed(self, tensor: Tensor) -> bool:
        """Whether the `axis` parameter says where its named dimension stands."""
        return bool(self._signature.axis) and len(tensor.dims) == 2 and tensor.dims[0] == BATCH

    def _place(
        self, given: Sequence[Tensor], axis: tuple[int, ...] | None
    ) -> tuple[int, tuple[int, ...]]:
        """The rank that `axis` refers to, and its axes in order, counted from the end."""
        ranks = [len(self._shapes[x.name]) for x in given if self._is_placed(x)]
        if not ranks:
            batches = [
                len(self._shapes[x.name]) - len(x.dims) + 1 for x in given if BATCH in x.dims
            ]
            ranks = [max([0, *batches]) + (1 if axis is None else len(axis))]
        rank = max(ranks)
        if axis is None:
            return rank, tuple(range(-rank, 0))
        name = self._signature.axis and self._signature.axis.name
        for each in axis:
            if not -rank <= each < rank:
                axes = f"the axes {-rank} to {rank - 1}" if rank else "no axes"
                raise ShapeError(f"`{name}` is {each}, but a tensor of rank {rank} has {axes}")
        placed = sorted({each % rank - rank for each in axis})
        if len(placed) != len(axis):
            raise ShapeError(f"`{name}` must name each axis once, but is {axis}")
        return rank, tuple(placed)

    def _placed_axes(self, dim: str, rank: int) -> Axes:
        return {BATCH: self._unplaced(rank), dim: [rank + each for each in self._placed]}

    def _unplaced(self, rank: int) -> list[int]:
        return [rank + i for i in range(-max(rank, self._rank), 0) if i not in self._placed]

    def _input_axes(self, tensor: Tensor, shape: Shape) -> Axes:
        dims, rank = tensor.dims, len(shape)
        if self._is_placed(tensor):
            if rank == 1 and self._placed:
                return {BATCH: (), dims[1]: (0,)}
            return self._placed_axes(dims[1], rank)
        if len(dims) == 1 and rank == len(self._placed) > 1:
            placed = (x.dims[1] for x in self._signature.inputs if self._is_placed(x))
            if dims[0] in placed:
                return {dims[0]: range(rank)}
        named = len(dims) - (BATCH in dims)
        if rank < named or (rank > named and BATCH not in dims):
            expected = f"at least {named}" if BATCH in dims else named
            raise ShapeError(
                f"`{tensor.name}` is declared [{', '.join(dims)}], so it must have rank "
                f"{expected}, but has shape {shape}"
            )
        return _in_order(dims, rank)

    def _bind(self, tensor: Tensor) -> None:
        name, shape = tensor.name, self._shapes[tensor.name]
        self.places[name] = self._input_axes(tensor, shape)
        for dim, axes in self.places[name].items():
            sizes = tuple([shape[axis] if axis >= 0 else 1 for axis in axes])
            repeats = not tensor.exact if dim == BATCH else dim in tensor.repeatable
            if not self._meet(dim, sizes, repeats):
                verb = "broadcast with" if dim == BATCH else "match"
                exact = dim == BATCH and (tensor.exact or dim in self._fixed)
                raise ShapeError(
                    f"`{name}` of shape {shape} has {dim} = {_show(dim, sizes)}, which does not "
                    f"{verb} {self._account(dim)}"
                    + (": an input declared `...!` is never repeated" if exact else "")
                )
            self._sources.setdefault(dim, []).append(name)

    def _meet(self, dim: str, new: Shape, repeats: bool) -> bool:
        """Takes in one more claim about a dimension, unless it contradicts the earlier ones."""
        old, grows = self.sizes.get(dim, new), dim not in self._fixed
        if dim == BATCH or len(old) == len(new):
            pairs = zip(_padded(old, len(new)), _padded(new, len(old)), strict=True)
            met = [_agree(a, grows, b, repeats) for a, b in pairs]
        else:
            # One tensor has the dimension as a single axis, and another has it as several.
            several = new if len(old) == 1 else old
            total = _agree(_product(old), grows, _product(new), repeats)
            split = total is not None and _agree(_product(several), False, total, False) is not None
            met = [*several] if split else [total]
        sizes = tuple([size for size in met if size is not None])
        if len(sizes) < len(met):
            return False
        self.sizes[dim] = sizes
        if not repeats:
            self._fixed.add(dim)
        return True

    def _account(self, dim: str) -> str:
        sources = (f"`{name}` of shape {self._shapes[name]}" for name in self._sources[dim])
        return f"{_show(dim, self.sizes[dim])} from {' and '.join(sources)}"


def can_be_equal(a: Shape, b: Shape) -> bool:
    pairs = zip(a, b, strict=False)
    return len(a) == len(b) and all(_agree(m, False, n, False) is not None for m, n in pairs)


def to_scalar(size: Size) -> Scalar:
    return Scalar(formulas.symbol(size) if isinstance(size, str) else size, DType.i64)


def to_size(scalar: Scalar) -> Size:
    value = scalar.value
    return formulas.spell(value) if isinstance(value, formulas.Formula) else int(value.real)


def _agree(a: Size, a_repeats: bool, b: Size, b_repeats: bool) -> Size | None:
    """The size on which two claims agree. A symbolic one agrees with any, for now."""
    if a == b or (b == 1 and b_repeats):
        return a
    if a == 1 and a_repeats:
        return b
    if isinstance(a, int):
        return a if isinstance(b, str) else None
    return b if isinstance(b, int) or (a_repeats and not b_repeats) else a


def _product(sizes: Shape) -> Size:
    if len(sizes) == 1:
        return sizes[0]
    known = prod([size for size in sizes if isinstance(size, int)])
    symbols = [to_scalar(size) for size in sizes if isinstance(size, str)]
    if not symbols or known == 0:
        return known
    total = symbols[0]
    for factor in (*symbols[1:], known):
        total = total * factor
    return to_size(total)


def _in_order(dims: tuple[str, ...], rank: int) -> Axes:
    axes: Axes = {}
    start = 0
    for dim in dims:
        stop = start + (rank - len(dims) + 1 if dim == BATCH else 1)
        axes[dim], start = range(start, stop), stop
    return axes


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def _show(dim: str, sizes: Shape) -> str:
    return str(sizes[0] if len(sizes) == 1 and dim != BATCH else sizes)
