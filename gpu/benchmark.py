"""Prints a Markdown table of common ops' times on a GPU, beside torch's and a copy's."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from benchmarks.case import Case
from benchmarks.command import add_timing_options, head, matching, microseconds, positive, row
from benchmarks.contenders import OURS, Contender, Role
from benchmarks.contenders import opgen as ours
from benchmarks.contenders import torch as theirs
from benchmarks.race import Rules, race

import opgen

SMALL, LARGE = (8, 128), (8192, 8192)
AWKWARD = ((65_536, 1001), (2048, 50_257), (1 << 22, 10))
"""Like `LARGE`, each is several times the size of a GPU's cache."""

_SAME, _ROW, _ROWS, _COLUMNS = {"other": "same"}, {"other": "row"}, {"axis": -1}, {"axis": 0}
_CALLS = {
    **{name: [{}] for name in ("tanh", "exp", "silu", "swiglu", "layer_norm", "rms_norm")},
    **{name: [_SAME] for name in ("add", "multiply", "divide")},
    **{name: [_ROWS, _COLUMNS] for name in ("max", "softmax")},
    "gelu": [{"approximate": "none"}],
    "subtract": [_ROW],
    "polar": [_SAME, _ROW],
    "sum": [_ROWS, _COLUMNS, {"axis": "all"}],
    "mean": [_ROWS],
    "cross_entropy": [{}],
}
_AT_AWKWARD_SHAPES = ("subtract", "sum", "softmax", "layer_norm")
_IN_BF16 = ("add", "gelu", "sum", "softmax", "layer_norm", "rms_norm")
_DEVICE_SETTING = "OPGEN_BENCHMARK_DEVICE"
_DEVICE = os.environ.get(_DEVICE_SETTING)
"""In a contender's process."""
_MOST_JOBS = 8
"""Each holds a few GiB of the GPU's memory, for references in f64."""


def cases(name: str) -> Iterator[Case]:
    shapes = (SMALL, LARGE, *(AWKWARD if name in _AT_AWKWARD_SHAPES else ()))
    for at, settings in enumerate(_CALLS[name]):
        halves = [(shape, "bf16") for shape in shapes[1:3] if name in _IN_BF16 and at == 0]
        for (rows, columns), dtype in [*((shape, "f32") for shape in shapes), *halves]:
            size = "tiny" if (rows, columns) == SMALL else "large"
            yield Case(name, {"R": rows, "C": columns, **settings}, size, dtype, "torch")


def _opgen(case: Case) -> Callable[[], Any]:
    call = ours.prepare(case, _DEVICE)
    return call if _DEVICE == "cuda" else opgen.emulate_cuda()(call)


def _eager(case: Case) -> Callable[[], Any]:
    return theirs.eager(case, _DEVICE)


def _compiled(case: Case) -> Callable[[], Any]:
    return theirs.compiled(case, _DEVICE, "inductor" if _DEVICE == "cuda" else "aot_eager")


def _copy(moved: int) -> Callable[[], Any]:
    return theirs.copy(moved, _DEVICE)


def main() -> int:
    parser = argparse.ArgumentParser("python -m gpu.benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"patterns, of: {', '.join(_CALLS)}")
    parser.add_argument("--jobs", type=positive, default=1, help="processes that compile")
    parser.add_argument("--rehearse", action="store_true", help="on the emulator, with few rows")
    add_timing_options(parser)
    options = parser.parse_args()
    chosen = [case for name in matching(parser, options.names, _CALLS) for case in cases(name)]
    if options.rehearse:
        chosen = [replace(case, settings={**case.settings, "R": 3}) for case in chosen]

    device = os.environ[_DEVICE_SETTING] = "cpu" if options.rehearse else "cuda"
    wait = None if options.rehearse else "torch.cuda:synchronize"
    contenders = [
        Contender(OURS, "gpu.benchmark:_opgen", Role.OURS, compiles=True, wait=wait),
        Contender("eager", "gpu.benchmark:_eager", wait=wait),
        Contender("compiled", "gpu.benchmark:_compiled", compiles=True, wait=wait),
        Contender("copy", "gpu.benchmark:_copy", Role.COPY, wait=wait),
    ]
    jobs = min(options.jobs, _MOST_JOBS)
    rules = Rules(options.threads, options.rounds, options.seconds, jobs, device=device)
    where = "The emulator, whose times say nothing of a GPU"
    print(f"{where if options.rehearse else torch.cuda.get_device_name()}. Microseconds a call.\n")
    ratios = ["of a copy's rate", "speed-up: eager", "speed-up: compiled"]
    head(["case"], [*(each.name for each in contenders), *ratios])
    status = 0
    for result in race(contenders, chosen, rules):
        for name, note in result.notes.items():
            print(f"{result.case}: {name} {note.status}: {note.reason}", file=sys.stderr)
            status = 1
        if not result.notes:
            speed_ups = (f"{result.times[p] / result.ours:.2f}" for p in ("eager", "compiled"))
            times = map(microseconds, result.times.values())
            row([f"`{result.case}`", *times, f"{1 / result.over_copy:.0%}", *speed_ups])
    return status


if __name__ == "__main__":
    sys.exit(main())
