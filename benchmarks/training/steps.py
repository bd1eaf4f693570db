"""What is timed, and who. Each contender imports torch only in its own process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.contenders import Contender

TOLERANCE = 1e-4
"""Of a result's largest element. It tells a wrong formula from rounding in float32."""


@dataclass(frozen=True)
class Workload:
    inputs: str
    """A letter for each: M is a matrix of the case's shape, R a row, and C a class for each row."""
    torch: Callable[..., Any]
    """Takes `torch.nn.functional`, and then the op's inputs."""


WORKLOADS = {
    "rms_norm": Workload("MR", lambda F, x, w: F.rms_norm(x, w.shape, w, 1e-6)),
    "layer_norm": Workload("MRR", lambda F, x, w, b: F.layer_norm(x, w.shape, w, b)),
    "swiglu": Workload("MM", lambda F, gate, up: F.silu(gate) * up),
    "softmax": Workload("M", lambda F, x: F.softmax(x, -1)),
    "cross_entropy": Workload("MC", lambda F, x, y: F.cross_entropy(x, y, reduction="none")),
}


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, int]

    def step(self, function: Callable[..., Any], dtype: str = "float32") -> Callable[[], Any]:
        """Gives the result, and the gradient of each real input for a dense cotangent."""
        import torch

        rng, (rows, columns) = np.random.default_rng(0), self.shape

        def normal(shape: tuple[int, ...]) -> Any:
            return torch.tensor(rng.standard_normal(shape, np.float32).astype(dtype, copy=False))

        inputs = [
            torch.tensor(rng.integers(columns, size=rows))
            if letter == "C"
            else normal(self.shape if letter == "M" else (columns,)).requires_grad_()
            for letter in WORKLOADS[self.name].inputs
        ]
        learnable = [x for x in inputs if x.requires_grad]
        cotangent = normal(tuple(function(*inputs).shape))

        def step() -> tuple[Any, ...]:
            y = function(*inputs)
            return y, *torch.autograd.grad(y, learnable, cotangent)

        return step

    def check(self, result: list[np.ndarray]) -> None:
        expected = _arrays(self.step(_in_torch(self), "float64")())
        for found, right in zip(result, expected, strict=True):
            if not np.abs(found - right).max() <= TOLERANCE * np.abs(right).max():
                raise AssertionError(f"{self} differs from torch in float64")


def _arrays(tensors: tuple[Any, ...]) -> list[np.ndarray]:
    return [each.detach().numpy() for each in tensors]


def _in_torch(case: Case) -> Callable[..., Any]:
    from torch.nn import functional

    return partial(WORKLOADS[case.name].torch, functional)


def _opgen(case: Case) -> Callable[[], Any]:
    from opgen import ops

    return case.step(getattr(ops, case.name))


def _eager(case: Case) -> Callable[[], Any]:
    return case.step(_in_torch(case))


def _compiled(case: Case) -> Callable[[], Any]:
    import torch

    torch.compiler.reset()
    return case.step(torch.compile(_in_torch(case), fullgraph=True, dynamic=False))


OURS = Contender("opgen", _opgen, _arrays)
PEERS = (Contender("torch", _eager, _arrays), Contender("torch.compile", _compiled, _arrays))
