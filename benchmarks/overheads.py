"""Times tiny calls, a new process, and calls that alternate with another library's."""

import argparse
import itertools
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.command import head, microseconds, positive, row

ROUNDS = 9
ROUND_SECONDS = 0.01

FIRST_RESULT = "import numpy as np; from opgen import ops; ops.softmax(np.ones((64, 1000), 'f4'))"
FIRST_TENSOR = "import torch; from opgen import ops; ops.softmax(torch.ones(64, 1000))"
FIRST_COMPILED = "import torch; torch.compile(lambda x: x.softmax(-1))(torch.ones(64, 1000))"


class Row(NamedTuple):
    name: str
    ours: float
    peer: str
    theirs: float
    """In seconds, as is `ours`."""
    limit: float = math.inf
    """The greatest ratio that meets the target."""

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def measure(threads: int) -> list[Row]:
    """The rows that have a target and take seconds. Call it in a process of its own."""
    _use(threads)
    return [*start(), *tiny(), *mixed()]


def tiny() -> Iterator[Row]:
    import numpy as np
    import torch

    from opgen import ops

    x = np.random.default_rng(0).standard_normal((8, 128), np.float32)
    t = torch.tensor(x)
    ours, theirs = _seconds(lambda: ops.tanh(x), lambda: np.tanh(x))
    yield Row("tanh of an [8, 128] array", ours, "np.tanh", theirs, 2.5)
    ours, theirs = _seconds(lambda: ops.tanh(t), lambda: torch.tanh(t))
    yield Row("tanh of an [8, 128] tensor", ours, "torch.tanh", theirs, 2)


def changing() -> Iterator[Row]:
    """Tiny calls that are more than a lookup."""
    import torch

    from opgen import ops

    x, gradient = torch.randn(8, 128, requires_grad=True), torch.randn(8, 128)
    ours, theirs = _seconds(
        lambda: torch.autograd.grad(ops.tanh(x), x, gradient),
        lambda: torch.autograd.grad(torch.tanh(x), x, gradient),
    )
    yield Row("tanh and its gradient, through autograd", ours, "torch.tanh", theirs)

    param, *moments = state = tuple(torch.zeros(8, 128) for _ in range(3))
    x.grad, steps = gradient, itertools.count(1)
    ours, theirs = _seconds(
        lambda: ops.adamw_step(param, gradient, *moments, next(steps), out=state),
        torch.optim.AdamW([x], fused=True).step,
    )
    yield Row("adamw_step with a new `step`", ours, "fused AdamW", theirs)

    shapes = itertools.product(range(2, 12), range(2, 12), range(2, 12), range(2, 12))
    fresh = iter([torch.zeros(*shape, 4) for shape in sorted(shapes, key=math.prod)[:5000]])
    ours, theirs = _seconds(lambda: ops.tanh(next(fresh)), lambda: torch.tanh(gradient))
    yield Row("tanh of a tensor of a new shape", ours, "torch.tanh", theirs)


def start() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, whatever this environment says of writing it.
        bytecode = {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        rounds = [
            [_process(script, **bytecode) for script in (FIRST_RESULT, "import numpy")]
            for _ in range(1 + ROUNDS)
        ]
    ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
    yield Row("new process to a result, warm cache", ours, "import numpy", theirs, 3)


def cold() -> Iterator[Row]:
    def first(script: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            names = "OPGEN_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"
            return _process(script, **dict.fromkeys(names, folder))

    theirs = first(FIRST_COMPILED)
    for kind, script in (("array", FIRST_RESULT), ("tensor", FIRST_TENSOR)):
        name = f"new process to a result, empty cache, {kind}"
        yield Row(name, first(script), "torch.compile", theirs, 1 / 3)


def mixed() -> Iterator[Row]:
    import numpy as np
    import torch

    from opgen import ops

    t, square = torch.randn(512, 1000), torch.randn(128, 128)
    x, matrix, few = t.numpy(), square.numpy(), t[:128]
    for name, ours, theirs in (
        ("tensor, then torch.exp", lambda: ops.gelu(t), lambda: torch.exp(few)),
        ("tensor, then torch.mm", lambda: ops.gelu(t), lambda: torch.mm(square, square)),
        ("array, then torch.exp", lambda: ops.gelu(x), lambda: torch.exp(few)),
        ("array, then np.matmul", lambda: ops.gelu(x), lambda: np.matmul(matrix, matrix)),
    ):
        apart = _alone(ours) + _alone(theirs)
        together = _alone(lambda ours=ours, theirs=theirs: (ours(), theirs()))
        yield Row(f"gelu of a [512, 1000] {name}", together, "the two apart", apart, 1.25)


def _alone(call: Callable[[], object]) -> float:
    time.sleep(0.15)  # until the threads of what ran before have stopped spinning
    warm = time.perf_counter() + 0.2  # until opgen has found out whose threads spin now
    while time.perf_counter() < warm:
        call()
    return _seconds(call)[0]


def _seconds(*calls: Callable[[], object]) -> list[float]:
    """The median of interleaved rounds."""
    counts = [1 + int(ROUND_SECONDS / min(timeit.repeat(call, number=1))) for call in calls]
    pairs = list(zip(calls, counts, strict=True))
    rounds = [[timeit.timeit(call, number=n) / n for call, n in pairs] for _ in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def _process(script: str, **environment: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], env=os.environ | environment, check=True)
    return time.perf_counter() - started


def _use(threads: int) -> None:
    """Each library reads these as it loads."""
    for library in ("OPGEN", "OMP", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)


def main() -> None:
    groups = {each.__name__: each for each in (start, cold, tiny, changing, mixed)}
    parser = argparse.ArgumentParser("python -m benchmarks.overheads", description=__doc__)
    parser.add_argument("group", nargs="?", choices=groups, help="by default, all")
    parser.add_argument("--threads", type=positive, default=2, help="for every library")
    options = parser.parse_args()
    _use(options.threads)
    head(["Work", "Peer"], ["opgen, µs", "Peer, µs", "Ratio", "Target"])
    for group in [groups[options.group]] if options.group else groups.values():
        for each in group():
            times = map(microseconds, (each.ours, each.theirs))
            target = f"{each.limit:.2f}" if each.limit < math.inf else ""
            row([each.name, each.peer, *times, f"{each.ratio:.2f}", target])


if __name__ == "__main__":
    main()
