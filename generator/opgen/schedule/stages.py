"""A group of stages that one kernel computes, and what else can go into its loops."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from opgen.core.signature import repeats_dim
from opgen.ir.nodes import Node, Reduce, Scan, Scatter
from opgen.passes.contract import folded
from opgen.passes.cuts import Stage, Stored

Dims = frozenset[str]

MOST_CONTRACTIONS = 2
"""In one kernel. The accumulators of more would not fit the registers."""
LARGEST_BODY = 400
"""Values in a kernel, times the sweeps that may compute each. It keeps compile times linear."""


@dataclass(frozen=True)
class Sink:
    """A value that a kernel computes at every point of `dims`, and stores."""

    value: Node
    dims: Dims
    output: str | None = None
    """Where it goes. With none it goes to the workspace, unless it is a fault."""
    fault: str | None = None
    """The output whose fault it is."""

    @property
    def sums_repeats(self) -> bool:
        return self.output is not None and repeats_dim(self.output) in loop_dims(self.value)


@dataclass(eq=False)
class Group:
    """One kernel."""

    outer: Dims
    sinks: list[Sink]
    local: list[Node] = field(default_factory=list)
    """The stages that it computes."""
    ordered: bool = False
    """Whether it scans or scatters, and so takes its inner loops one element at a time."""
    needs: list["Group"] = field(default_factory=list)
    serves: Dims | None = None
    """For an optional kernel, the dimensions of the loop that it spares repeated work."""
    hoisted: list[Node] = field(default_factory=list)
    """The values that it reads from an optional kernel, if that one runs."""
    values: int = 0
    """How many it computes."""
    reasons: dict[Node, str] = field(default_factory=dict)
    """For each stage that it stores, why a kernel that uses it does not compute it."""

    @property
    def sums(self) -> str | None:
        """The gradient that it sums over its input's repeats. Its loops then hold nothing else."""
        return next((sink.output for sink in self.sinks if sink.sums_repeats), None)

    @property
    def reductions(self) -> list[Reduce]:
        return [stage for stage in self.local if isinstance(stage, Reduce)]

    @property
    def is_full(self) -> bool:
        return _is_too_large(self)

    def can_loop_over(self, dims: Dims) -> bool:
        """Until a kernel has a reduction, any of its dimensions can move to the inner loops."""
        if self.ordered or self.sums:
            return False
        return dims == self.outer if self.reductions else dims <= self.outer

    def covers(self, dims: Dims) -> bool:
        """Whether one of its loops visits each position in these dimensions exactly once."""
        loops = [loop_dims(each) for each in self.reductions] or [frozenset()]
        return any(dims == self.outer | loop for loop in loops)

    def objection(self, stage: Stage) -> str | None:
        """Why it cannot compute the stage in its own loops, if it cannot."""
        if self.sums:
            return None if stage is self.sinks[0].value else "a sum over repeated axes uses it"
        if isinstance(stage, Scatter):
            return "no element of a scatter is complete until all of it is"
        if isinstance(stage, Scan):
            alone = "a scan shares its loop only with pointwise work on the same elements"
            return None if self.can_scan(stage) else alone
        if self.ordered:
            return "a scan or a scatter uses it, and must take its own elements in order"
        if isinstance(stage, Stored):
            fits = stage.dims == self.outer or self.covers(stage.dims)
            return None if fits and not self.is_full else "no loop of its users can store it"
        if repeats := self.outer - stage.dims if self.reductions else None:
            return f"it would be computed again at each position in {listed(repeats)}"
        if inner := stage.dims - self.outer:
            return f"it is used in a sweep along {listed(inner)}, which cannot hold another"
        if _contractions([*self.local, stage]) > MOST_CONTRACTIONS:
            return f"the registers of one kernel hold only {MOST_CONTRACTIONS} contractions"
        return None

    def can_join(self, other: "Group", outer: Dims) -> bool:
        """Whether the two could be one kernel, with this outer loop."""
        return (
            self.can_loop_over(outer)
            and other.can_loop_over(outer)
            and not _is_too_large(self, other)
            and _contractions(self.local + other.local) <= MOST_CONTRACTIONS
            and not (self.runs_after(other) or other.runs_after(self))
        )

    def can_scan(self, scan: Scan) -> bool:
        alike = all(sink.dims == scan.dims for sink in self.sinks)
        others = (stage for stage in self.local if not isinstance(stage, Stored))
        return alike and all(isinstance(s, Scan) and s.along == scan.along for s in others)

    def runs_after(self, other: "Group") -> bool:
        seen, pending = set(), list(self.needs)
        while pending:
            group = pending.pop()
            if group not in seen:
                seen.add(group)
                pending += group.needs
        return other in seen


def _is_too_large(*groups: Group) -> bool:
    sweeps = 1 + sum(len(group.reductions) for group in groups)
    return sum(group.values for group in groups) * sweeps > LARGEST_BODY


def _contractions(stages: Iterable[Node]) -> int:
    return sum(is_contraction(stage) for stage in stages if isinstance(stage, Reduce))


def is_contraction(stage: Reduce) -> bool:
    """Whether it is a sum of products in which each factor serves many results."""
    factors = folded(stage)
    return len(factors) == 2 and all(stage.dims - factor.dims for factor in factors)


def listed(dims: Iterable[str]) -> str:
    return ", ".join(sorted(dims))


def loop_dims(stage: Node) -> Dims:
    """The dimensions that a stage's own loop runs along."""
    if isinstance(stage, Reduce | Scatter):
        return frozenset(stage.over)
    return frozenset({stage.along} if isinstance(stage, Scan) else ())
