"""What the emulator reports."""

from dataclasses import dataclass
from enum import StrEnum


class FaultKind(StrEnum):
    OUT_OF_BOUNDS = "out of bounds"
    MISALIGNED = "misaligned"
    READ_ONLY = "write to read-only memory"
    NEVER_WRITTEN = "never written"
    WRITTEN_TWICE = "written twice"
    UNWRITTEN_READ = "read of unwritten memory"
    SHARED_RACE = "shared race"
    GLOBAL_RACE = "global race"
    DIVERGENT_BARRIER = "divergent barrier"
    DIVERGENT_SHUFFLE = "divergent shuffle"
    LAUNCH_LIMIT = "launch limit"
    RUNAWAY = "runaway loop"
    TRAP = "trap"


class PtxError(ValueError):
    """The PTX is malformed, or uses something that the emulator does not know."""


@dataclass(eq=False)
class KernelFault(Exception):
    """A kernel did something whose result hardware leaves to chance, or that it refuses."""

    kind: FaultKind
    detail: str
    kernel: str
    block: int | None = None
    thread: int | None = None
    buffer: str | None = None
    line: int | None = None
    instruction: str | None = None

    def __str__(self) -> str:
        text = f"{self.kind} in kernel {self.kernel}"
        if self.block is not None:
            text += f", block {self.block}, thread {self.thread}"
        text += f": {self.detail}"
        if self.line is not None:
            text += f"\n  PTX line {self.line}: {self.instruction}"
        return text


@dataclass(eq=False)
class Violation(Exception):
    """A fault on its way to the scheduler, which knows the kernel and the instruction."""

    kind: FaultKind
    detail: str
    thread: int
    """Counted over the whole grid."""
    buffer: str | None = None
