"""Times opgen beside the fastest of its peers, on cases drawn from a seed, and reports on it."""

import argparse
import contextlib
import os
import sys
import time
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks import report, results, selection
from benchmarks.case import Case
from benchmarks.command import add_timing_options, microseconds, positive
from benchmarks.contenders import COPY, OPGEN, OURS, PEERS, with_tuned_allocators
from benchmarks.draw import draw
from benchmarks.race import Rules, overheads_of_calls, race
from benchmarks.results import Result, Run
from benchmarks.worker import ROOT
from benchmarks.workloads import WORKLOADS

_QUICK_PEERS = ("numpy", "torch", "onnxruntime")
_LIBRARIES = ("numpy", "scipy", "numexpr", "torch", "jax", "onnxruntime", "numba")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    selection.add_options(parser)
    add = parser.add_argument
    add("--peers", nargs="*", choices=PEERS, help="by default, all")
    add(
        "--tuned", action=argparse.BooleanOptionalAction, help="the peers with tuned allocators too"
    )
    add("--quick", action="store_true", help=f"only {', '.join(_QUICK_PEERS)}; untuned")
    add(
        "--overheads",
        action=argparse.BooleanOptionalAction,
        help="also a tiny call, a new process and mixed calls; by default, in a whole run",
    )
    add_timing_options(parser)
    add("--jobs", type=positive, default=min(os.cpu_count() or 1, 8), help="processes that compile")
    add("--realtime", action="store_true", help="time at real-time priority, on a busy machine")
    add("--out", type=Path, help="for the raw results; by default, a new file in build/benchmarks")
    add("--report", type=Path, metavar="FILE", help="report on those raw results, and run nothing")
    add("--worst", type=positive, default=15, help="how many of the worst cases to list")
    add("--chart", type=Path, metavar="SVG", help="also draw a chart")
    add("--list", action="store_true", help="print the cases' labels, and run nothing")
    add("--tiling", action="store_true", help="print each forward call's tiling, and run nothing")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.chart and not find_spec("matplotlib"):
        parser.error("a chart needs matplotlib: pip install '.[bench]'")
    if options.report:
        if not options.report.is_file():
            parser.error(f"there is no file {options.report}")
        run = Run.read(options.report)
        wanted = selection.test(parser, options)
        run = Run(run.about, [each for each in run.results if wanted(each.case)])
    elif options.list or options.tiling:
        return _describe(selection.cases(parser, options), options)
    else:
        run = _measure(parser, options)
    report.write(run, options.worst)
    if options.chart:
        from benchmarks import chart

        chart.write(run, options.chart)
    return int(any(OURS in each.notes for each in run.results))


def _describe(cases: list[Case], options: argparse.Namespace) -> int:
    if options.tiling:
        from benchmarks.contenders.opgen import tiling

        _build_examples(cases)
    for case in sorted(cases, key=str):
        print(case)
        if options.tiling:
            found = tiling(case)
            print(*found.launches, f"workspace: {found.workspace_bytes} bytes", "", sep="\n")
    return 0


def _build_examples(cases: list[Case]) -> None:
    if any(case.workload.group == "examples" for case in cases):
        from benchmarks.contenders.opgen import build_examples

        build_examples()


def _measure(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Run:
    cases = selection.cases(parser, options)
    names = options.peers
    if names is None:
        names = _QUICK_PEERS if options.quick else PEERS
    modules = dict.fromkeys(name.partition(".")[0] for name in ("torch", *names))
    if missing := [name for name in modules if not find_spec(name)]:
        parser.error(f"{', '.join(missing)} must be installed: pip install '.[bench]'")
    peers = [PEERS[name] for name in dict.fromkeys(names)]
    if not options.quick if options.tuned is None else options.tuned:
        peers += with_tuned_allocators(peers)
    try:
        rules = Rules(
            options.threads, options.rounds, options.seconds, options.jobs, options.realtime
        )
    except PermissionError as error:
        parser.error(str(error))
    _build_examples(cases)

    out = options.out or ROOT / "build" / "benchmarks" / time.strftime("%Y%m%d-%H%M%S.jsonl")
    if out.exists():
        parser.error(f"{out} exists: name another file, or use --report")
    out.parent.mkdir(parents=True, exist_ok=True)
    results.append(out, [_about(options, len(cases))])
    start = time.monotonic()
    try:
        for done, result in enumerate(race([*OPGEN, *peers, COPY], cases, rules), 1):
            results.append(out, [result.to_json()])
            print(f"{done}/{len(cases)} {_line(result)}", file=sys.stderr)
        whole = not options.quick and len(cases) >= len(draw(WORKLOADS.values(), options.seed))
        if whole if options.overheads is None else options.overheads:
            results.append(out, [{"overheads": overheads_of_calls(rules)}])
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
    results.append(out, [{"seconds": time.monotonic() - start}])
    print(f"The raw results are in {out}.\n", file=sys.stderr)
    return Run.read(out)


def _about(options: argparse.Namespace, cases: int) -> dict[str, Any]:
    from llvmlite.binding import get_host_cpu_name

    versions = {}
    for name in _LIBRARIES:
        with contextlib.suppress(PackageNotFoundError):
            versions[name] = version(name)
    machine = f"{os.cpu_count()} cores, {get_host_cpu_name()}"
    stated = {name: getattr(options, name) for name in ("seed", "threads", "rounds")}
    return {**stated, "cases": cases, "machine": machine, "versions": versions}


def _line(result: Result) -> str:
    speed_up = f"{result.speed_up():.2f}x" if result.speed_up() else "-"
    times = (f"{name} {microseconds(time)}" for name, time in result.times.items())
    problems = (
        f"{k} {v.status}: {v.reason}" for k, v in result.notes.items() if v.status != "absent"
    )
    return f"{speed_up} {result.case}  {' | '.join([*times, *problems])}"


if __name__ == "__main__":
    sys.exit(main())
