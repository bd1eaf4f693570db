"""Who is timed. Each imports its libraries only in its own process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cases import Case


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Callable[[Any], Callable[[], Any]]
    """Gives the call to time, for a case."""
    fetch: Callable[[Any], Any] | None = np.asarray
    """Turns a result into arrays to check. None if the contender does not compute the op."""
    wait: Callable[[], None] | None = None
    """Returns once the calls made so far have finished, where they run in the background."""


def _op(case: Case, inputs: list[Any]) -> Callable[[], Any]:
    from opgen import ops

    return partial(getattr(ops, case.workload.op), *inputs, **case.workload.keywords)


def _tensors(case: Case) -> list[Any]:
    import torch

    return [torch.tensor(each) for each in case.inputs()]


def _opgen_on_numpy(case: Case) -> Callable[[], Any]:
    return _op(case, case.inputs())


def _opgen_on_torch(case: Case) -> Callable[[], Any]:
    return _op(case, _tensors(case))


def _numpy(case: Case) -> Callable[[], Any]:
    return partial(case.workload.numpy, *case.inputs())


def _torch(case: Case) -> Callable[[], Any]:
    import torch

    return partial(case.workload.torch(torch), *_tensors(case))


def _copy(case: Case) -> Callable[[], Any]:
    """Of the first input, on all the threads, into memory that is already in use."""
    source = _tensors(case)[0]
    return partial(source.clone().copy_, source)


OURS = (
    Contender("opgen, NumPy in", _opgen_on_numpy),
    Contender("opgen, torch in", _opgen_on_torch),
)
PEERS = (Contender("NumPy", _numpy), Contender("torch", _torch))
COPY = Contender("copy", _copy, fetch=None)
