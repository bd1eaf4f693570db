"""A call after its checks, reduced to what tiling depends on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from opgen.core.dtypes import DType

ALIGNMENT = 16
"""Bytes in the widest access that needs an aligned address."""


@dataclass(frozen=True)
class Operand:
    """An input or an output."""

    dtype: DType
    strides: Mapping[str, tuple[int, ...]] | None
    """For each of its dimensions, the stride in elements along each of that dimension's axes.

    A stride is 0 where the operand is repeated or the axis has size 1. An input that is a Python
    number, or was left out, has no strides: it travels as a number and takes no memory. Nor has a
    gradient that is not to be computed.
    """
    aligned: bool = True
    """Whether its first element is at a multiple of `ALIGNMENT`. Only CUDA tilings ask."""


@dataclass(frozen=True)
class Geometry:
    dtypes: Mapping[str, DType]
    """What each type variable is bound to."""
    work: DType
    axes: Mapping[str, tuple[int, ...]]
    """The sizes of each dimension's axes, in row-major order.

    Most dimensions have one. `...`, and a dimension that `axes` places, have any number.
    """
    operands: Mapping[str, Operand]
    """The inputs and then the outputs, in the signature's order."""
    scalars: Mapping[str, DType]
    """The value types of the numbers that the op's `derive` passes to its kernels, in order."""
    switches: Mapping[str, bool]
    """The conditions that the kernels are specialised on."""
    integers: Mapping[str, int] = field(default_factory=dict)
    """The offsets and steps of shifted reads."""
    blocked: frozenset[str] = frozenset()
    """The dimensions whose one axis has been made two."""

    def integer(self, given: int | str) -> int:
        return self.integers[given] if isinstance(given, str) else given

    def in_blocks(self, dim: str, size: int) -> "Geometry":
        """With two axes in place of the dimension's one: along the blocks, and along each."""
        sizes = self.axes[dim][0] // max(size, 1), max(size, 1)

        def split(operand: Operand) -> Operand:
            if operand.strides is None or dim not in operand.strides:
                return operand
            (stride,) = operand.strides[dim]
            strides = stride * size * (sizes[0] != 1), stride * (sizes[1] != 1)
            return replace(operand, strides={**operand.strides, dim: strides})

        operands = {name: split(operand) for name, operand in self.operands.items()}
        axes = {**self.axes, dim: sizes}
        return replace(self, axes=axes, operands=operands, blocked=self.blocked | {dim})

    def is_present(self, operand: str) -> bool:
        return self.operands[operand].strides is not None

    def repeated_axes(self, operand: str) -> tuple[tuple[str, int], ...]:
        """Those along which it does not move, each as a dimension and a place in that."""
        return tuple(
            (dim, at)
            for dim, strides in (self.operands[operand].strides or {}).items()
            for at, stride in enumerate(strides)
            if self.axes[dim][at] != 1 and not stride
        )
