"""Who is timed. Each has a module here, which only its own process imports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from pkgutil import resolve_name
from typing import Any

from benchmarks.case import DIRECTIONS, INPUTS, SIZES, Case

OURS = "opgen"
TUNED_SUFFIX = ", tuned"
TUNED_ALLOCATORS = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184"
    ":glibc.malloc.arena_max=1:glibc.malloc.hugetlb=1",
    "THP_MEM_ALLOC_ENABLE": "1",
}
"""Freed memory stays with the process, in huge pages, so that no call faults its result in."""


class Role(Enum):
    OURS = auto()
    PEER = auto()
    TUNED = auto()
    COPY = auto()


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: str
    """`module:function`, which gives the call to time for a case, or for a copy's bytes."""
    role: Role = Role.PEER
    directions: tuple[str, ...] = DIRECTIONS
    sizes: tuple[str, ...] = SIZES
    inputs: tuple[str, ...] = INPUTS
    compiles: bool = False
    """Whether a first call in another process fills a cache for it."""
    screen: str | None = None
    """A function that raises `Unable` for a case that is not worth compiling."""
    wait: str | None = None
    """A function that returns once the calls have finished, where they run in the background."""

    @property
    def untuned(self) -> str:
        return self.name.removesuffix(TUNED_SUFFIX)

    def enters(self, case: Case) -> bool:
        if self.role is Role.COPY and not case.workload.copy_limit:
            return False
        return (
            case.direction in self.directions
            and case.size in self.sizes
            and case.inputs in self.inputs
        )

    @staticmethod
    def load(function: str) -> Callable[..., Any]:
        return resolve_name(function)


_FORWARD = ("forward",)
OPGEN = tuple(
    Contender(OURS, f"{__name__}.opgen:prepare", Role.OURS, inputs=(library,), compiles=True)
    for library in INPUTS
)
"""A process that is given NumPy's arrays never loads torch."""
COPY = Contender("copy", f"{__name__}.torch:copy", Role.COPY, _FORWARD, SIZES[1:])
PEERS = {
    peer.name: peer
    for peer in (
        Contender("numpy", f"{__name__}.numpy:prepare", directions=_FORWARD),
        Contender("numexpr", f"{__name__}.numexpr:prepare", directions=_FORWARD),
        Contender("torch", f"{__name__}.torch:eager"),
        Contender(
            "torch.compile",
            f"{__name__}.torch:compiled",
            compiles=True,
            screen=f"{__name__}.torch:screen_compiled",
        ),
        Contender("jax", f"{__name__}.jax:prepare"),
        Contender("onnxruntime", f"{__name__}.onnxruntime:prepare", directions=_FORWARD),
    )
}


def with_tuned_allocators(peers: Iterable[Contender]) -> list[Contender]:
    """A tiny call's memory never goes back to the system, so it has nothing to gain."""
    changes = {"role": Role.TUNED, "sizes": SIZES[1:], "compiles": False, "screen": None}
    return [replace(peer, name=peer.name + TUNED_SUFFIX, **changes) for peer in peers]
