"""Work and scratch memory follow each example's formula. Only tilings are made: nothing runs."""

from collections import Counter
from math import prod

import pytest
from benchmarks.case import Case
from benchmarks.doubling import growable
from benchmarks.workloads import examples

from opgen import TensorType
from opgen.core.signature import builder_name
from opgen.runtime.tiling.device import Cpu, Cuda

FLOOR = 32 << 20
"""A temporary of up to this many bytes may be stored whole, however small the operands are."""
PASSES = 4
"""A kernel that is split into parts covers its points once in each phase."""

each_example = pytest.mark.parametrize("name", [each.name for each in examples.WORKLOADS])
pytestmark = pytest.mark.parametrize("device", [Cpu(2, 64), Cuda()], ids=["cpu", "cuda"])


@pytest.fixture
def inspect(example_ops, device):
    """A call's tiling, and the types of its inputs and outputs."""

    def inspected(call):
        builder = getattr(example_ops, builder_name(call.name.removeprefix("examples.")))
        inputs = [TensorType(x.shape, x.dtype) for x in call.tensors.values()]
        outputs = builder.infer(*inputs, **call.attributes)
        operands = [*inputs, *(outputs if isinstance(outputs, tuple) else [outputs])]
        return builder.tiling(*inputs, **call.attributes, device=device), operands

    return inspected


def points(tiling):
    """How many points the loops cover, for each phase of each kernel."""
    covered = Counter()
    for launch in tiling.launches:
        inner = max((prod(cut.shape) for cut in launch.inner), default=1)
        covered[launch.kernel, launch.key.phase] += prod(launch.outer.shape) * inner
    return list(covered.values())


def grown(name, factors):
    for call, sizes in (growable(name, "cache", 0), growable(name, "large", 1)):
        yield from ((call, call.scaled(size, factor)) for size in sizes for factor in factors)


@each_example
def test_doubling_a_size_changes_the_work_as_the_formula_says(inspect, name):
    for call, doubled in grown(name, [2]):
        before, after = (points(inspect(each)[0]) for each in (call, doubled))
        assert max(after) / max(before) == pytest.approx(doubled.work / call.work, 0.05), doubled
        assert doubled.work <= sum(after) <= PASSES * doubled.work, doubled


@each_example
def test_scratch_memory_grows_no_faster_than_the_operands(inspect, name):
    """At 16 times a size, an intermediate that grows faster is far beyond the floor."""
    for _, call in grown(name, [1, 2, 4, 16]):
        tiling, operands = inspect(call)
        held = sum(prod(each.shape) * each.dtype.numpy.itemsize for each in operands)
        has_product = call.work > sum(prod(each.shape) for each in operands)
        assert tiling.workspace_bytes <= 1.25 * max(held, FLOOR * has_product), call


@pytest.mark.parametrize("heads", [1, 8])
def test_attention_at_8192_tokens_holds_no_matrix_of_scores(inspect, heads):
    call = Case(
        "examples.grouped_attention", {"B": 1, "G": 1, "sharing": heads, "L": 8192, "E": 64}
    )
    # Not even one head's, at a byte for each score.
    assert inspect(call)[0].workspace_bytes < 8192**2


def test_a_gradient_stores_no_broadcast_product(example_ops, device):
    points, distances = TensorType((256, 64), "f32"), TensorType((256, 256), "f32")
    tiling = example_ops.PairwiseDistancesGradOp.tiling(distances, points, points, device=device)
    assert tiling.workspace_bytes < 256 * 256 * 64
