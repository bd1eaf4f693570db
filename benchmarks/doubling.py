"""Times opgen with one size doubled at a time, beside what each formula predicts."""

import argparse
from random import Random

from benchmarks.case import SIZES, Case
from benchmarks.command import add_timing_options, head, matching, microseconds, row
from benchmarks.contenders import OPGEN, OURS
from benchmarks.contenders.opgen import build_examples
from benchmarks.draw import FOOTPRINTS, WORK, fit
from benchmarks.race import Rules, race
from benchmarks.results import Result
from benchmarks.workload import Span
from benchmarks.workloads import WORKLOADS


def growable(name: str, size: str, seed: int) -> tuple[Case, list[str]]:
    """A plain case at the top of a size class, and those of its settings that can grow alone."""
    rng, workload = Random(f"{seed} {name}"), WORKLOADS[name]
    case = Case(name, workload.settings(rng), size, workload.dtypes[0])
    spans = [setting for setting, value in case.settings.items() if isinstance(value, Span)]
    return fit(case, FOOTPRINTS[size][1], WORK[size][1], rng), spans


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.doubling", description=__doc__)
    parser.add_argument("names", nargs="*", default=["examples.*"], help="patterns")
    parser.add_argument("--size", choices=SIZES, default="large")
    parser.add_argument("--seed", type=int, default=0)
    add_timing_options(parser)
    options = parser.parse_args()
    names = matching(parser, options.names, WORKLOADS)
    starts = [growable(name, options.size, options.seed) for name in names]
    build_examples()
    cases = [each for c, spans in starts for each in (c, *(c.scaled(span, 2) for span in spans))]
    results = race(OPGEN, cases, Rules(options.threads, options.rounds, options.seconds))
    head(["Case", "Doubled"], ["µs before", "µs after", "Ratio", "Predicted"])
    for case, spans in starts:
        before = _time(next(results))
        for span, result in zip(spans, results, strict=False):
            after = _time(result)
            ratios = (f"{ratio:.2f}" for ratio in (after / before, result.case.work / case.work))
            row([f"`{case}`", span, microseconds(before), microseconds(after), *ratios])
    results.close()


def _time(result: Result) -> float:
    if result.ours is None:
        raise SystemExit(f"{result.case}: {result.notes[OURS].reason}")
    return result.ours


if __name__ == "__main__":
    main()
