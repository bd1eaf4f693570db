"""Prints a Markdown table of the standard ops' times on the CPU, beside NumPy's and torch's."""

import argparse

from benchmarks.cases import SHAPES, WORKLOADS, Case
from benchmarks.command import head, microseconds, parse, row
from benchmarks.contenders import COPY, OURS, PEERS
from benchmarks.race import race


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--shape", action="append", choices=SHAPES, help="may be repeated")
    options = parse(parser, WORKLOADS)
    shapes = options.shape or SHAPES
    cases = [Case(name, SHAPES[shape]) for name in options.names for shape in shapes]

    contenders = (*OURS, *PEERS, COPY)
    print(f"float32, {options.threads} threads, microseconds a call.", end=" ")
    print("A speed-up is over the faster of NumPy and torch.\n")
    titles = [*(each.name for each in contenders), *(f"speed-up: {each.name}" for each in OURS)]
    head(["op", "shape"], titles)
    for case, times in race(contenders, cases, options.threads, options.rounds, options.seconds):
        best = min(times[peer.name] for peer in PEERS)
        shown = map(microseconds, times.values())
        ratios = (f"{best / times[each.name]:.2f}" for each in OURS)
        row([case.name, str(list(case.shape)), *shown, *ratios])


if __name__ == "__main__":
    main()
