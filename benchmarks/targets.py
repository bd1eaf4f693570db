"""The speeds that opgen is meant to reach."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.case import SIZES
from benchmarks.results import Result
from benchmarks.workload import Kind


@dataclass(frozen=True)
class Target:
    kind: Kind
    sizes: tuple[str, ...]
    mean: float
    """The least geometric mean of the speed-ups over each case's fastest peer."""
    floor: float = 0
    """The least speed-up of any case."""

    def covers(self, results: Iterable[Result]) -> list[Result]:
        timed = (each for each in results if each.speed_up())
        return [r for r in timed if r.case.workload.kind is self.kind and r.case.size in self.sizes]

    def holds(self, speed_ups: list[float]) -> bool:
        return geometric_mean(speed_ups) >= self.mean and min(speed_ups) >= self.floor


TARGETS = (
    Target(Kind.MULTI_STEP, SIZES, 2, 0.8),
    Target(Kind.MULTI_STEP, ("tiny",), 3, 0.8),
    Target(Kind.MULTI_STEP, ("cache",), 1.5, 0.8),
    Target(Kind.MULTI_STEP, ("large",), 2, 0.8),
    Target(Kind.SINGLE, ("cache",), 1.2, 0.7),
    Target(Kind.SINGLE, ("large",), 1.2, 0.7),
    Target(Kind.PRODUCT, SIZES, 0.9),
    Target(Kind.EPILOGUE, SIZES, 1.2),
    Target(Kind.WINDOW, SIZES, 0.5),
)
