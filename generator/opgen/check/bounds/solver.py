"""Asks z3, in such a way that the answer depends on nothing but the question."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from opgen.check.bounds.smt import between

EFFORT = 200_000
"""The most that one query may spend, in z3's count of its own steps."""
BUDGET = 20_000_000
"""The most that the queries for one op may spend together, in those steps."""
_QUERY, _LINE = 5_000, 100
"""About what it takes, in such steps, to start the solver and to write and read a line."""


@dataclass(frozen=True)
class Answer:
    impossible: bool
    solution: Mapping[str, int] | None = None
    """The variables that were asked for. None if there is no solution, or if the solver gave up."""
    effort: int = 0


@lru_cache(maxsize=1024)
def solve(script: str, wanted: tuple[str, ...] = ()) -> Answer:
    import z3  # slow to load, and most specs have no position

    # The default solver's strategy has time limits, and a shared context remembers other queries.
    solver = z3.SimpleSolver(ctx=z3.Context())
    solver.set(rlimit=EFFORT)
    solver.from_string(script)
    verdict = solver.check()
    effort = _QUERY + _LINE * script.count("\n") + solver.statistics().get_key_value("rlimit count")
    if verdict != z3.sat:
        return Answer(verdict == z3.unsat, None, effort)
    model = solver.model()
    values = (model.eval(z3.Int(name, solver.ctx), model_completion=True) for name in wanted)
    solution = dict(zip(wanted, (value.as_long() for value in values), strict=True))
    return Answer(False, solution, effort)


class Solver:
    """Gives up on every question once it has spent its budget, however many are left."""

    def __init__(self) -> None:
        self._left = BUDGET

    @property
    def spent(self) -> bool:
        return self._left <= 0

    def ask(self, script: str, wanted: tuple[str, ...] = ()) -> Answer:
        answer = Answer(impossible=False) if self.spent else solve(script, wanted)
        self._left -= answer.effort
        return answer

    def smallest(self, script: str, order: tuple[str, ...]) -> Mapping[str, int] | None:
        """A solution in which each variable in turn is as near to 0 as it can be brought."""
        if (best := self.ask(script, order).solution) is None:
            return None
        for name in order:
            low = 0
            while low < (size := abs(best[name])) and not self.spent:
                # Small values are the likeliest, so this doubles before it bisects.
                trial = min(2 * low, (low + size - 1) // 2)
                if (found := self.ask(_limited(script, name, trial), order).solution) is None:
                    low = trial + 1
                else:
                    best = found
            script = _limited(script, name, size)
        return best


def _limited(script: str, name: str, size: int) -> str:
    return f"{script}\n(assert {between(name, -size, size)})"
