"""A stated gradient holds wherever its op is inlined, and costs the forward kernels nothing."""

import re
from pathlib import Path

import numpy as np
import pytest

import opgen
from opgen import ops
from opgen.check import check_text
from opgen.differentiate import gradient_of
from opgen.emit.package import render_code
from opgen.graph.compiled import compile_op
from opgen.ir.nodes import Read
from opgen.ir.serialize import dumps, loads
from opgen.ir.walk import postorder
from opgen.schedule.program import schedule

SPEC = Path(__file__).with_name("stated.opspec")
G, X, W = np.random.default_rng(0).normal(size=(3, 4, 5))


@pytest.fixture(scope="module")
def own(build_package):
    return build_package(SPEC, "stated_gradients")


@pytest.fixture(scope="module")
def checked():
    return {op.signature.name: op for op in check_text(SPEC.read_text())}


def close(found, expected):
    np.testing.assert_allclose(found, expected, 1e-12, 1e-12, equal_nan=False, strict=True)


def clip(g, limit=1):
    return np.clip(g, -limit, limit)


def backward(function, cotangents, *arrays):
    operator = compile_op(function.trace(*arrays).lower(any_size=True)).operator.gradient
    return operator.call((*cotangents, *arrays), (True,) * len(operator.signature.attributes))


def test_straight_through_and_detach(own, target):
    close(own.through_grad(G, X), G * X * np.exp(np.round(3 * X)) * 3)


def test_each_call_clips_its_own_gradient(own):
    close(own.twice_grad(G, X), clip(2 * G) + clip(3 * G) + G)
    close(own.once_grad(G, X), clip(5 * G))


def test_equal_calls_stay_apart_at_depth(own):
    def twice(g):
        return clip(2 * g) + clip(3 * g) + g

    close(own.nested_grad(G, X), (twice(G) + twice(-5 * G)) * 2 * X)


def test_the_outer_statement_wins_and_the_inner_one_serves_the_rest(own):
    x_grad, w_grad = own.two_levels_grad(G[0], X[0], W[0])
    close(x_grad, 14 * G[0])
    close(w_grad, clip(2 * G[0]) * X[0])


def test_a_gradient_sees_what_arrives_at_each_output(own, target):
    at_y, at_total = G * X.argmax(1, keepdims=True), 2 * W[:, :1]
    x_grad, w_grad = own.both_grad(G, W[:, 0], X, W[0])
    close(x_grad, np.maximum(at_y, at_total))
    close(w_grad, ((at_y + at_total) * X).sum(0))


@pytest.mark.parametrize("g", [-2.0, 2.0])
def test_0_arrives_at_an_unused_output_and_one_value_may_be_two_arguments(own, g):
    close(own.one_of_two_grad(np.array(g), X[0]), max(g, 0) + g * X[0])


def test_an_argument_that_lacks_a_dimension_gets_the_sum_over_it(own):
    g = G * X
    close(own.lacking_grad(G, W[:, 0], X)[0], (g / np.linalg.norm(g, axis=0)).sum(1))


def test_a_branch_that_is_not_chosen_adds_nothing(own, target):
    keep = np.array([True, False, True, False])
    x = np.where(keep[:, None], np.abs(X), [0, -1, np.nan, np.inf, 2])
    x_grad, w_grad = own.masked_grad(G, x, W[0], keep)
    close(x_grad[keep], (G[keep] * W[0] + np.log(x[keep])) / x[keep])
    close(x_grad[~keep], np.zeros((2, 5)))
    close(w_grad, (G[keep] * np.log(x[keep])).sum(0))


def test_a_cotangent_of_0_does_not_silence_a_stated_gradient(own):
    close(own.rectified_grad(G[0], X[0]), 2 * G[0] * (X[0] > 0) + X[0])


def test_a_chosen_place_reaches_those_that_its_gradient_does(own):
    close(own.one_place_grad(G[0], X[0]), np.full(5, G[0, 1]))


def test_reads_and_scatters(own, checked):
    close(own.guarded_grad(G[0], X[0]), np.r_[0, 2 * G[0, :-1] + X[0, 1:]])
    close(own.halving_grad(G[0, :4], X[0, :2]), 2 * G[0, :4].reshape(2, 2).max(1))
    nodes = postorder(gradient_of(checked["guarded"]).outputs.values())
    assert not any(isinstance(node, Read) and node.checked for node in nodes)


def test_a_real_argument_takes_the_real_part(own):
    close(own.from_real_grad(G + 1j * W, X), -W)


def test_a_fused_program(own, target):
    @opgen.fuse
    def block(x, bias):
        _, y, total = own.parts(own.clipped(x, 0.5) + own.clipped(x, 0.5))
        return y + own.quantized(bias) * own.twice(ops.matrix_transpose(x * x)), total

    x, bias, g = X[:, :4].copy(), 3 * W[0, :4], G[:, :4].copy()
    x_grad, bias_grad = backward(block, (g, W[:, 4]), x, bias)
    h = g * np.round(bias)
    through_twice = (clip(2 * h) + clip(3 * h) + h).T * 2 * x
    close(x_grad, 2 * clip(np.maximum(g, W[:, 4:]), 0.5) + through_twice)
    close(bias_grad, (g * 6 * (x * x).T).sum(0))


def test_a_fused_gradient_may_walk_several_axes_as_one(own):
    g = 2 * G.ravel()
    expected = (g.cumsum() + np.r_[g[1:], 0]).reshape(G.shape)
    close(backward(opgen.fuse(lambda x: own.spilling(x) * 2), (G,), X), expected)


def test_a_fused_broadcast_is_clipped_before_it_is_summed(own):
    function = opgen.fuse(lambda x, like: own.clipped(x + ops.full(like.shape, 0.0, "f64")) * like)
    close(backward(function, (G,), W[0], X)[0], clip(G * X).sum(0))


def test_fused_forward_kernels_are_unchanged(own):
    def plain(x):
        return ops.sum(ops.exp(x) * x, 0)

    def stated(x):
        return ops.sum(own.spilling(own.clipped(ops.exp(x))) * own.clipped(x), 0)

    first, second = (opgen.fuse(each).trace(X).lower(any_size=True) for each in (plain, stated))
    assert list(first.outputs.values()) == list(second.outputs.values())


def test_forward_kernels_are_unchanged(checked):
    for plain in check_text(re.sub(r".*\.grad = .*", "", SPEC.read_text())):
        op = checked[plain.signature.name]
        assert op.outputs == plain.outputs
        if op.marked:
            assert render_code(schedule(op), "") == render_code(schedule(plain), "")


def test_marks_are_saved_with_the_op(checked):
    for name in ("nested", "both"):
        assert checked[name].marked
        assert loads(dumps(checked[name])) == checked[name]
