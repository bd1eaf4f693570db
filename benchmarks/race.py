"""Times contenders in turns, each in a process of its own, so that no two share a thread pool."""

import multiprocessing
import os
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any, Protocol, TypeVar

from benchmarks.contenders import Contender

_THREAD_SETTINGS = ("OPGEN", "OMP", "MKL", "OPENBLAS")
_QUIET_SECONDS = 0.01

_current: tuple[Contender, Callable[[], Any]]
"""In a contender's process, what it is timing."""


class Checked(Protocol):
    def check(self, result: Any) -> None:
        """Raises unless `result`, as a contender's `fetch` gives it, is right for this case."""


Case = TypeVar("Case", bound=Checked)


def race(
    contenders: Sequence[Contender],
    cases: Iterable[Case],
    threads: int,
    rounds: int,
    seconds: float,
) -> Generator[tuple[Case, dict[str, float]], None, None]:
    """For each case, each contender's seconds for a call: in its best round."""
    os.environ.update({f"{each}_NUM_THREADS": str(threads) for each in _THREAD_SETTINGS})
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        processes = {
            each: stack.enter_context(ProcessPoolExecutor(1, context)) for each in contenders
        }
        for case in cases:
            for contender, process in processes.items():
                process.submit(_prepare, contender, case).result()
            times: dict[str, list[float]] = {each.name: [] for each in contenders}
            for _ in range(rounds):
                for contender, process in processes.items():
                    times[contender.name].append(process.submit(_round, seconds).result())
            yield case, {name: min(each) for name, each in times.items()}


def _prepare(contender: Contender, case: Checked) -> None:
    global _current
    call = contender.prepare(case)
    result = call()
    if contender.fetch:
        case.check(contender.fetch(result))
    _current = contender, call
    _settle()


def _round(seconds: float) -> float:
    """The first batches wake the threads and find how many calls fill the time."""
    calls = 1
    while (taken := _batch(calls)) < seconds / 4:
        calls *= 2
    calls = max(round(calls * seconds / taken), 1)
    taken = _batch(calls)
    _settle()
    return taken / calls


def _settle() -> None:
    """Waits, for up to a second, until this process's threads stop spinning."""
    for _ in range(round(1 / _QUIET_SECONDS)):
        before = time.process_time()
        time.sleep(_QUIET_SECONDS)
        if time.process_time() - before < _QUIET_SECONDS / 10:
            return


def _batch(calls: int) -> float:
    contender, call = _current
    start = time.perf_counter()
    for _ in range(calls):
        call()
    if contender.wait:
        contender.wait()
    return time.perf_counter() - start
