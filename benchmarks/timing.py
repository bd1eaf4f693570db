"""What a worker does: it prepares a case, sets a contender up, or times a round."""

import gc
import resource
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from benchmarks.case import Case
from benchmarks.checking import Sample, samples
from benchmarks.contenders import Contender
from benchmarks.formulas import Unable
from benchmarks.results import Note

_BATCHES = 5
"""In a round, if calls are short. The first ones wake the threads and fill the caches."""


@dataclass
class _Timer:
    call: Callable[[], Any]
    wait: Callable[[], None]
    calls: int = 1
    """In a batch."""
    made: int = 0

    def round(self, seconds: float) -> float:
        """Seconds for a call, in the best batch of calls."""
        best, end = float("inf"), time.perf_counter() + seconds
        while True:
            call, start = self.call, time.perf_counter()
            for _ in range(self.calls):
                call()
            self.wait()
            now = time.perf_counter()
            self.made += self.calls
            best = min(best, (now - start) / self.calls)
            if now >= end:
                return best
            self.calls = max(min(int(seconds / _BATCHES / best), 8 * self.calls), 1)


_current: _Timer | None = None


def best_time(call: Callable[[], Any], seconds: float) -> float:
    return _Timer(call, _nothing).round(seconds)


def prepare(
    case: Case, contenders: Sequence[Contender], device: str
) -> tuple[list[Sample], dict[str, Note]] | Note:
    """Fills the compilers' caches. Gives the right results, and who is out of this case."""
    try:
        expected = samples(import_module("benchmarks.contenders.torch").reference(case, device))
    except Exception as error:
        return Note("failed", f"no reference: {_note(error).reason}")
    notes = {}
    for contender in contenders:
        try:
            if contender.screen:
                contender.load(contender.screen)(case)
            if contender.compiles:
                contender.load(contender.prepare)(case)()
        except Exception as error:
            notes[contender.name] = _note(error)
    return expected, notes


def set_up(contender: Contender, *arguments: Any) -> list[Sample] | Note:
    """Makes the first call, and keeps it for `time_round`."""
    global _current
    _current = None
    try:
        call = contender.load(contender.prepare)(*arguments)
        _current = _Timer(call, contender.load(contender.wait) if contender.wait else _nothing)
        return samples(call())
    except Exception as error:
        return _note(error)


def time_round(seconds: float) -> tuple[float, float]:
    """A call's seconds, and its page faults."""
    made, faults = _current.made, _faults()
    gc.disable()
    try:
        return _current.round(seconds), (_faults() - faults) / (_current.made - made)
    finally:
        gc.enable()


def _faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def _note(error: Exception) -> Note:
    if isinstance(error, Unable):
        return Note("absent", str(error))
    return Note("failed", f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


def _nothing() -> None:
    pass
