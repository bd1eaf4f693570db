"""Prints a Markdown table of forward plus backward times on the CPU, beside torch's."""

import argparse
from statistics import geometric_mean

from benchmarks.cases import SHAPES
from benchmarks.command import head, microseconds, parse, row
from benchmarks.race import race
from benchmarks.training.steps import OURS, PEERS, WORKLOADS, Case


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.training", description=__doc__)
    parser.add_argument("--shape", action="append", choices=SHAPES, help="may be repeated")
    options = parse(parser, WORKLOADS)
    shapes = options.shape or ("medium", "large")
    cases = [Case(name, SHAPES[shape]) for name in options.names for shape in shapes]

    contenders = (OURS, *PEERS)
    print(f"float32, {options.threads} threads, microseconds for both passes.", end=" ")
    print("A speed-up is over the faster of torch and torch.compile.\n")
    head(["op", "shape"], [*(each.name for each in contenders), "speed-up"])
    ratios = []
    for case, times in race(contenders, cases, options.threads, options.rounds, options.seconds):
        ratios.append(min(times[peer.name] for peer in PEERS) / times[OURS.name])
        shown = map(microseconds, times.values())
        row([case.name, str(list(case.shape)), *shown, f"{ratios[-1]:.2f}"])
    print(f"\nGeometric mean of the speed-ups: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
