"""Who is timed on the examples, and what their results are held to."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.examples.workloads import Call, Data

PACKAGE = "example_ops"


class Case(Call):
    def tensors(self, real: type = np.float32) -> dict[str, Any]:
        """The call's keywords, with the same data in every process."""
        import torch

        rng = np.random.default_rng(0)

        def drawn(data: Data) -> Any:
            array = data.draw(rng)
            return torch.tensor(array.astype(real) if array.dtype.kind == "f" else array)

        return {k: drawn(v) if isinstance(v, Data) else v for k, v in self.arguments.items()}

    def check(self, results: list[np.ndarray]) -> None:
        """Guards against timing the wrong computation. The ops' own tests judge their accuracy."""
        exact = _arrays(_peer(self)(**self.tensors(np.float64)))
        for result, expected in zip(results, exact, strict=True):
            assert (result.shape, result.dtype) == (expected.shape, _SINGLE[expected.dtype.kind])
            slack = 1e-3 * np.abs(expected).mean() if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(result, expected, 1e-5, slack, err_msg=self.name)


_SINGLE = {"f": np.float32, "i": np.int64}


def _arrays(results: Any) -> list[np.ndarray]:
    return [each.numpy() for each in (results if isinstance(results, tuple) else [results])]


def _peer(case: Case) -> Callable[..., Any]:
    from benchmarks.examples import peers

    return getattr(peers, case.name)


def _opgen(case: Case) -> Callable[[], Any]:
    return partial(getattr(import_module(PACKAGE), case.name), **case.tensors())


def _eager(case: Case) -> Callable[[], Any]:
    return partial(_peer(case), **case.tensors())


def _compiled(case: Case) -> Callable[[], Any]:
    """Specialised for each case's sizes, which is the compiler at its fastest."""
    import torch

    return partial(torch.compile(_peer(case), dynamic=False), **case.tensors())


OPGEN = Contender("opgen", _opgen, _arrays)
EAGER = Contender("torch", _eager, _arrays)
COMPILED = Contender("torch.compile", _compiled, _arrays)
