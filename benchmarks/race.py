"""Times contenders in turns, each in a process of its own that is frozen while it waits."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from benchmarks import overheads, timing
from benchmarks.case import Case
from benchmarks.contenders import TUNED_ALLOCATORS, Contender, Role
from benchmarks.heat import Heat, or_note
from benchmarks.results import Note, Result
from benchmarks.worker import Worker, ahead_of_workers, first_answer

_THREAD_SETTINGS = ("OPGEN", "OMP", "MKL", "OPENBLAS", "NUMEXPR")
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
"""These can hold OpenBLAS to the kernels of an older processor."""
_PREPARING = {"OMP_WAIT_POLICY": "PASSIVE", **TUNED_ALLOCATORS}
_STRETCH = 64
"""Cases that are prepared on all cores, before any of them is timed."""


@dataclass(frozen=True)
class Rules:
    threads: int = 2
    rounds: int = 3
    seconds: float = 0.01
    """For one contender's round."""
    jobs: int = 2
    """Processes that prepare cases."""
    realtime: bool = False
    device: str = "cpu"
    """Where the reference is computed."""

    def __post_init__(self) -> None:
        if self.realtime:
            try:
                with ahead_of_workers():
                    pass
            except (AttributeError, PermissionError):
                raise PermissionError(
                    "real-time priority needs Linux, and `ulimit -r` of 2"
                ) from None


def race(contenders: Sequence[Contender], cases: Sequence[Case], rules: Rules) -> Iterator[Result]:
    # Inductor's pool of compilers would outlive its work, and disturb the others.
    environment = _environment(rules) | {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
    helpers = [Worker(environment | _PREPARING) for _ in range(rules.jobs)]
    workers = {
        each: Worker(environment | (TUNED_ALLOCATORS if each.role is Role.TUNED else {}))
        for each in contenders
    }
    with ExitStack() as stack:
        for worker in (*helpers, *workers.values()):
            stack.callback(worker.close)
        for start in range(0, len(cases), _STRETCH):
            stretch = cases[start : start + _STRETCH]
            tasks = [(c, [e for e in contenders if e.enters(c)], rules.device) for c in stretch]
            answers = _share_out(helpers, timing.prepare, tasks)
            for (case, entered, _), prepared in zip(tasks, answers, strict=True):
                yield _run(case, {each: workers[each] for each in entered}, prepared, rules)


def overheads_of_calls(rules: Rules) -> list[overheads.Row]:
    """The targets that are about one call or one process, and not about the cases."""
    with closing(Worker(_environment(rules))) as worker:
        worker.ask(overheads.measure, rules.threads)
        rows = worker.answer()
        if rules.realtime:  # Now that it has compiled.
            with ahead_of_workers(), worker.in_real_time():
                worker.ask(overheads.measure, rules.threads)
                rows = worker.answer()
    return [*rows, *overheads.cold()]


def _environment(rules: Rules) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k not in _BLAS_OVERRIDES}
    return inherited | {f"{each}_NUM_THREADS": str(rules.threads) for each in _THREAD_SETTINGS}


def _share_out(workers: list[Worker], function: Callable[..., Any], tasks: list[Any]) -> list[Any]:
    answers: list[Any] = [None] * len(tasks)
    idle, busy, waiting = workers[::-1], {}, list(enumerate(tasks))[::-1]
    while waiting or busy:
        while idle and waiting:
            worker, (at, task) = idle.pop(), waiting.pop()
            worker.ask(function, *task)
            busy[worker] = at
        worker, answer = first_answer(busy)
        answers[busy.pop(worker)] = or_note(answer)
        idle.append(worker)
    return answers


def _run(case: Case, workers: dict[Contender, Worker], prepared: Any, rules: Rules) -> Result:
    if isinstance(prepared, Note):
        return Result(case, {}, {each.name: prepared for each in workers if each.role is Role.OURS})
    return Heat(case, workers, *prepared, rules.realtime).run(rules.rounds, rules.seconds)
