"""What a call needs from the library that an array belongs to."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from opgen.core.dtypes import DType
from opgen.core.errors import DeviceError
from opgen.runtime.cpu.routines import Packed
from opgen.runtime.geometry import ALIGNMENT
from opgen.runtime.layout import Layout
from opgen.runtime.tensor_type import as_dtype

Array = Any


class Place(NamedTuple):
    """Where an array lives, and so where results like it are allocated."""

    library: "Library"
    device: int | None = None
    """A GPU's ordinal, or None for the host."""
    stream: int | None = None
    """Set where streams belong to arrays. Other libraries have a current stream."""

    def __str__(self) -> str:
        return "the CPU" if self.device is None else f"cuda:{self.device}"


class Library(ABC):
    """Its methods take the arrays that `adopt` has let through, and those that it allocates."""

    address: Callable[[Array], int]
    """Of the first element."""
    mark_written: Callable[[Sequence[Array]], object] | None = None
    """Tells the library that these arrays have changed behind its back."""

    @abstractmethod
    def place(self, array: Array) -> Place: ...

    @abstractmethod
    def layout(self, array: Array, name: str) -> Layout:
        """Refuses what opgen cannot read at all."""

    def cell_reader(self) -> Callable[[Array], object] | None:
        """The quickest way to an address for the CPU launcher. None if it takes the array."""
        return self.address

    def lender(self) -> Packed | None:
        """The threads on which the library runs its own CPU work."""
        return None

    def byte_strides(self, array: Array) -> tuple[int, ...]:
        return tuple(array.strides)

    def check(self, array: Array, name: str, written: bool) -> None:  # noqa: B027
        """Refuses what cannot take part in a call as things stand."""

    def is_direct(self, array: Array, strict: bool) -> bool:
        """Whether memory holds the elements as they are, and if `strict`, each of them aligned."""
        return not strict or self.address(array) % array.dtype.itemsize == 0

    def copy(self, array: Array, name: str) -> Array:
        """A direct array with the same elements."""
        raise DeviceError(f"`{name}` is on a GPU, where each element must be aligned to its size")

    @abstractmethod
    def assign(self, target: Array, source: Array) -> None: ...

    @abstractmethod
    def allocator(self, shape: tuple[int, ...], dtype: DType, place: Place) -> Callable[[], Array]:
        """Makes C-contiguous arrays, aligned to `ALIGNMENT` and not initialised."""

    @abstractmethod
    def upload(self, array: NDArray[Any], place: Place) -> Array: ...

    def stream(self, place: Place) -> Callable[[], int]:
        """Gives the handle of the CUDA stream that work on arrays in this place belongs on."""
        return lambda: place.stream or 0


def byte_layout(array: Array, address: int, name: str) -> Layout:
    """The layout of an array that has NumPy's `dtype`, `shape` and `strides`."""
    dtype = as_dtype(array.dtype, name)
    strides = tuple([stride // dtype.itemsize for stride in array.strides])
    return Layout(dtype, tuple(array.shape), strides, address % ALIGNMENT == 0)


def has_whole_strides(array: Array) -> bool:
    itemsize = array.dtype.itemsize
    return all(s % itemsize == 0 or n <= 1 for n, s in zip(array.shape, array.strides, strict=True))
