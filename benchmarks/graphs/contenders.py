"""Who is timed on the graphs, and what their results are held to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.graphs.models import MODELS


@dataclass(frozen=True)
class Case:
    name: str
    tokens: int

    def tensors(self) -> list[Any]:
        return _drawn(MODELS[self.name].shapes(self.tokens))

    def check(self, results: list[np.ndarray]) -> None:
        exact = on_torch(MODELS[self.name].function)(*(x.double() for x in self.tensors()))
        _check(results, exact)


@dataclass(frozen=True)
class Rows:
    """The input of a softmax."""

    shape: tuple[int, int]

    def tensors(self) -> list[Any]:
        return _drawn([self.shape])

    def check(self, results: list[np.ndarray]) -> None:
        _check(results, [self.tensors()[0].double().softmax(-1)])


def _drawn(shapes: list[tuple[int, ...]]) -> list[Any]:
    """The same data in every process."""
    import torch

    rng = np.random.default_rng(0)
    return [torch.tensor(rng.standard_normal(shape, np.float32)) for shape in shapes]


def _check(results: list[np.ndarray], exact: Any) -> None:
    """Guards against timing the wrong computation. The tests judge accuracy."""
    for result, expected in zip(results, _arrays(exact), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, np.float32)
        assert np.all(np.abs(result - expected) <= 1e-5 * (np.abs(expected) + expected.std()))


def _arrays(results: Any) -> list[np.ndarray]:
    return [each.numpy() for each in (results if isinstance(results, tuple | list) else [results])]


def on_torch(model: Callable[..., Any]) -> Callable[..., Any]:
    import torch

    xp = SimpleNamespace(
        mean=lambda x, axis, keepdims: x.mean(axis, keepdims),
        softmax=lambda x, axis: x.softmax(axis),
        rsqrt=torch.rsqrt,
        tanh=torch.tanh,
        silu=torch.nn.functional.silu,
    )
    return partial(model, xp)


def fused(model: Callable[..., Any]) -> Callable[..., Any]:
    import opgen

    return opgen.fuse(partial(model, opgen.ops))


def compiled(model: Callable[..., Any]) -> Callable[..., Any]:
    """Specialised for each case's sizes, which is the compiler at its fastest."""
    import torch

    torch.compiler.reset()  # Or it would stop compiling after a few variants of one function.
    return torch.compile(on_torch(model), dynamic=False, fullgraph=True)


def _call(wrap: Callable[..., Any], case: Case) -> Callable[[], Any]:
    return partial(wrap(MODELS[case.name].function), *case.tensors())


def _built_softmax(case: Rows) -> Callable[[], Any]:
    from opgen import Builder, ops

    b = Builder()
    x = b.input("x", ("B", case.shape[1]), "float32")
    peak = ops.MaxOp.build(b, x, axis=-1, keepdims=True)
    e = ops.ExpOp.build(b, ops.SubtractOp.build(b, x, peak))
    program = b.finish(ops.DivideOp.build(b, e, ops.SumOp.build(b, e, axis=-1, keepdims=True)))
    return partial(program.compile(), *case.tensors())


def _standard_softmax(case: Rows) -> Callable[[], Any]:
    from opgen import ops

    return partial(ops.softmax, *case.tensors())


FUSED = Contender("opgen.fuse", partial(_call, fused), _arrays)
EAGER = Contender("torch", partial(_call, on_torch), _arrays)
COMPILED = Contender("torch.compile", partial(_call, compiled), _arrays)
BUILT_SOFTMAX = Contender("five ops, fused", _built_softmax, _arrays)
STANDARD_SOFTMAX = Contender("ops.softmax", _standard_softmax, _arrays)
