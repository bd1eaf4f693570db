"""What was measured, and its file: a line of JSON about the run, and then one for each case."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal

from benchmarks.case import Case
from benchmarks.contenders import COPY, OURS, TUNED_SUFFIX


@dataclass(frozen=True)
class Note:
    """Why a contender has no time."""

    status: Literal["absent", "failed", "wrong"]
    reason: str


@dataclass(frozen=True)
class Result:
    case: Case
    times: Mapping[str, float]
    """Each contender's seconds for a call."""
    notes: Mapping[str, Note]
    moved: int = 0
    """The bytes of the inputs and the results."""

    @property
    def ours(self) -> float | None:
        return self.times.get(OURS)

    def opponent(self, tuned: bool = False) -> str | None:
        """The fastest peer. With `tuned`, those with tuned allocators count too."""
        peers = (name for name in self.times if name not in (OURS, COPY.name))
        allowed = (name for name in peers if tuned or not name.endswith(TUNED_SUFFIX))
        return min(allowed, key=self.times.__getitem__, default=None)

    def speed_up(self, tuned: bool = False) -> float | None:
        opponent = self.opponent(tuned)
        return self.times[opponent] / self.ours if opponent and self.ours else None

    @property
    def over_copy(self) -> float | None:
        return self.ours / self.times[COPY.name] if self.ours and COPY.name in self.times else None

    def to_json(self) -> dict[str, Any]:
        notes = {name: astuple(note) for name, note in self.notes.items()}
        return {"case": str(self.case), "times": self.times, "notes": notes, "moved": self.moved}


@dataclass(frozen=True)
class Run:
    about: Mapping[str, Any]
    results: list[Result]

    @classmethod
    def read(cls, path: Path) -> "Run":
        about, results = {}, []
        for line in map(json.loads, path.read_text().splitlines()):
            if "case" in line:
                notes = {name: Note(*note) for name, note in line["notes"].items()}
                results.append(
                    Result(Case.parse(line["case"]), line["times"], notes, line["moved"])
                )
            else:
                about |= line
        return cls(about, results)


def append(path: Path, lines: Iterable[Mapping[str, Any]]) -> None:
    with path.open("a") as file:
        file.writelines(f"{json.dumps(line)}\n" for line in lines)
