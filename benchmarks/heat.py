"""One case: each contender is set up and checked, and then they are timed in turns."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

from benchmarks import timing
from benchmarks.case import Case
from benchmarks.checking import Sample, fault
from benchmarks.contenders import Contender, Role
from benchmarks.results import Note, Result
from benchmarks.worker import Worker, ahead_of_workers, first_answer

_HOPELESS = 2
"""A peer that takes this many times as long as another gets no further round."""
_NOTHING_TO_TUNE = Note("absent", "cache-sized, and has no page faults to save")


class Heat:
    def __init__(
        self,
        case: Case,
        workers: Mapping[Contender, Worker],
        expected: list[Sample],
        notes: Mapping[str, Note],
        realtime: bool,
    ) -> None:
        self._case, self._workers, self._expected = case, workers, expected
        self._realtime = realtime
        self._notes = {each.name: notes[each.untuned] for each in workers if each.untuned in notes}
        self._moved = sum(x.nbytes for x in (*case.tensors.values(), *expected))
        self._times: dict[Contender, float] = {}
        self._faulting: set[str] = set()

    def run(self, rounds: int, seconds: float) -> Result:
        tuned = [each for each in self._workers if each.role is Role.TUNED]
        self._start([each for each in self._workers if each not in tuned], seconds)
        for each in tuned:
            if each.untuned in self._notes:
                self._notes[each.name] = self._notes[each.untuned]
            elif self._case.size != "large" and each.untuned not in self._faulting:
                self._notes[each.name] = _NOTHING_TO_TUNE
        self._start(tuned, seconds)
        for _ in range(rounds - 1):
            self._round([each for each in self._times if not self._is_hopeless(each)], seconds)
        times = {each.name: self._times[each] for each in self._workers if each in self._times}
        return Result(self._case, times, self._notes, self._moved)

    def _start(self, contenders: list[Contender], seconds: float) -> None:
        busy = {self._workers[each]: each for each in self._still_in(contenders)}
        for worker, each in busy.items():
            worker.ask(timing.set_up, each, self._moved if each.role is Role.COPY else self._case)
        while busy:
            worker, answer = first_answer(busy)
            each, found = busy.pop(worker), or_note(answer)
            if isinstance(found, Note):
                self._notes[each.name] = found
            elif each.role is not Role.COPY:
                lenient = each.role is not Role.OURS
                if problem := fault(self._case, found, self._expected, lenient=lenient):
                    self._notes[each.name] = Note("wrong", problem)
        self._round(contenders, seconds)

    def _round(self, contenders: list[Contender], seconds: float) -> None:
        for each in self._still_in(contenders):
            worker = self._workers[each]
            with ExitStack() as stack:
                if self._realtime:
                    stack.enter_context(ahead_of_workers())
                    stack.enter_context(worker.in_real_time())
                worker.ask(timing.time_round, seconds)
                answer = or_note(first_answer([worker])[1])
            if isinstance(answer, Note):
                self._notes[each.name] = answer
                self._times.pop(each, None)
                continue
            taken, faults = answer
            self._times[each] = min(taken, self._times.get(each, taken))
            if faults >= 1:
                self._faulting.add(each.name)

    def _still_in(self, contenders: Iterable[Contender]) -> list[Contender]:
        return [each for each in contenders if each.name not in self._notes]

    def _is_hopeless(self, peer: Contender) -> bool:
        if peer.role not in (Role.PEER, Role.TUNED):
            return False
        rivals = (time for each, time in self._times.items() if each.role in (Role.PEER, peer.role))
        return self._times[peer] > _HOPELESS * min(rivals)


def or_note(answer: Any) -> Any:
    """A worker's answer, or why it gave none."""
    return Note("failed", str(answer)) if isinstance(answer, ChildProcessError) else answer
