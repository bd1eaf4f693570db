"""Generated gradients, on both targets, against differences of the interpreter and known values."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from opgen import TensorType, ops
from opgen.check import load
from opgen.core.signature import carries_gradient
from opgen.runtime.tiling import strips
from opgen.testing.convention import interpret

STEP = 1e-6


@cache
def specs():
    return {op.signature.name: op for op in load([Path(__file__).with_name("rules.opspec")])}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape)


def other(*shape):
    return noise(*shape, seed=1)


def ids(high, *shape):
    return np.random.default_rng(shape).integers(0, high, shape)


CALLS = {
    "nothing repeated": ("broadcast", noise(3, 5), other(3, 5), noise()),
    "both repeated": ("broadcast", noise(3, 1, 5), noise(4, 1), noise()),
    "repeated to nothing": ("broadcast", noise(1, 5), noise(0, 5), noise()),
    "several axes": ("placed", noise(3, 4, 2), noise(4, 1).repeat(2, 1)[None].repeat(3, 0), (0, 2)),
    "a vector along an axis": ("placed", noise(3, 4, 2), noise(4), 1),
    "one matrix for a batch": ("product", noise(2, 3, 4, 5), noise(5, 6)),
    "a batch of each": ("product", noise(2, 4, 5), noise(2, 5, 3)),
    "two results": ("two_results", noise(3, 5)),
    "extremes": ("extremes", noise(3, 5), other(3, 5) * (ids(4, 3, 5) > 0)),
    "scans": ("scans", noise(2, 19), other(2, 19) * (ids(6, 2, 19) > 0)),
    "a window": ("window", noise(2, 9), noise(3, 2, 3), noise(), 1, 1),
    "a strided window": ("window", noise(2, 10), noise(3, 2, 3), noise(), 4, 2),
    "a transposition": ("turned", noise(4, 4)),
    "wrapped and clamped": ("wrapped", noise(3, 5)),
    "a concatenation": ("joined", noise(3), noise(4)),
    "a reshape": ("regrouped", noise(12), 3),
    "blocks": ("in_blocks", noise(8, 3), other(6, 2), noise(4, 3), 3),
    "blocks of one": ("in_blocks", noise(6, 3), other(3, 2), noise(3, 3), 3),
    "gathers": ("looked_up", noise(5, 3), ids(5, 2, 4), ids(3, 4)),
    "one of each row": ("picked", noise(4, 3) + 2, np.array([2, -100, 0, 1])),
    "scatters": ("binned", noise(9, 2), ids(4, 9), 5),
    "complex numbers": ("rotated", noise(5) + 1j * other(5), noise(5)),
    "a cast to a real": ("any_kind", noise(4) + 1j * other(4), noise(), np.ones(())),
    "a cast to an integer": ("any_kind", ids(9, 4), noise(), np.ones((), np.int32)),
}


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def by_differences(op, arguments, cotangents, at):
    def loss(change):
        changed = [each + change if n == at else each for n, each in enumerate(arguments)]
        results = (y for y in as_tuple(interpret(op, *changed)) if y.dtype.kind in "fc")
        return sum(np.sum(y * g.conj()).real for y, g in zip(results, cotangents, strict=True))

    x = arguments[at]
    gradient = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        for direction in (1, 1j)[: 1 + np.iscomplexobj(x)]:
            change = np.zeros_like(x)
            change[index] = direction * STEP
            gradient[index] += direction * (loss(change) - loss(-change)) / (2 * STEP)
    return gradient


@pytest.mark.parametrize("case", CALLS)
def test_against_differences(rules, target, case):
    name, *arguments = CALLS[case]
    op, gradient = specs()[name], getattr(rules, f"{name}_grad")
    results = [y for y in as_tuple(interpret(op, *arguments)) if y.dtype.kind in "fc"]
    cotangents = [other(*y.shape) * (1 + 2j if y.dtype.kind == "c" else 1) for y in results]
    cotangents = list(map(np.asarray, cotangents))
    inputs = [x.name for x in op.signature.inputs]
    likes = [x.name for x in op.signature.inputs if carries_gradient(x)]
    for like, got in zip(likes, as_tuple(gradient(*cotangents, *arguments)), strict=True):
        at = inputs.index(like)
        if arguments[at].dtype.kind == "i":
            assert got.shape == (0,)
        else:
            expected = by_differences(op, arguments, cotangents, at)
            assert_allclose(got, expected, rtol=1e-6, atol=1e-7, err_msg=like, strict=True)


def test_a_stated_gradient_and_a_detached_value(rules, target):
    x_grad, w_grad = rules.stated_grad(np.array([0.5, 3.0]), np.array([1.2, 2.7]), np.full(1, 2.0))
    assert_array_equal(x_grad, [1, 2])
    assert_array_equal(w_grad, [0.5 * 1 + 3 * 3])


def test_a_branch_that_is_not_chosen_adds_nothing(rules, target):
    x, w, s = np.array([0, 4, np.nan]), np.array(2.0), np.array(0.0)
    x_grad, w_grad, s_grad = rules.guarded_grad(1.0, x, w, s)
    assert_array_equal(x_grad, [2, 2 + 3, 0])
    assert (w_grad, s_grad) == (4, 0)


def test_an_element_that_is_not_read_gets_nothing(rules, target):
    p = np.array([[0.5, 0.0], [0.0, 0.0]])
    assert_array_equal(rules.picked_grad(np.ones(2), p, np.array([0, -100])), [[2, 0], [0, 0]])


def test_a_position_outside_its_dimension_raises(rules, target):
    with pytest.raises(IndexError, match="picked_grad: position 2 is outside V"):
        rules.picked_grad(np.ones(2), np.ones((2, 2)), np.array([0, 2]))
    assert rules.picked_grad(np.ones(2), np.ones((2, 2)), [0, 2], p_wanted=False).shape == (0,)


def test_ties_share_evenly(rules, target):
    x, y = np.array([[3.0, 3.0, 1.0]]), np.array([[3.0, 4.0, 0.0]])
    x_grad, y_grad = rules.extremes_grad(np.ones(1), x, y)
    assert_array_equal(x_grad, [[0.25, 0.5, 3]])
    assert_array_equal(y_grad, [[0.25, 0, 3 * 4]])


def test_an_output_that_is_not_used_adds_nothing(rules, target):
    assert_array_equal(rules.logged_grad(np.ones(3), 0, np.zeros(3), size_used=False), [2, 2, 2])
    assert_array_equal(rules.logged_grad(0, 5, np.array([3.0, 4.0]), y_used=False), [3, 4])


def test_strips_cut_the_axes_that_a_gradient_is_not_summed_over(rules, target, monkeypatch):
    q, k, g = noise(4, 3, 20, 8), noise(4, 1, 21, 8), other(4, 3, 20, 8)
    whole = rules.AttendGradOp.tiling(g, q, k, device=target)
    monkeypatch.setattr(strips, "CACHED_BYTES", dict.fromkeys(strips.CACHED_BYTES, 4096))
    assert (
        rules.AttendGradOp.tiling(g, q, k, device=target).workspace_bytes
        < whole.workspace_bytes / 2
    )
    q_grad, k_grad = rules.attend_grad(g, q, k)
    monkeypatch.undo()
    expected = rules.attend_grad(g, q, k.repeat(3, 1))
    assert_allclose(q_grad, expected[0], rtol=1e-12, atol=1e-14)
    assert_allclose(k_grad, expected[1].sum(1, keepdims=True), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("heads", [1, 3], ids=["along the queries", "along shared heads too"])
def test_strips_carry_the_sums_that_they_cut(rules, target, monkeypatch, heads):
    q, k, g = noise(heads, 75, 2), noise(1, 70, 2), other(heads, 75, 2)
    expected = rules.attend_grad(g, q, k)
    monkeypatch.setattr(strips, "CACHED_BYTES", dict.fromkeys(strips.CACHED_BYTES, 30_000))
    monkeypatch.setattr(strips, "LARGEST_BYTES", 0)
    q, k, g = q[None], k[None], g[None]  # A call of the same shapes would reuse its plan.
    tiling = rules.AttendGradOp.tiling(g, q, k, device=target)
    assert sum("resumes" in launch.key.words for launch in tiling.launches) > 2 * heads
    for found, whole in zip(rules.attend_grad(g, q, k), expected, strict=True):
        assert_allclose(found[0], whole, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_no_gradient_holds_a_matrix_of_all_pairs(device):
    def f32(*shape):
        return TensorType(shape, "f32")

    q, k, points = f32(2, 8192, 64), f32(1, 8192, 64), f32(8192, 3)
    scores = 8192**2 * 4
    assert ops.AttentionGradOp.tiling(q, q, k, k, device=device).workspace_bytes < scores / 2
    repeated = np.broadcast_to(np.float32(1), (8192, 8192))
    assert (
        ops.CdistGradOp.tiling(repeated, points, points, device=device).workspace_bytes < scores / 2
    )
