"""Times the first calls of fused graphs, each series in a new process with empty caches."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from statistics import geometric_mean
from typing import Any

import numpy as np

from benchmarks.case import Case
from benchmarks.checking import fault, samples
from benchmarks.command import head, row
from benchmarks.contenders import OPGEN, PEERS, Contender
from benchmarks.doubling import growable
from benchmarks.worker import Worker
from benchmarks.workloads import WORKLOADS

CHAIN_LENGTHS = (250, 500, 1000)
LINKS: dict[str, list[Callable[..., Any]]] = {
    "pointwise": [
        lambda ops, x, y: x * y,
        lambda ops, x, y: ops.tanh(x),
        lambda ops, x, y: x + y,
        lambda ops, x, y: x - 0.5,
    ],
    "norms": [
        lambda ops, x, y: x * y,
        lambda ops, x, y: ops.softmax(x),
        lambda ops, x, y: x + y,
        lambda ops, x, y: ops.layer_norm(x),
    ],
    "layers": [
        lambda ops, x, y: x @ y,
        lambda ops, x, y: x + y,
        lambda ops, x, y: ops.gelu(x),
        lambda ops, x, y: ops.rms_norm(x),
    ],
}
"""The ops that each kind of chain repeats."""


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.compiling", description=__doc__)
    parser.add_argument("--table", nargs="+", choices=_TABLES, default=list(_TABLES))
    for table in parser.parse_args().table:
        _TABLES[table]()
        print()


def _graphs() -> None:
    print("Seconds for the first call, on cache-sized tensors and with empty caches.\n")
    names = [name for name in WORKLOADS if name.startswith("fused.")]
    cases = [replace(growable(name, "cache", 0)[0], inputs="torch") for name in names]
    cases.insert(0, Case("negative", {"R": 8, "C": 128}, inputs="torch"))
    ours, theirs = (
        _in_cold_process("first_calls", each, cases) for each in (OPGEN[1], PEERS["torch.compile"])
    )
    head(["Graph"], ["opgen", "torch.compile", "Ratio"])
    lines = list(zip(["`-x`, loading the compiler", *names], ours, theirs, strict=True))
    lines.append(("geometric mean of the graphs", *(geometric_mean(t[1:]) for t in (ours, theirs))))
    for name, fused, compiled in lines:
        row([name, f"{fused:.2f}", f"{compiled:.2f}", f"{fused / compiled:.2f}"])


def _chains() -> None:
    print("Processor seconds from the first op to the first result, with an empty cache.\n")
    head(["Chain", "Ops"], ["Kernels", "Building and fusing", "Compiling", "Milliseconds an op"])
    for kind in LINKS:
        for length in CHAIN_LENGTHS:
            kernels, *times = _in_cold_process("chain", kind, length)
            figures = [*(f"{each:.2f}" for each in times), f"{1000 * sum(times) / length:.1f}"]
            row([kind, str(length), str(kernels), *figures])


def _in_cold_process(function: str, *arguments: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        caches = dict.fromkeys(("OPGEN_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"), folder)
        with closing(Worker(os.environ | caches)) as worker:
            worker.ask(Contender.load(f"benchmarks.compiling:{function}"), *arguments)
            return worker.answer()


def first_calls(contender: Contender, cases: list[Case]) -> list[float]:
    from benchmarks.contenders.torch import reference

    times = []
    for case in cases:
        start = time.perf_counter()
        results = contender.load(contender.prepare)(case)()
        times.append(time.perf_counter() - start)
        if problem := fault(case, samples(results), samples(reference(case))):
            raise AssertionError(f"{contender.name} on {case}: {problem}")
    return times


def chain(kind: str, length: int) -> tuple[int, float, float]:
    """Its kernels; the processor seconds to build and fuse it; and those to compile and run."""
    from opgen import Builder, ops

    def through(x: Any, y: Any) -> Any:
        for at in range(length):
            x = LINKS[kind][at % len(LINKS[kind])](ops, x, y)
        return x

    data = np.random.default_rng(0).uniform(0, 0.1, (2, 32, 32)).astype(np.float32)
    through(*data)
    start = time.process_time()
    b = Builder()
    run = b.finish(through(*(b.input(name, ("N", "N"), "f32") for name in "xy"))).compile()
    fused = time.process_time()
    result = run(*data)
    fusing, compiling = fused - start, time.process_time() - fused
    np.testing.assert_allclose(result, through(*data), 1e-3, 1e-3, equal_nan=False)
    return len(run.tiling(*data).launches), fusing, compiling


_TABLES = {"graphs": _graphs, "chains": _chains}

if __name__ == "__main__":
    main()
