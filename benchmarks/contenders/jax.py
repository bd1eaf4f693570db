"""JAX, under `jit`, on arrays that are already its own."""

import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special

from benchmarks.case import Case
from benchmarks.data import DTYPES, Data, cotangent
from benchmarks.formulas import as_tuple, formula_of, function

_ALIGNMENT = 64
"""JAX takes memory that is aligned like this without a copy."""

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
# Handing a call to another thread only delays a caller who waits for the result.
jax.config.update("jax_cpu_enable_async_dispatch", False)
# XLA has no setting for its threads but the cores that it may run on.
if hasattr(os, "sched_setaffinity") and "OMP_NUM_THREADS" in os.environ:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(os.environ["OMP_NUM_THREADS"])])


def prepare(case: Case) -> Callable[[], Any]:
    words = SimpleNamespace(jax=jax, lax=jax.lax, rsqrt=jax.lax.rsqrt, gelu=_exact_gelu)
    vocabulary = [words, jnp, jax.nn, jax.scipy.special]
    formula = function(case, formula_of(case, "jax"), vocabulary, DTYPES.__getitem__)
    data = list(case.tensors.values())
    arguments = [_array(x, seed) for seed, x in enumerate(data)]

    def views(stored: Any) -> list[Any]:
        """JAX has no strides, so a transpose or a slice is part of what it compiles."""
        return [x.view(each) for x, each in zip(data, stored, strict=False)]

    def forward(*stored: Any) -> Any:
        return formula(*views(stored))

    def both(*stored: Any) -> list[Any]:
        """Its complex gradients are the conjugates of torch's."""
        results, back = jax.vjp(lambda *inputs: as_tuple(formula(*inputs)), *views(stored))
        gradients = back(tuple(each.conj() for each in stored[len(data) :]))
        return [
            *results,
            *(g.conj() for g, x in zip(gradients, data, strict=True) if x.has_gradient),
        ]

    if case.backward:
        results = as_tuple(jax.eval_shape(forward, *arguments))
        arguments += [_array(*cotangent(at, y.shape, y.dtype.name)) for at, y in enumerate(results)]
    run = jax.jit(both if case.backward else forward)
    if not isinstance(jax.eval_shape(run, *arguments), tuple | list):
        return lambda: run(*arguments).block_until_ready()
    return lambda: [y.block_until_ready() for y in run(*arguments)]


def _array(x: Data, seed: int) -> Any:
    return jax.device_put(x.stored(seed, _ALIGNMENT))


def _exact_gelu(x: Any) -> Any:
    return jax.nn.gelu(x, approximate=False)
