"""Prints Markdown tables of what fused graphs cost on the CPU, to run and to compile."""

import argparse
from statistics import geometric_mean

from benchmarks.command import head, microseconds, parse, row
from benchmarks.graphs import contenders
from benchmarks.graphs.compiling import LINKS, chain, first_calls, in_cold_process
from benchmarks.graphs.contenders import COMPILED, EAGER, FUSED, Case, Rows
from benchmarks.graphs.models import MODELS, TOKENS
from benchmarks.race import race

SOFTMAX_SHAPES = [(1, 128), (64, 128), (4096, 128), (65536, 128), (1024, 4096)]
CHAIN_LENGTHS = (250, 500, 1000)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.graphs", description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES, help="may be repeated")
    parser.add_argument("--tokens", action="append", type=int, choices=TOKENS, help="likewise")
    options = parse(parser, MODELS)
    for table in options.table or TABLES:
        TABLES[table](options)
        print()


def _models(options: argparse.Namespace) -> None:
    print(f"float32 torch tensors, {options.threads} threads, microseconds a call.\n")
    cases = [Case(name, tokens) for name in options.names for tokens in options.tokens or TOKENS]
    timed = [FUSED, EAGER, COMPILED]
    speed_ups: dict[str, list[float]] = {each.name: [] for each in timed[1:]}
    head(["graph", "tokens"], [*(c.name for c in timed), *(f"speed-up: {n}" for n in speed_ups)])
    for case, times in race(timed, cases, options.threads, options.rounds, options.seconds):
        for peer, ratios in speed_ups.items():
            ratios.append(times[peer] / times[FUSED.name])
        latest = (f"{ratios[-1]:.2f}" for ratios in speed_ups.values())
        row([case.name, str(case.tokens), *map(microseconds, times.values()), *latest])
    means = (f"{geometric_mean(ratios):.2f}" for ratios in speed_ups.values())
    row(["geometric mean", "", *("" for _ in timed), *means])


def _softmax(options: argparse.Namespace) -> None:
    print(f"float32 torch tensors, {options.threads} threads, microseconds a call.\n")
    timed, cases = (
        [contenders.BUILT_SOFTMAX, contenders.STANDARD_SOFTMAX],
        map(Rows, SOFTMAX_SHAPES),
    )
    head(["shape"], [*(each.name for each in timed), "ratio"])
    for case, times in race(timed, cases, options.threads, options.rounds, options.seconds):
        built, standard = times.values()
        row(
            [
                str(case.shape),
                microseconds(built),
                microseconds(standard),
                f"{built / standard:.2f}",
            ]
        )


def _compiling(options: argparse.Namespace) -> None:
    print(f"Seconds for the first call, with {TOKENS[1]} tokens and empty caches.\n")
    cases = [Case(name, TOKENS[1]) for name in options.names]
    ours, theirs = (
        in_cold_process(first_calls, wrap, cases)
        for wrap in (contenders.fused, contenders.compiled)
    )
    head(["graph"], [FUSED.name, COMPILED.name, "ratio"])
    lines = list(zip(["`-x`, loading the compiler", *options.names], ours, theirs, strict=True))
    lines.append(("geometric mean of the graphs", *(geometric_mean(t[1:]) for t in (ours, theirs))))
    for name, fused, compiled in lines:
        row([name, f"{fused:.2f}", f"{compiled:.2f}", f"{fused / compiled:.2f}"])


def _chains(options: argparse.Namespace) -> None:
    print("Processor seconds from the first op to the first result, with an empty cache.\n")
    head(["chain", "ops"], ["kernels", "building and fusing", "compiling", "milliseconds an op"])
    for kind in LINKS:
        for length in CHAIN_LENGTHS:
            kernels, *times = in_cold_process(chain, kind, length)
            figures = [*(f"{each:.2f}" for each in times), f"{1000 * sum(times) / length:.1f}"]
            row([kind, str(length), str(kernels), *figures])


TABLES = {"models": _models, "softmax": _softmax, "compiling": _compiling, "chains": _chains}

if __name__ == "__main__":
    main()
