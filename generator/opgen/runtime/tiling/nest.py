"""A kernel's loop nest, as an op's tiling function declares it.

A kernel is an outer loop whose steps are independent, and in each step any number of *sweeps*
over inner loops. The names declared here are the attributes of the kernel's `frame`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opgen.core.terms import Term


@dataclass(frozen=True)
class Loop:
    name: str
    dims: tuple[str, ...]
    cost: int = 0
    """About how many vector instructions its sweeps' arithmetic takes for each element."""


@dataclass(frozen=True)
class Shift:
    """One term of a position in `dim`: `amount`, times the index along `per` if that is given."""

    dim: str
    amount: int | str
    """A number, or the name under which the op's `derive` function locates it."""
    per: str | None = None
    block: int | str | None = None
    """If given, that index counts blocks of this size, which divides `per`."""


@dataclass(frozen=True)
class View:
    """A tensor as the outer loop, at most one inner loop, and any computed positions address it."""

    name: str
    source: str
    loop: str | None = None
    gathered: tuple[str, ...] = ()
    """The dimensions that the kernel gives positions for."""
    shifts: tuple[Shift, ...] = ()
    """The positions in other dimensions, which follow from the loops' own."""
    inside: bool = False
    """Whether the positions that the kernel gives are proved to be in bounds."""
    padded: bool = False
    """Whether the kernel gives a value, other than 0, for what is outside the tensor."""
    varies: tuple[str, ...] = ()
    """The dimensions along which the positions that the kernel gives can change."""
    spared_by: tuple[str, ...] = ()
    """If given, the kernel needs the view only to compute these optional temporaries itself."""
    needed_by: tuple[str, ...] = ()
    """If given, only these of the tensors that the kernel writes depend on it."""
    divisors: tuple[tuple[str, int | str], ...] = ()
    """What the shifted positions in some dimensions are divided by. A remainder is outside."""


class Reads(View):
    """`source` is an input or a temporary."""


class Writes(View):
    """`source` is an output or a temporary."""


class Counts(View):
    """`source` is a dimension, and the view's elements are the row-major positions in it."""


@dataclass(frozen=True)
class Running:
    """The state of a reduction or a scan, which is computed in the sweep numbered `phase`."""

    name: str
    dtype: Term
    """Of the values that it folds."""
    loop: str
    phase: int = 0
    indexed: bool = False
    """Whether it also tracks a position."""


@dataclass(frozen=True)
class Kept:
    """A value that one sweep hands to later ones, if tiling finds room for a row of it."""

    name: str
    dtype: Term
    loop: str
    costly: bool = False
    """The CPU keeps only these: it finds the operands of the others still in its cache."""


@dataclass(frozen=True)
class Temporary:
    """A tensor in the workspace."""

    name: str
    dtype: Term
    dims: tuple[str, ...]


@dataclass(frozen=True)
class Nest:
    kernel: str
    outer: tuple[str, ...]
    views: tuple[View, ...]
    cost: int
    """As for a loop, of what is outside the sweeps. Neither counts what an optional nest does."""
    loops: tuple[Loop, ...] = ()
    phases: int = 0
    """Sweeps are numbered below this. Each needs the reductions of those with lower numbers."""
    running: tuple[Running, ...] = ()
    kept: tuple[Kept, ...] = ()
    temporaries: tuple[Temporary, ...] = ()
    """Those that it fills."""
    dtypes: Mapping[str, Term] = field(default_factory=dict)
    """Those that it casts to."""
    scans: bool = False
    """Whether its sweep must go in row-major order."""
    scatters: bool = False
    """Whether its sweep folds values into a temporary, which the nest before it has cleared."""
    sources: tuple[str, ...] | None = None
    """If given, it skips the axes of `...` along which all of these inputs are repeated."""
    serves: tuple[str, ...] | None = None
    """If given, it is optional: it spares a later loop over these dimensions repeated work."""
    cheap: bool = False
    """Whether that work is so little that only very many repeats pay for storing it."""
    reports: tuple[str, ...] = ()
    """The outputs whose IndexErrors it finds."""
    sums: str | None = None
    """If given, its sweep covers the axes along which this gradient's input is repeated."""
    repeats: tuple[tuple[str, int], ...] = ()
    """Those axes, which tiling fills in."""
    when: tuple[tuple[str, bool], ...] = ()
    """The values of switches that it is for. The calls with others have other nests."""
    copies: bool = False
    """Whether it only reads a temporary and writes an output. If it can, that takes its place."""

    @property
    def is_one_pass(self) -> bool:
        """Whether its sweeps only reduce, and none needs the result of another."""
        stores = any(isinstance(view, Writes) and view.loop for view in self.views)
        return self.phases == 1 and not (stores or self.scans)
