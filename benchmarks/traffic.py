"""Counts the bytes that the CUDA kernels move on the emulator, against the fewest possible."""

import argparse
from collections import defaultdict
from random import Random
from statistics import geometric_mean

import opgen
from benchmarks.case import DIRECTIONS, Case
from benchmarks.command import head, row
from benchmarks.contenders.opgen import gradient, prepare
from benchmarks.data import LAYOUTS
from benchmarks.draw import fit
from benchmarks.selection import labelled, named
from benchmarks.workloads import WORKLOADS
from opgen.testing.emulator import Traffic, count_traffic

_FOOTPRINT, _WORK = 2 << 20, 1 << 22
"""Hundreds of blocks, which the emulator runs in about a second."""
_COUNTS = ("by_warps", "by_blocks", "by_launches")
_TITLES = [name.replace("_", " ").capitalize() for name in _COUNTS]


def traffic_of(case: Case) -> Traffic:
    call = gradient(case) if case.backward else prepare(case)
    with opgen.emulate_cuda(), count_traffic() as traffic:
        call()
    return traffic


def main() -> None:
    standard = [name for name in WORKLOADS if "." not in name]
    parser = argparse.ArgumentParser("python -m benchmarks.traffic", description=__doc__)
    parser.add_argument("names", nargs="*", help="patterns of standard ops, or labels of cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--layout", choices=LAYOUTS, default=LAYOUTS[0], help="of the first input")
    parser.add_argument("--direction", choices=DIRECTIONS, default=DIRECTIONS[0])
    options = parser.parse_args()
    cases = labelled(parser, options.names)
    if len(cases) < len(options.names) or not cases:
        drawn = (_drawn(name, options) for name in named(parser, options.names, standard))
        cases += [case for case in drawn if case.workload.backward or not case.backward]

    print("Bytes moved, over the fewest possible.\n")
    head(["Case"], _TITLES)
    groups: dict[str, list[tuple[list[float], str]]] = defaultdict(list)
    for case in cases:
        traffic = traffic_of(case)
        ratios = [getattr(traffic, count) / traffic.fewest for count in _COUNTS]
        row([f"`{case}`", *(f"{ratio:.2f}" for ratio in ratios)])
        groups[case.workload.group].append((ratios, case.name))
    print("\nGeometric means, and in brackets the worst.\n")
    head(["Group"], ["Ops", *_TITLES])
    groups["all"] = [each for found in groups.values() for each in found]
    for group, found in groups.items():
        columns = ([(ratios[at], name) for ratios, name in found] for at in range(len(_COUNTS)))
        row([group, str(len(found)), *map(_summary, columns)])


def _drawn(name: str, options: argparse.Namespace) -> Case:
    rng, workload = Random(f"{options.seed} {name}"), WORKLOADS[name]
    stated = {"dtype": workload.dtypes[0], "layout": options.layout, "direction": options.direction}
    return fit(Case(name, workload.settings(rng), **stated), _FOOTPRINT, _WORK, rng)


def _summary(column: list[tuple[float, str]]) -> str:
    worst, name = max(column)
    return f"{geometric_mean(ratio for ratio, _ in column):.2f} (`{name}` {worst:.2f})"


if __name__ == "__main__":
    main()
