"""Prints a run as Markdown: the targets, the breakdowns, the worst cases, and who had no time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from statistics import geometric_mean
from typing import Any

from benchmarks.case import DIRECTIONS, SIZES
from benchmarks.command import head, microseconds, row
from benchmarks.contenders import OURS, TUNED_SUFFIX
from benchmarks.overheads import Row
from benchmarks.results import Result, Run
from benchmarks.targets import TARGETS

_BREAKDOWNS: dict[str, Callable[[Any], str]] = {
    "Work": lambda case: case.workload.kind.value,
    "Group": lambda case: case.workload.group,
    "Direction": lambda case: case.direction,
    "Input": lambda case: case.inputs,
    "dtype": lambda case: case.dtype,
    "Layout": lambda case: case.layout,
}


def write(run: Run, worst: int) -> None:
    about, timed = run.about, [each for each in run.results if each.speed_up()]
    versions = ", ".join(f"{name} {number}" for name, number in about["versions"].items())
    taken = f", in {about['seconds'] / 60:.1f} minutes" if "seconds" in about else ""
    print(f"{len(run.results)} of {about['cases']} cases from seed {about['seed']}{taken}.")
    print(f"{about['threads']} threads on {about['machine']}; {versions}.")
    print("A speed-up is the time of the case's fastest peer over opgen's.")
    if timed:
        _targets(timed)
        _copies(run.results)
        _overheads([Row(*each) for each in about.get("overheads", ())])
        _breakdowns(timed)
        _peers(run.results)
        _worst(timed, worst)
    _problems(run.results)


def _title(text: str) -> None:
    print(f"\n### {text}\n")


def _mean(results: Iterable[Result], tuned: bool = False) -> str:
    speed_ups = [each.speed_up(tuned) for each in results]
    return f"{geometric_mean(speed_ups):.2f}" if speed_ups else ""


def _has_tuned(results: Iterable[Result]) -> bool:
    return any(name.endswith(TUNED_SUFFIX) for each in results for name in each.times)


def _targets(timed: list[Result]) -> None:
    _title("Targets")
    figures = ["Cases", "Geometric mean", "Worst", "Under the floor", "Holds", "Tuned peers"]
    head(["Work", "Size", "Target"], figures)
    for target in TARGETS:
        if covered := target.covers(timed):
            found = [each.speed_up() for each in covered]
            size = "all" if target.sizes == SIZES else target.sizes[0]
            aim = f"{target.mean}x" + (f", none under {target.floor}x" if target.floor else "")
            under = str(sum(each < target.floor for each in found)) if target.floor else ""
            spread = [str(len(found)), f"**{_mean(covered)}**", f"{min(found):.2f}", under]
            tuned = _mean(covered, tuned=True) if _has_tuned(covered) else ""
            row([target.kind.value, size, aim, *spread, _verdict(target.holds(found)), tuned])


def _verdict(holds: bool) -> str:
    return "yes" if holds else "no"


def _copies(results: list[Result]) -> None:
    by_limit = defaultdict(list)
    for each in results:
        if each.case.size == "large" and each.over_copy:
            by_limit[each.case.workload.copy_limit].append(each)
    if by_limit:
        _title("Large streaming ops: time over that of a copy of as many bytes")
        head(["Target", "Worst case"], ["Cases", "Geometric mean", "Worst", "Within it", "Holds"])
    for limit, covered in sorted(by_limit.items()):
        ratios, worst = [r.over_copy for r in covered], max(covered, key=lambda r: r.over_copy)
        mean, within = geometric_mean(ratios), sum(ratio <= limit for ratio in ratios)
        figures = [str(len(ratios)), f"**{mean:.2f}**", f"{worst.over_copy:.2f}", str(within)]
        row([f"{limit}x", f"`{worst.case}`", *figures, _verdict(mean <= limit)])


def _overheads(rows: list[Row]) -> None:
    if rows:
        _title("Calls and processes: opgen's time over the other's")
        head(["Work", "Beside", "Target"], ["opgen's µs", "Its µs", "Ratio", "Holds"])
    for each in rows:
        figures = [*map(microseconds, (each.ours, each.theirs)), f"**{each.ratio:.2f}**"]
        holds = _verdict(each.ratio <= each.limit)
        row([each.name, each.peer, f"{each.limit:.3g}x", *figures, holds])


def _breakdowns(timed: list[Result]) -> None:
    def cell(results: list[Result]) -> str:
        tuned = f" ({_mean(results, tuned=True)})" if _has_tuned(results) else ""
        return _mean(results) + tuned

    _title("Geometric means by size" + ", and in brackets against tuned peers" * _has_tuned(timed))
    head(["By", ""], ["Cases", *SIZES, "all"])
    for title, key in _BREAKDOWNS.items():
        for value in sorted({key(each.case) for each in timed}):
            part = [each for each in timed if key(each.case) == value]
            sized = (cell([each for each in part if each.case.size == size]) for size in SIZES)
            row([title, value, str(len(part)), *sized, cell(part)])


def _peers(results: list[Result]) -> None:
    _title("Each peer")
    head(["Peer"], ["Timed", "Fastest", *(f"Speed-up, {each}" for each in DIRECTIONS), "Absent"])
    names = {name for each in results for name in (*each.times, *each.notes)}
    for name in sorted(names - {OURS, "copy"}):
        timed = [each for each in results if name in each.times and each.ours]
        fastest = sum(each.opponent(name.endswith(TUNED_SUFFIX)) == name for each in timed)
        ratios = (
            [r.times[name] / r.ours for r in timed if r.case.direction == d] for d in DIRECTIONS
        )
        means = (f"{geometric_mean(each):.2f}" if each else "" for each in ratios)
        notes = (each.notes[name] for each in results if name in each.notes)
        absent = Counter(note.reason for note in notes if note.status == "absent")
        reasons = "; ".join(f"{count} {reason}" for reason, count in absent.most_common())
        row([name, str(len(timed)), str(fastest), *means, reasons])


def _worst(timed: list[Result], count: int) -> None:
    _title("The worst cases")
    head(["Case", "Fastest peer"], ["Its µs", "opgen's µs", "Speed-up"])
    for each in sorted(timed, key=Result.speed_up)[:count]:
        times = map(microseconds, (each.times[each.opponent()], each.ours))
        row([f"`{each.case}`", each.opponent(), *times, f"{each.speed_up():.2f}"])


def _problems(results: list[Result]) -> None:
    lines = [
        [name, note.status, f"`{each.case}`", note.reason.replace("|", "/")]
        for each in results
        for name, note in each.notes.items()
        # A tuned peer repeats the faults of the plain one.
        if (note.status != "absent" or name == OURS) and not _repeats(name, each)
    ]
    lines += [
        ["every peer", "no time", f"`{r.case}`", ""] for r in results if r.ours and not r.opponent()
    ]
    if lines:
        _title("Failures and wrong results, which have no time")
        head(["Contender", "Outcome", "Case", "Reason"], [])
        for line in sorted(lines, key=lambda line: (line[0] != OURS, line)):
            row(line)


def _repeats(name: str, result: Result) -> bool:
    return name.endswith(TUNED_SUFFIX) and name.removesuffix(TUNED_SUFFIX) in result.notes
