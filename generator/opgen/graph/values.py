"""A tensor in a graph, and Python's operators on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from opgen.core.dtypes import DType
from opgen.runtime.recording import Symbolic
from opgen.runtime.tensor_type import Size, TensorType

if TYPE_CHECKING:
    from opgen.graph.builder import Builder


class SizeNotKnown(BaseException):
    """A traced function asked for a symbolic size. Its own handlers must not catch this."""


def _calls(name: str) -> Callable[..., Value]:
    """A method that is the standard op of this name."""
    return lambda *operands: getattr(import_module("opgen.ops"), name)(*operands)


def _binary(name: str) -> tuple[Callable[[Any, Any], Value], Callable[[Any, Any], Value]]:
    """An operator and its reflection."""
    call = _calls(name)
    return call, lambda right, left: call(left, right)


@dataclass(frozen=True, eq=False, repr=False)
class Value(Symbolic):
    """An input of a graph, or a result of one of its operations."""

    builder: Builder
    name: str
    type: TensorType

    def __repr__(self) -> str:
        return f"{self.name}: {spell_type(self.type)}"

    @property
    def shape(self) -> tuple[Size, ...]:
        if self.builder.hides_symbols and any(isinstance(n, str) for n in self.type.shape):
            raise SizeNotKnown
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def ndim(self) -> int:
        return self.type.ndim

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide")
    __mod__, __rmod__ = _binary("remainder")
    __pow__, __rpow__ = _binary("pow")
    __matmul__, __rmatmul__ = _binary("matmul")
    __and__, __rand__ = _binary("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor")
    __lshift__, __rlshift__ = _binary("bitwise_left_shift")
    __rshift__, __rrshift__ = _binary("bitwise_right_shift")
    __eq__ = _calls("equal")  # type: ignore[assignment]
    __ne__ = _calls("not_equal")  # type: ignore[assignment]
    __lt__ = _calls("less")
    __le__ = _calls("less_equal")
    __gt__ = _calls("greater")
    __ge__ = _calls("greater_equal")
    __neg__ = _calls("negative")
    __invert__ = _calls("bitwise_invert")
    __abs__ = _calls("abs")
    mT = property(_calls("matrix_transpose"))

    __hash__ = object.__hash__
    __array_ufunc__ = None
    """Makes a NumPy scalar on the left of an operator leave it to this class."""

    def __pos__(self) -> Value:
        return self

    def _has_no_data(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            f"`{self.name}` has no data until its program runs, so only ops and operators can "
            "take it: choose with ops.where, and combine conditions with &, | and ~"
        )

    __bool__ = __float__ = __index__ = __array__ = _has_no_data


def spell_type(tensor: TensorType) -> str:
    """As a spec writes it: `f32[B, 128]`."""
    return f"{tensor.dtype.name}[{', '.join(map(str, tensor.shape))}]"
