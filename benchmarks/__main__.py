"""Prints a Markdown table of the standard ops' times on the CPU, beside NumPy's and torch's."""

import argparse
from collections.abc import Iterable
from fnmatch import fnmatch

from benchmarks.cases import SHAPES, WORKLOADS, Case
from benchmarks.contenders import COPY, OURS, PEERS
from benchmarks.race import race


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("ops", nargs="*", default=["*"], help=f"patterns: {', '.join(WORKLOADS)}")
    parser.add_argument("--shape", action="append", choices=SHAPES, help="may be repeated")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.05, help="for one contender's round")
    options = parser.parse_args()
    if min(options.threads, options.rounds, options.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    for pattern in options.ops:
        if not any(fnmatch(name, pattern) for name in WORKLOADS):
            parser.error(f"{pattern} matches none of {', '.join(WORKLOADS)}")
    cases = [
        Case(name, SHAPES[shape])
        for name in WORKLOADS
        if any(fnmatch(name, pattern) for pattern in options.ops)
        for shape in options.shape or SHAPES
    ]

    contenders = (*OURS, *PEERS, COPY)
    print(f"float32, {options.threads} threads, microseconds a call.", end=" ")
    print("A speed-up is over the faster of NumPy and torch.\n")
    titles = [*(each.name for each in contenders), *(f"speed-up: {each.name}" for each in OURS)]
    _row(["op", "shape", *titles])
    _row(["---", "---", *("---:" for _ in titles)])
    for case, times in race(contenders, cases, options.threads, options.rounds, options.seconds):
        best = min(times[peer.name] for peer in PEERS)
        shown = (f"{time * 1e6:,.{0 if time >= 1e-4 else 1}f}" for time in times.values())
        ratios = (f"{best / times[each.name]:.2f}" for each in OURS)
        _row([case.name, str(list(case.shape)), *shown, *ratios])


def _row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
