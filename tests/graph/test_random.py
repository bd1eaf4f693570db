"""Random graphs agree with their ops run one by one: integers exactly, reals within rounding.

OPGEN_GRAPH_SEEDS="100:400" tries other graphs.
"""

import os
import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import opgen
from opgen import DTypeError, ShapeError, ops
from opgen.testing.oracle import Oracle

SEEDS = range(*map(int, os.environ.get("OPGEN_GRAPH_SEEDS", "0:24").split(":")))
STEPS = 10
LARGEST = 4000


def through_half(x):
    return ops.cast(ops.cast(x, "f16"), "f32")


def twos_like(x):
    full = partial(ops.FullOp.build, x.builder) if isinstance(x, opgen.Value) else ops.full
    return full(x.shape, 2, x.dtype)


def moves(own, rng, rank):
    """Functions of tensors, each with its number of operands."""
    axis = rng.randrange(-rank, rank) if rank else 0
    axes = rng.choice([None, axis, axis, tuple(rng.sample(range(rank), rng.randint(0, rank)))])
    folding = {"axis": axes, "keepdims": rng.random() < 0.6}
    return [
        *[(2, each) for each in (ops.add, ops.subtract, ops.multiply, ops.matmul) * 2],
        *[(2, each) for each in (ops.floor_divide, ops.bitwise_xor, ops.rms_norm, own.outer)],
        *[(1, each) for each in (ops.negative, ops.abs, ops.tanh, ops.gelu, ops.layer_norm)],
        *[(1, each) for each in (through_half, own.numbered, own.thirds)],
        *[(1, ops.matrix_transpose)] * 4,
        *[(1, partial(each, **folding)) for each in (ops.sum, ops.max, ops.mean, own.first_peak)],
        *[(1, partial(each, axis=axes)) for each in (own.running_sum, own.rotate, own.flat_peaks)],
        (1, partial(ops.softmax, axis=axis)),
        (1, partial(ops.cast, dtype=rng.choice(["f32", "f32", "f64", "i32", "u8"]))),
        (1, partial(ops.multiply, x2=rng.choice([3, 100, 0.25]))),
        (1, partial(own.windows, size=rng.randint(1, 3), pad=rng.choice([0, None]))),
        (1, twos_like),
        (2, partial(own.concat, axis=axis)),
        (2, partial(own.weigh, **folding)),
        (2, lambda table, ids: own.take(table, ops.remainder(ids, 2))),
        (2, own.tally),
        (2, lambda x, y: ops.rms_norm(x, eps=ops.abs(ops.max(y)))),
        (2, lambda x, y: own.rotate(x, by=ops.sum(y), axis=axes)),
        (3, lambda x, y, z: ops.where(ops.less(x, y), z, x)),
    ]


def draw(own, seed):
    """A program, its arguments, and the results of running its ops one by one."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    side = rng.choice([2, 3, 5, 17])
    sizes = [side, side, side, side, 1, rng.choice([0, 4, 4, 4, 19])]
    dtype, symbolic = rng.choice(["float32", "float32", "int32", "uint8"]), rng.random() < 0.5
    b, arguments, pool = opgen.Builder(), {}, []
    for name in "xyz":
        shape = [
            rng.choice(sizes) for _ in range(rng.choice([2, 2, 3] if name == "x" else range(4)))
        ]
        spread = 2 if dtype == "float32" else 120
        arguments[name] = data.uniform(-spread * (dtype != "uint8"), spread, shape).astype(dtype)
        declared = [f"S{size}" if symbolic and size != 1 else size for size in shape]
        pool.append((b.input(name, declared, dtype), arguments[name]))

    made, unused = 0, {}
    while made < STEPS:
        operands = [rng.choice(pool[-3:]), *rng.choices(pool, k=2)]
        count, function = rng.choice(moves(own, rng, operands[0][1].ndim))
        values, arrays = zip(*rng.sample(operands[:count], count), strict=True)
        try:
            results = as_tuple(function(*arrays))
        except (DTypeError, ShapeError, IndexError):
            continue
        if max(each.size for each in results) > LARGEST:
            continue
        made += 1
        for value in values:
            unused.pop(value, None)
        for value, array in zip(as_tuple(function(*values)), results, strict=True):
            unused[value] = array
            # A symbolic size that turns out to be 1 is not repeated, as the eager op's would be.
            if all(n != 1 or size == 1 for n, size in zip(array.shape, value.shape, strict=True)):
                pool.append((value, array))
    outputs = unused | dict([rng.choice(pool)])
    return b.finish(*outputs), arguments, list(outputs.values())


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def check(program, arguments, results, one_by_one):
    """Both are within a running error bound of the exact result, and that is 0 for integers."""
    exact = Oracle(program.lower(), arguments).outputs
    for (name, expected), got, eager in zip(exact.items(), results, one_by_one, strict=True):
        assert (got.shape, got.dtype) == (eager.shape, eager.dtype), f"{name} of {program}"
        value = eager.astype(np.float64 if eager.dtype.kind == "f" else np.int64)
        expected = replace(expected, value=value, bound=2 * expected.bound, signed_zeros=False)
        if (wrong := expected.wrong(got)).any():
            raise AssertionError(f"{name} has {got[wrong][:4]} for {eager[wrong][:4]} in {program}")
    return np.concatenate([np.isfinite(each.bound).ravel() for each in exact.values()])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph(own, seed):
    program, arguments, one_by_one = draw(own, seed)
    run = program.compile()
    check(program, arguments, as_tuple(run(**arguments)), one_by_one)
    if seed % 4 == 0:
        with opgen.emulate_cuda():
            check(program, arguments, as_tuple(run(**arguments)), one_by_one)


def test_the_comparison_can_fail(own):
    """Rounding leaves few results open, and a small error in any of the others is found."""
    judged = []
    for seed in range(8):
        program, arguments, one_by_one = draw(own, seed)
        judged.append(check(program, arguments, one_by_one, one_by_one))
        off = [np.asarray(x * 1.01 + 0.01 if x.dtype.kind == "f" else x ^ 1) for x in one_by_one]
        with pytest.raises(AssertionError):
            check(program, arguments, off, one_by_one)
    assert np.concatenate(judged).mean() > 0.9
