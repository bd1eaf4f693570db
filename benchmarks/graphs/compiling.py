"""Times first calls, each series in a new process whose compile caches are empty."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks.graphs.contenders import Case
from benchmarks.graphs.models import MODELS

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


def in_cold_process(function: Callable[..., Any], *arguments: Any) -> Any:
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, _use_caches, (folder,)) as process,
    ):
        return process.submit(function, *arguments).result()


def _use_caches(folder: str) -> None:
    os.environ.update(OPGEN_CACHE_DIR=folder, TORCHINDUCTOR_CACHE_DIR=folder)


def first_calls(wrap: Callable[..., Any], cases: list[Case]) -> list[float]:
    """Seconds for a trivial function, which loads the compiler, and then for each case."""
    tensors = [case.tensors() for case in cases]
    start = time.perf_counter()
    wrap(_trivial)(tensors[0][0])
    times = [time.perf_counter() - start]
    for case, inputs in zip(cases, tensors, strict=True):
        start = time.perf_counter()
        results = wrap(MODELS[case.name].function)(*inputs)
        times.append(time.perf_counter() - start)
        case.check([each.numpy() for each in results])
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


def _trivial(xp: Any, x: Any) -> Any:
    return -x
