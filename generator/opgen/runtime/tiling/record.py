"""What tiling decides for one call: the launches, how each is cut, and the workspace."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opgen.runtime.tiling.key import Form, Key


@dataclass(frozen=True)
class Cut:
    """How one loop of a kernel walks its dimensions."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    """The runs left after merging adjacent axes. Vectors lie along the last."""
    strides: Mapping[str, tuple[int, ...]]
    """Each operand's stride in elements along each run; 0 where it is repeated."""
    vector: int
    """Elements of the last run that one step covers."""
    tile: int
    """Elements of the last run in a full tile: a multiple of `vector`."""
    tiles: int
    """Tiles along the last run."""
    tail: int
    """Elements in the last of those, if it is not full; otherwise 0."""
    depth: int = 1
    """Elements of the run before the last in a full tile."""


@dataclass(frozen=True)
class Candidate:
    """A way to run a kernel that tiling weighed."""

    form: Form
    along: tuple[tuple[frozenset[str], int], ...]
    """The dimensions and the size of the run that each loop's vectors would lie along."""
    cost: float
    """Estimated vector instructions for each element of the outer loop."""
    chosen: bool


@dataclass(frozen=True)
class Launch:
    """One run of one kernel. Its `total` units of work, each a tile, are dealt out to blocks."""

    kernel: str
    """The name of a function in the op's `cpu` or `cuda` module."""
    key: Key
    """All that the kernel is specialised on. Its repr is the same in every process."""
    blocks: int
    """At least 1: a kernel with nothing to do is not launched."""
    threads: int
    """Per block; 1 on the CPU."""
    total: int
    per_block: int
    extra: int
    """The first `extra` blocks take one unit more than `per_block`."""
    outer: Cut
    """The loop whose steps are independent."""
    inner: tuple[Cut, ...]
    """The loops within each of its steps."""
    parts: int
    """Into how many parts the inner loops are split, each a unit of its own."""
    words: tuple[int, ...] = field(repr=False)
    """All of the above as the kernel reads it: signed 64-bit words."""
    weighed: tuple[Candidate, ...] = field(default=(), repr=False, compare=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outer.shape

    @property
    def strides(self) -> Mapping[str, tuple[int, ...]]:
        return self.outer.strides

    @property
    def tile(self) -> int:
        return self.outer.tile

    @property
    def tail(self) -> int:
        return self.outer.tail


@dataclass(frozen=True)
class Tiling:
    launches: tuple[Launch, ...]
    """In order. No block reads what another block of the same launch writes."""
    workspace_bytes: int
    """Scratch memory for the call: aligned to `ALIGNMENT` or better, and not initialised."""
