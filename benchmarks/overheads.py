"""What a call costs beside its kernel: `python -m benchmarks.overheads [tiny|start|cold|mixed]`."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from typing import Any

ROUNDS = 9
ROUND_SECONDS = 0.01

FIRST_RESULT = "import numpy as np; from opgen import ops; ops.softmax(np.ones((64, 1000), 'f4'))"
FIRST_TENSOR = "import torch; from opgen import ops; ops.softmax(torch.ones(64, 1000))"
FIRST_COMPILED = "import torch; torch.compile(lambda x: x.softmax(-1))(torch.ones(64, 1000))"


def tiny() -> None:
    import numpy as np
    import torch
    from torch.nn import functional

    from opgen import ops

    x = np.random.default_rng(0).standard_normal((8, 128), np.float32)
    t, w = torch.tensor(x), torch.ones(128)
    learnt = [each.clone().requires_grad_() for each in (t, w, w)]

    def step(norm: Callable[..., Any]) -> object:
        return torch.autograd.grad(norm(*learnt), learnt, t)

    def torch_norm(x: Any, weight: Any, bias: Any) -> Any:
        return functional.layer_norm(x, (128,), weight, bias)

    print("A tiny call, on float32 [8, 128], in microseconds")
    for name, ours, peer, theirs in (
        ("tanh, array", lambda: ops.tanh(x), "NumPy", lambda: np.tanh(x)),
        ("tanh, tensor", lambda: ops.tanh(t), "torch", lambda: torch.tanh(t)),
        ("layer_norm", lambda: ops.layer_norm(t, w, w), "torch", lambda: torch_norm(t, w, w)),
        ("with backward", lambda: step(ops.layer_norm), "torch", lambda: step(torch_norm)),
    ):
        _compare(name, *_microseconds(ours, theirs), peer)
    rows = np.ones((300, 128), np.float32)
    times = [timeit.timeit(lambda n=n: ops.tanh(rows[:n]), number=1) for n in range(9, 300)]
    print(f"  {'tanh, new shape':24}{statistics.median(times) * 1e6:9.2f}")


def start() -> None:
    print("A new process to its first softmax, with a warm cache, in milliseconds")
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, whatever this environment says of writing it.
        bytecode = {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        rounds = [
            [_process(script, **bytecode)[0] for script in (FIRST_RESULT, "import numpy")]
            for _ in range(1 + ROUNDS)
        ]
    ours, theirs = (statistics.median(each) * 1e3 for each in zip(*rounds[1:], strict=True))
    _compare("array", ours, theirs, "import numpy")


def cold() -> None:
    print("A new process to its first softmax, with empty caches, in seconds: wall, then CPU")
    for name, script in (
        ("opgen, array", FIRST_RESULT),
        ("opgen, tensor", FIRST_TENSOR),
        ("torch.compile", FIRST_COMPILED),
    ):
        with tempfile.TemporaryDirectory() as folder:
            caches = dict.fromkeys(("OPGEN_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"), folder)
            wall, cpu = _process(script, **caches)
        print(f"  {name:24}{wall:9.2f}{cpu:9.2f}")


def mixed() -> None:
    import numpy as np
    import torch

    from opgen import ops

    print("gelu alternating with another library's op, in microseconds a pair")
    t, square = torch.randn(256, 1000), torch.randn(192, 192)
    x, matrix = t.numpy(), square.numpy()
    for name, ours, theirs in (
        ("torch.exp", lambda: ops.gelu(t), lambda: torch.exp(t)),
        ("torch.mm", lambda: ops.gelu(t), lambda: torch.mm(square, square)),
        ("torch.exp, ours on array", lambda: ops.gelu(x), lambda: torch.exp(t)),
        ("np.matmul", lambda: ops.gelu(x), lambda: np.matmul(matrix, matrix)),
    ):
        apart = _alone(ours) + _alone(theirs)
        together = _alone(lambda ours=ours, theirs=theirs: (ours(), theirs()))
        _compare(name, together, apart, "apart")


def _alone(call: Callable[[], object]) -> float:
    time.sleep(0.15)  # until the threads of what ran before have stopped spinning
    return _microseconds(call)[0]


def _microseconds(*calls: Callable[[], object]) -> list[float]:
    """The median of interleaved rounds."""
    counts = [1 + int(ROUND_SECONDS / min(timeit.repeat(call, number=1))) for call in calls]
    pairs = list(zip(calls, counts, strict=True))
    rounds = [[timeit.timeit(call, number=n) / n for call, n in pairs] for _ in range(ROUNDS)]
    return [statistics.median(each) * 1e6 for each in zip(*rounds, strict=True)]


def _process(script: str, **environment: str) -> tuple[float, float]:
    """Seconds on the wall and on the CPU."""
    before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([sys.executable, "-c", script], env=os.environ | environment, check=True)
    wall = time.perf_counter() - started
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _compare(name: str, ours: float, theirs: float, peer: str) -> None:
    print(f"  {name:24}{ours:9.2f}   {peer:13}{theirs:9.2f}   ratio {ours / theirs:.2f}")


def main() -> None:
    rows = {each.__name__: each for each in (start, cold, tiny, mixed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", nargs="?", choices=rows, help="all of them, if left out")
    chosen = parser.parse_args().row
    for row in [rows[chosen]] if chosen else rows.values():
        row()


if __name__ == "__main__":
    main()
