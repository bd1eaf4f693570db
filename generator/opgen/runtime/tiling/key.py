"""All that a compiled kernel is specialised on. Sizes and strides are not: they are its words."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from opgen.core.dtypes import DType

OUTER = "#outer"
PARTS = "#parts"
"""The names of the outer loop, and of the loop over a split reduction's partial results."""
SPACINGS = (-1, 2, 3, 4)
"""The strides that the CPU loads whole registers for, and then picks the lanes from."""


class Form(StrEnum):
    """Which loop the vectors lie along."""

    POINTWISE = "pointwise"
    """The outer loop, which is the only one."""
    COLUMNS = "columns"
    """The outer loop: each lane has reductions of its own."""
    ROWS = "rows"
    """The inner loops: a reduction ends by folding its lanes together."""
    BLOCKED = "blocked"
    """As columns, for several rows at once, which share what they read: a contraction."""


def flush_steps(form: Form) -> int:
    """A long sum adds this many values plainly, and then moves them to a compensated total."""
    return 256 if form is Form.BLOCKED else 16


class Panel(StrEnum):
    """A tile's own copy of a view. In the blocked form it is packed, converted and near."""

    LANES = "lanes"
    """Of a view that all the rows share."""
    TURNED_LANES = "turned lanes"
    """The same, where the CPU packs it by transposing."""
    ROWS = "rows"
    """Of a view that all the lanes share."""
    TURNED = "turned"
    """In the other forms, on the CPU: transposed, so that its lanes are adjacent."""


class Stream(StrEnum):
    """How the CPU's stores of a large result go past the caches."""

    RING = "ring"
    """Gathered into whole lines, since they come in the order of their addresses."""
    ALIGNED = "aligned"
    """Where a vector happens to be whole lines."""


class Layout(StrEnum):
    """Where the lanes of one vector find their elements."""

    REPEATED = "repeated"
    """All at one address."""
    ADJACENT = "adjacent"
    ALIGNED = "aligned"
    """Adjacent, and each group of `Walk.width` lanes starts at an aligned address."""
    STRIDED = "strided"
    DILATED = "dilated"
    """On the CPU: adjacent, for those lanes whose position its divisor divides."""
    NUMBER = "number"
    """In the argument cell."""
    ABSENT = "absent"
    """Nowhere: this call has no use for the view."""


@dataclass(frozen=True)
class Walk:
    """How threads and lanes cover the last run of one loop.

    A step covers `threads * lanes` elements. A thread's lanes come in groups of `width` adjacent
    elements, and the threads' groups alternate, so that a warp's accesses coalesce.
    """

    rank: int
    lanes: int = 1
    width: int = 1
    threads: int = 1
    shifted: bool = False
    """Each run starts at an aligned address, up to `width - 1` masked elements early."""
    even: bool = False
    """Every group is wholly inside the run or wholly outside it."""
    single: bool = False
    """A sweep is exactly one step."""
    long: bool = False
    """A sweep has enough steps that sums need compensating."""
    room: int = 0
    """How many steps' worth of each kept value there is room for; with 0 they are recomputed."""
    ahead: int = 0
    """How many steps early the CPU asks for memory that it would not foresee itself."""
    brief: bool = False
    """Whether it takes far memory in pieces too short for the CPU to read ahead of by itself."""
    overlaps: bool = False
    """Whether the sweeps after the first ask for the next row's memory."""
    packs: bool = False
    """Whether a tile of the CPU can keep something for each step of its part of the sweep."""
    tabled: bool = False
    """Whether it keeps the offsets of the views that are not flat, and so spares the divisions."""
    copies: int = 1
    """The rows that a thread takes at once from the run before the last."""
    stacked: int = 1
    """And how many threads lie along that run."""
    patched: bool = False
    """A tile covers several rows of that run: one after another, or on CUDA one a thread."""

    @property
    def span(self) -> int:
        return self.lanes * self.threads


@dataclass(frozen=True)
class Access:
    """A view, with its dtype and layout."""

    dtype: DType
    layout: Layout
    cell: int | None
    """The argument cell with its address or number. None for a view of positions."""
    loop: str | None = None
    gathered: tuple[int, ...] = ()
    """The number of runs in each dimension that takes a computed position."""
    dense: tuple[bool, ...] = ()
    """For each of those dimensions, whether the CPU finds its elements adjacent."""
    inside: bool = False
    """Whether those positions need no check."""
    bounds: int = 0
    """How many views of positions it has, for shifts that can leave their dimensions."""
    divided: bool = False
    """For such a view, whether it has a divisor."""
    shared: bool = False
    """In the blocked form, whether all the rows read the same elements."""
    flat: bool = False
    """Whether all the steps of its inner loop are one stride apart, across several runs."""
    panel: Panel | None = None
    spacing: int | None = None
    """The stride from lane to lane, if it is one of `SPACINGS`."""
    written: bool = False
    stream: Stream | None = None


@dataclass(frozen=True)
class State:
    """A reduction or a scan."""

    dtype: DType
    loop: str
    phase: int
    scans: bool = False


@dataclass(frozen=True)
class Buffer:
    """A kept value."""

    dtype: DType
    loop: str


@dataclass(frozen=True)
class Scalar:
    dtype: DType
    cell: int


Entry = Walk | Access | State | Buffer | Scalar | DType | bool


@dataclass(frozen=True)
class Key:
    form: Form
    work: DType
    entries: tuple[tuple[str, Entry], ...]
    """What each attribute of the frame is."""
    digits: tuple[str, ...]
    """The words that a unit's number is divided by, fastest first, to find its place."""
    cells: int
    workspace: int
    """The cell with the workspace's address. The fault word's is in the next."""
    threads: int
    """Per block."""
    index_bits: int
    phase: int | None = None
    """In a split kernel, which is launched once for each phase, the sweeps that run."""
    small: bool = True
    """Whether all counts are below 2**30, so that a division can be a multiplication."""
    last: bool = True
    """Whether this launch makes the stores that are outside every sweep."""
    lasting: int = 0
    """Along how many of the first digits a panel stays the same."""
    words: tuple[str, ...] = field(default=(), repr=False)
    """The names of the launch's words, which follow from the rest."""

    @cached_property
    def named(self) -> dict[str, Entry]:
        return dict(self.entries)

    @cached_property
    def sharing(self) -> int:
        """How many threads share the inner loops of one row."""
        inner = (e.threads for name, e in self.entries if isinstance(e, Walk) and name != OUTER)
        return max(inner, default=1)

    def is_tabled(self, access: Access) -> bool:
        unused = access.flat or access.layout is Layout.ABSENT
        return access.loop is not None and not unused and self.walk(access.loop).tabled

    def access(self, view: str) -> Access:
        entry = self.named[view]
        assert isinstance(entry, Access)
        return entry

    def walk(self, loop: str) -> Walk:
        entry = self.named[loop]
        assert isinstance(entry, Walk)
        return entry
