"""What is known of one op or graph: its calls, its peers' formulas and its target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from random import Random
from typing import Any

FLOATS = ("f32", "bf16", "f64", "f16")
WIDE_FLOATS = ("f32", "f64")
NUMBERS = (*FLOATS, "i32", "i64")
INTEGERS = ("i32", "i64", "u8")


class Kind(Enum):
    """Which target it is held to."""

    MULTI_STEP = "Multi-step ops"
    SINGLE = "Primitives, reductions, scans, gathers, layout"
    PRODUCT = "`matmul`, `linear`"
    EPILOGUE = "Products with an epilogue, `cdist`"
    WINDOW = "Convolution, pooling, attention"


@dataclass(frozen=True)
class Span:
    """The values that a size takes. All the spans of a case grow together to fill its class."""

    low: int
    high: int


@dataclass(frozen=True)
class Workload:
    name: str
    """An op of `opgen.ops`, or `examples.` and an op of examples/specs, or `fused.` and a name."""
    group: str
    kind: Kind
    settings: Callable[[Random], Mapping[str, Span | int | str]]
    """Draws the sizes and choices that tell its cases apart."""
    arguments: Callable[[Any], dict[str, Any]]
    """The call's arguments in order, given a case's settings and `dtype` as attributes."""
    formula: str | None
    """The result in any library that has its functions; see `benchmarks.formulas`."""
    formulas: Mapping[str, str | None] = field(default_factory=dict)
    """For the libraries that have a better one, or None if they have none."""
    dtypes: tuple[str, ...] = FLOATS
    backward: bool = True
    common: bool = False
    """Whether it is among the ops that most programs spend their time in. It is drawn more."""
    copy_limit: float | None = 1.3
    """How many times a copy's time a large forward call may take. None if it does not stream."""
    result: Callable[[Any], int] | None = None
    """The elements of its result, where that is not about as large as the largest input."""
    work: Callable[[Any], int] | None = None
    """The number of points in the largest sum or map of its formula."""
    effort: int = 1
    """What one of those points costs the slower peers, in multiply-adds."""
    slack: float = 1
    """How many times the usual error its conditioning allows."""
    jumps: bool = False
    """Whether rounding can put a few elements on the other side of a step or a tie."""
    dropped: float = 0
    """The share of its result that each library zeroes at places of its own choosing."""

    def formula_for(self, library: str) -> str | None:
        return self.formulas.get(library, self.formula)
