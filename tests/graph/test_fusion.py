"""Which ops share a kernel, what is said of those that do not, and how far a graph can grow."""

import numpy as np
import pytest

import opgen
from opgen import TensorType, ops


def column_norm(x):
    mean = ops.mean(x, axis=0)
    return (
        (x - mean)
        * ops.rsqrt(ops.mean(x * x, axis=0) - mean * mean)
        * ops.max(x, -1, keepdims=True)
    )


def heavy(x):
    return ops.tanh(ops.exp(ops.tanh(x)))


CASES = {
    "broadcasts": (lambda x, v: x * v + ops.exp(v), "23 3", 1, None),
    "a reduction amid pointwise work": (lambda x: ops.exp(ops.sum(x * x, axis=0)), "23", 1, None),
    "sibling outputs": (lambda x: (ops.sum(x, 1), ops.max(x, 1, keepdims=True)), "23", 1, None),
    "an output beside a reduction": (lambda x: (2 * x, ops.sum(x, 1)), "23", 1, None),
    "siblings with costly work in common": (
        lambda x: (heavy(x), ops.sum(heavy(x), 1)),
        "23",
        1,
        None,
    ),
    "a row statistic as an output": (
        lambda x: (x * heavy(ops.sum(x, 1, keepdims=True)), heavy(ops.sum(x, 1, keepdims=True))),
        "23",
        1,
        None,
    ),
    "stored siblings": (column_norm, "23", 2, "would be computed again at each position in"),
    "an output beside a sum of columns": (lambda x: (2 * x, ops.sum(x, 0)), "23", 2, None),
    "columns with their own sums": (lambda x: x / ops.max(x, 0), "23", 1, None),
    "columns with other sums": (lambda x, w: x * ops.sum(w, 1), "23 34", 2, "walk down columns"),
    "rows with other sums": (lambda x, w: x * ops.sum(w, 1, keepdims=True), "23 24", 1, None),
    "a transposed operand": (lambda x, y: ops.softmax(x.mT + y), "23 32", 1, None),
    "a square and its transpose": (lambda x: ops.softmax(x + x.mT), "33", 1, None),
    "a product with itself": (lambda x: x @ x + x @ x.mT, "33", 1, None),
    "an epilogue": (lambda x, w, b: ops.gelu(x @ w.mT + b), "23 43 4", 1, None),
    "an epilogue beside a total": (lambda x, w: x @ w / ops.max(w), "23 34", 2, "stores max_"),
    "a gate of two products": (lambda x, u, w: ops.silu(x @ u) * (x @ w), "23 34 34", 1, None),
    "three products": (lambda x, u, w: x @ u + x @ w + (x + 1) @ w, "23 34 34", 2, "registers"),
    "two layers": (
        lambda x, u, w: ops.gelu(x @ u) @ w + x,
        "23 34 43",
        2,
        "stores gelu_1: it would",
    ),
    "a norm before a product": (
        lambda x, w: ops.layer_norm(x) @ w,
        "23 34",
        2,
        "stores layer_norm",
    ),
    "attention": (lambda q, k, v: ops.softmax(q @ k.mT) @ v, "25 35 34", 3, "cannot hold another"),
    "a reduction read transposed": (
        lambda x: ops.sum(x, 0) + ops.sum(x, 1),
        "33",
        2,
        "it is read at other positions than its own",
    ),
    "cheap work in two kernels": (lambda x: (ops.sum(x + 1, 0), ops.sum(x + 1, 1)), "23", 2, None),
    "costly work in two kernels": (
        lambda x: (ops.sum(heavy(x), 0), ops.sum(heavy(x), 1)),
        "23",
        2,
        "stores tanh_2: several kernels use it, and it costs more to compute than to load",
    ),
}
"""A function; a digit for each axis of its inputs; its kernels; and why something is stored."""


@pytest.mark.parametrize("case", CASES)
def test_kernels(case):
    function, shapes, kernels, reason = CASES[case]
    rng, fused = np.random.default_rng(0), opgen.fuse(function)
    arrays = [
        rng.uniform(-1, 1, [7 * int(n) for n in each]).astype("f4") for each in shapes.split()
    ]
    explanation = fused.explain(*arrays)
    for device in ("cpu", "cuda"):
        tiling = fused.tiling(*arrays, device=device)
        assert len(tiling.launches) == kernels, explanation
        # A tile's packed or transposed copy of an operand is in the workspace too.
        entries = (entry for launch in tiling.launches for _, entry in launch.key.entries)
        if not any(getattr(entry, "panel", None) for entry in entries):
            assert (tiling.workspace_bytes > 0) == (reason is not None)
    assert reason is None or reason in explanation, explanation
    got, expected = fused(*arrays), function(*(each.astype("f8") for each in arrays))
    for pair in zip(*(x if isinstance(x, tuple) else (x,) for x in (got, expected)), strict=True):
        np.testing.assert_allclose(*pair, 1e-5, 1e-5)


def test_the_explanation():
    layers = opgen.fuse(lambda x, w: ops.layer_norm(ops.gelu(x @ w)))
    assert layers.explain(TensorType((4, 8), "f32"), TensorType((8, 9), "f32")).split("\n") == [
        "fused_stage: over [x_axis_0, w_axis_1], sweeping [x_axis_1]",
        "    stores matmul_0: it is used in a sweep along w_axis_1, which cannot hold another",
        "fused_kernel: over [x_axis_0], sweeping [w_axis_1]",
        "    keeps sum_gelu_1, sum_value out of memory",
        "    writes layer_norm_2",
    ]


LINKS = {
    "pointwise": [lambda x, y: x * y, lambda x, y: x + y, lambda x, y: x - 3, lambda x, y: x ^ y],
    "rows": [lambda x, y: x * y, lambda x, y: x - ops.max(x, axis=1, keepdims=True)],
    "residual": [lambda x, y: x + x @ y, lambda x, y: x + x.mT, lambda x, y: x - ops.max(x, 0)],
}


def chain(kind, links):
    def through(x, y):
        for at in range(links):
            x = LINKS[kind][at % len(LINKS[kind])](x, y)
        return x

    return through


def test_a_chain_of_a_thousand_ops():
    x, y = np.random.default_rng(0).integers(0, 99, (2, 4, 5)) * 2 + 1
    through = chain("pointwise", 1000)
    np.testing.assert_array_equal(opgen.fuse(through)(x, y), through(x, y))


@pytest.mark.parametrize("kind", ["rows", "residual"])
def test_a_chain_that_is_cut_into_kernels(kind):
    x, y = np.random.default_rng(0).integers(0, 99, (2, 5, 5)) * 2 + 1
    through = chain(kind, {"rows": 30, "residual": 9}[kind])
    assert len(opgen.fuse(through).tiling(x, y).launches) > 1
    np.testing.assert_array_equal(opgen.fuse(through)(x, y), through(x, y))


@pytest.mark.parametrize(("kind", "links"), [("pointwise", 500), ("rows", 170), ("residual", 170)])
def test_code_grows_in_proportion_to_a_chain_and_no_kernel_grows_at_all(kind, links):
    """The time to compile follows from these."""
    square = TensorType((8, 8), "i64")
    totals, longest = [], []
    for length in (links, 2 * links):
        kernels = opgen.fuse(chain(kind, length)).source(square, square).split("\ndef ")
        lines = [kernel.count("\n") for kernel in kernels]
        totals.append(sum(lines))
        longest.append(max(lines))
    assert totals[1] <= 2.1 * totals[0]
    assert longest[1] <= 1.1 * longest[0]


def test_the_workspace_does_not_grow_with_depth():
    def workspace(depth):
        def layers(x, w):
            for _ in range(depth):
                x = ops.tanh(x @ w)
            return x

        square = opgen.TensorType((256, 256), "f32")
        return opgen.fuse(layers).tiling(square, square).workspace_bytes

    assert workspace(12) == workspace(3)
