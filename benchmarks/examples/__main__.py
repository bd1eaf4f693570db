"""Prints a Markdown table of the example ops' times on the CPU, beside torch and torch.compile."""

import argparse
from statistics import geometric_mean

from benchmarks.building import ROOT, build
from benchmarks.command import head, microseconds, parse, row
from benchmarks.examples.contenders import COMPILED, EAGER, OPGEN, PACKAGE, Case
from benchmarks.examples.workloads import SHAPES, WORKLOADS
from benchmarks.race import race


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.examples", description=__doc__)
    parser.add_argument("--shape", action="append", choices=SHAPES, help="may be repeated")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="time opgen alone")
    mode.add_argument("--doubling", action="store_true", help="time opgen with each size doubled")
    parser.add_argument("--times", type=int, default=1, help="multiply each op's first size")
    options = parse(parser, WORKLOADS)
    build(ROOT / "examples" / "specs", PACKAGE)
    shapes = options.shape or (SHAPES[:1] if options.doubling else SHAPES)
    cases = [Case.at(name, shape) for name in options.names for shape in shapes]
    cases = [case.scaled(next(iter(case.sizes)), options.times) for case in cases]
    print(f"float32 torch tensors, {options.threads} threads, microseconds a call.\n")
    (_double if options.doubling else _compare)(cases, options)


def _compare(cases: list[Case], options: argparse.Namespace) -> None:
    contenders = [OPGEN] if options.quick else [OPGEN, EAGER, COMPILED]
    speed_ups: dict[str, list[float]] = {each.name: [] for each in contenders[1:]}
    head(["op", "sizes"], [*(c.name for c in contenders), *(f"speed-up: {n}" for n in speed_ups)])
    for case, times in race(contenders, cases, options.threads, options.rounds, options.seconds):
        for peer, ratios in speed_ups.items():
            ratios.append(times[peer] / times[OPGEN.name])
        latest = (f"{ratios[-1]:.2f}" for ratios in speed_ups.values())
        row([case.name, str(case), *map(microseconds, times.values()), *latest])
    if speed_ups:
        means = (f"{geometric_mean(ratios):.2f}" for ratios in speed_ups.values())
        row(["geometric mean", "", *("" for _ in contenders), *means])


def _double(cases: list[Case], options: argparse.Namespace) -> None:
    runs = [each for c in cases for each in (c, *(c.scaled(size, 2) for size in c.sizes))]
    results = race([OPGEN], runs, options.threads, options.rounds, options.seconds)
    head(["op", "doubled"], ["before", "after", "ratio", "predicted"])
    for case in cases:
        before = next(results)[1][OPGEN.name]
        for size in case.sizes:
            doubled, times = next(results)
            after = times[OPGEN.name]
            ratios = (f"{ratio:.2f}" for ratio in (after / before, doubled.work / case.work))
            label = f"{size}={case.sizes[size]}"
            row([case.name, label, microseconds(before), microseconds(after), *ratios])
    results.close()


if __name__ == "__main__":
    main()
