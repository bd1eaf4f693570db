"""torch: eager, compiled, as the reference, and for a copy on all threads."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.case import Case
from benchmarks.data import DTYPES, HALVES, Data, cotangent
from benchmarks.formulas import Unable, as_tuple, formula_of, function
from benchmarks.timing import best_time

_ALIGNMENT = 64
"""Of torch's own tensors."""
_WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.float32: torch.float64,
    torch.complex64: torch.complex128,
}
_CHUNK = 64


def eager(case: Case, device: str = "cpu") -> Callable[[], Any]:
    return call(case, formula(case), device)


def compiled(case: Case, device: str = "cpu", backend: str = "inductor") -> Callable[[], Any]:
    """Specialised for the case's sizes, which is the compiler at its fastest."""
    warnings.simplefilter("ignore")
    plain = formula(case, "torch.compile" if "torch.compile" in case.workload.formulas else "torch")
    torch.compiler.reset()  # After a few variants of one function, torch would run it eagerly.
    return call(case, torch.compile(plain, dynamic=False, backend=backend), device)


def screen_compiled(case: Case) -> None:
    if case.size != "large" and best_time(eager(case), 0.005) < _least_compiled(case.direction):
        raise Unable("cannot win: eager torch takes less than a compiled call that does nothing")


@cache
def _least_compiled(direction: str) -> float:
    trivial = compiled(Case("negative", {"R": 1, "C": 1}, direction=direction))
    trivial()
    return min(best_time(trivial, 0.002) for _ in range(100))


def copy(moved: int, device: str = "cpu") -> Callable[[], Any]:
    """Reads and writes that many bytes in all, in memory that is already in use."""
    source, target = (torch.from_numpy(np.ones(moved // 8, np.float32)).to(device) for _ in "st")
    return partial(target.copy_, source)


def reference(case: Case, device: str = "cpu") -> list[Any]:
    """In the next wider precision, with the sizes in bytes that the results have in the case's."""
    plain = formula(case, "reference" if "reference" in case.workload.formulas else "torch", True)

    def widened(*inputs: torch.Tensor) -> list[torch.Tensor]:
        results = as_tuple(plain(*(x.to(_WIDER.get(x.dtype, x.dtype)) for x in inputs)))
        return [y.to(_narrowed(case, y.dtype)) for y in results]

    return call(case, widened, device)()


def _narrowed(case: Case, dtype: torch.dtype) -> torch.dtype:
    if stated := case.attributes.get("dtype"):
        return _dtype(stated)
    if case.dtype in ("f64", "c128"):
        return dtype
    if dtype.is_floating_point:
        return _dtype(case.dtype if case.dtype in HALVES else "f32")
    return torch.complex64 if dtype.is_complex else dtype


def formula(case: Case, library: str = "torch", widened: bool = False) -> Callable[..., Any]:
    def dtypes(name: str) -> torch.dtype:
        return _WIDER.get(_dtype(name), _dtype(name)) if widened else _dtype(name)

    words = SimpleNamespace(torch=torch, F=F, range=range, decayed=_decayed, recurrence=_recurrence)
    return function(case, formula_of(case, library), [words, torch, torch.special, F], dtypes)


def call(case: Case, forward: Callable[..., Any], device: str = "cpu") -> Callable[[], Any]:
    """Backward, it gives the results and then the gradients, for dense cotangents."""
    data = list(case.tensors.values())
    inputs = [_tensor(x, seed, device) for seed, x in enumerate(data)]
    if not case.backward:
        return partial(forward, *inputs)
    learnable = [t.requires_grad_() for t, x in zip(inputs, data, strict=True) if x.has_gradient]
    cotangents = [
        _tensor(*cotangent(at, y.shape, str(y.dtype).removeprefix("torch.")), device)
        for at, y in enumerate(as_tuple(forward(*inputs)))
    ]

    def step() -> tuple[Any, ...]:
        results = as_tuple(forward(*inputs))
        return results + torch.autograd.grad(results, learnable, cotangents)

    return step


def _dtype(name: str) -> torch.dtype:
    return getattr(torch, DTYPES[name].name)


def _tensor(x: Data, seed: int, device: str) -> torch.Tensor:
    stored = x.stored(seed, _ALIGNMENT)
    bits = stored.view(np.int16) if x.dtype == "bf16" else stored
    return x.view(torch.from_numpy(bits).view(_dtype(x.dtype)).to(device)).detach()


def _powers(factor: float, length: int, like: torch.Tensor) -> torch.Tensor:
    """The matrix by which a row becomes its running sum with that decay."""
    steps = torch.arange(length, dtype=like.dtype, device=like.device)
    powers = (factor ** (steps - steps[:, None]).clamp(min=0)).triu()
    return F.threshold(powers, 1e-20, 0)  # Subnormal numbers would slow the product.


def _decayed(x: torch.Tensor, factor: float) -> torch.Tensor:
    """torch has no such scan, so this is a product within chunks and another between them."""
    length = x.shape[-1]
    chunks = F.pad(x, (0, -length % _CHUNK)).unflatten(-1, (-1, _CHUNK))
    within = _powers(factor, _CHUNK, x)
    local = chunks @ within
    ends = local[..., -1] @ _powers(factor**_CHUNK, chunks.shape[1], x)
    carried = F.pad(ends[:, :-1], (1, 0))[..., None]
    return torch.addcmul(local, carried, factor * within[0]).flatten(1)[:, :length]


def _recurrence(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Along the first axis, a step for each position."""
    states = [b[0]]
    for gate, value in zip(a.unbind()[1:], b.unbind()[1:], strict=True):
        states.append(torch.addcmul(value, gate, states[-1]))
    return torch.stack(states)
