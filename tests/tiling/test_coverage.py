"""A tiling covers every element exactly once, for any shape, layout and number of cores."""

from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opgen
from opgen import TensorType, ops
from opgen.runtime.tiling import cpu
from opgen.runtime.tiling.device import Cpu, Cuda
from opgen.runtime.tiling.key import OUTER
from opgen.runtime.tiling.runs import reciprocal

SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)
MOST_ELEMENTS = 600_000

sizes = st.integers(0, 9) | st.integers(10, 300) | st.integers(301, MOST_ELEMENTS)
devices = st.just(Cuda()) | st.builds(Cpu, st.integers(1, 200), st.sampled_from([16, 32, 64]))


@st.composite
def shapes(draw, ranks=(0, 5), most=MOST_ELEMENTS):
    shape = []
    for _ in range(draw(st.integers(*ranks))):
        shape.append(min(draw(sizes), most // max(prod(filter(None, shape)), 1)))
    return tuple(draw(st.permutations(shape)))


@st.composite
def arrays(draw, shape, dtype=np.float32):
    """Zeros, with the axes in any order in memory, and some of them reversed or spaced out."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
    whole = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype)
    return whole.transpose(np.argsort(order))[(*(slice(None, None, s) for s in steps), ...)]


def dealt(each, extra, hands):
    """The numbers that the hands get, one hand after another."""
    starts = (hand * each + min(hand, extra) for hand in range(hands))
    return [n for hand, at in enumerate(starts) for n in range(at, at + each + (hand < extra))]


def tiles_along(cut):
    *slower, _ = cut.shape
    return [*slower[:-1], *(-(-size // cut.depth) for size in slower[-1:]), cut.tiles]


def offsets(cut, view):
    """Of the elements that the tiles reach, when each is masked at the end of its run."""
    total = np.zeros((), np.int64)
    spans = [*([1] * len(cut.shape)), cut.depth, cut.tile][-len(cut.shape) :]
    for size, tiles, span, stride in zip(
        cut.shape, tiles_along(cut), spans, cut.strides[view], strict=True
    ):
        total = np.add.outer(total, np.arange(min(tiles * span, size)) * stride)
    return total.ravel()


def check_deal(launch):
    assert launch.total == prod(tiles_along(launch.outer)) * launch.parts
    assert dealt(launch.per_block, launch.extra, launch.blocks) == list(range(launch.total))
    assert launch.tail == launch.shape[-1] % launch.tile
    words = dict(zip(launch.key.words, launch.words, strict=True))
    loops = [name.removesuffix(".per_part") for name in words if name.endswith(".per_part")]
    for loop, cut in zip(loops[1:], launch.inner if launch.parts > 1 else (), strict=False):
        steps = dealt(words[f"{loop}.per_part"], words[f"{loop}.extra"], launch.parts)
        assert steps == list(range(prod(tiles_along(cut))))


def elements_of(array):
    steps = zip(array.shape, array.strides, strict=True)
    grids = np.ix_(*(np.arange(size) * (stride // array.itemsize) for size, stride in steps))
    return np.sort(np.ravel(sum(grids, np.zeros(array.shape, np.int64))))


@SEEDED
@given(st.data(), shapes(), devices)
def test_a_pointwise_tiling(data, shape, device):
    x = data.draw(arrays(shape))
    repeated = tuple(size if data.draw(st.booleans()) else 1 for size in shape)
    launches = ops.AddOp.tiling(x, data.draw(arrays(repeated)), device=device).launches
    assert len(launches) == (x.size > 0)
    for launch in launches:
        check_deal(launch)
        assert np.array_equal(np.sort(offsets(launch.outer, "y")), np.arange(x.size))
        assert np.array_equal(np.sort(offsets(launch.outer, "x1")), elements_of(x))
        assert launch.blocks <= getattr(device, "cores", launch.blocks)


@SEEDED
@given(st.data(), shapes(ranks=(1, 4)), devices)
def test_a_reduction_tiling(data, shape, device):
    x = data.draw(arrays(shape))
    axes = tuple(data.draw(st.sets(st.integers(0, x.ndim - 1), min_size=1)))
    kept = prod(size for axis, size in enumerate(shape) if axis not in axes)
    launches = ops.SumOp.tiling(x, axes, device=device).launches
    assert bool(launches) == (kept > 0)
    for launch in launches:
        check_deal(launch)
        reached = np.add.outer(offsets(launch.outer, "x"), offsets(launch.inner[0], "x"))
        assert np.array_equal(np.sort(reached.ravel()), elements_of(x))
        assert np.array_equal(np.sort(offsets(launch.outer, "y")), np.arange(kept))


@SEEDED
@given(st.tuples(*[st.integers(1, 700)] * 3), st.integers(1, 3), devices)
def test_a_contraction_tiling(sizes, batch, device):
    m, k, n = sizes
    a, b = TensorType((batch, m, k), "f32"), TensorType((batch, k, n), "f32")
    for launch in ops.MatmulOp.tiling(a, b, device=device).launches:
        check_deal(launch)
        assert launch.outer.depth % launch.key.walk(OUTER).copies == 0
        assert np.array_equal(np.sort(offsets(launch.outer, "y")), np.arange(batch * m * n))


@SEEDED
@given(shapes(ranks=(2, 2), most=1 << 34), st.sampled_from([0, 1, None]), st.integers(2, 200))
def test_the_order_of_a_sum_does_not_follow_the_cores(shape, axis, cores):
    one, many = (
        ops.SumOp.tiling(TensorType(shape, "f32"), axis, device=Cpu(count, 64)).launches
        for count in (1, cores)
    )
    assert [(n.key, n.inner, n.parts) for n in one] == [(n.key, n.inner, n.parts) for n in many]


@SEEDED
@given(st.integers(1, 2**30 - 1) | st.integers(1, 99), st.integers(0, 2**31 - 1))
def test_a_reciprocal_divides_exactly(divisor, number):
    multiplier, shift = reciprocal(divisor)
    multiple = number - number % divisor
    for each in (number, multiple, max(multiple - 1, 0)):
        assert ((each * multiplier >> 32) + each) >> shift == each // divisor


@settings(SEEDED, max_examples=60)
@given(st.data(), shapes(ranks=(1, 2), most=60_000), st.integers(1, 9))
def test_the_kernels_visit_each_element_once(data, shape, threads):
    """Adding 1 in place counts the visits."""
    whole = np.zeros([size + 2 for size in shape], np.int32)
    visits, before = whole[(slice(1, -1),) * len(shape)], opgen.get_num_threads()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "BLOCK_COST", 1)
        opgen.set_num_threads(threads)
        try:
            ops.add(visits, 1, out=visits)
            total = ops.sum(whole, data.draw(st.sampled_from([0, -1, None])))
        finally:
            opgen.set_num_threads(before)
    assert np.all(visits == 1)
    assert total.sum() == whole.sum() == visits.size
