"""The types that generated functions are annotated with."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

from opgen.runtime.tensor_type import TensorType


class Shaped(Protocol):
    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...


Array = TypeVar("Array", bound=Shaped)
"""An array of any library. Results are of the inputs' kind."""

Numbers: TypeAlias = complex | Sequence[Any]
"""A Python number, or nested lists of them, in place of a tensor."""

TensorOrType: TypeAlias = Shaped | Numbers | TensorType

DTypeLike: TypeAlias = object
"""A name such as "float32" or "f32", or a dtype of NumPy or torch."""
