"""Functions traced by `opgen.fuse`: their arguments, their results and Python's operators."""

import math
import operator
import pickle
import threading

import numpy as np
import pytest
import torch

import opgen
from opgen import DTypeError, ShapeError, TensorType, ops

X = np.array([[1, 2, 4], [-3, 0.5, 9]], np.float32)


@opgen.fuse
def gated(x, gate, residual):
    """A gated residual connection."""
    return ops.silu(gate) * x + residual


@opgen.fuse
def layer_norm(x, weight, bias, eps=1e-5):
    centered = x - ops.mean(x, axis=-1, keepdims=True)
    variance = ops.mean(centered**2, axis=-1, keepdims=True)
    return centered * ops.rsqrt(variance + eps) * weight + bias


def counting(function):
    """The fused function, and a list that gets an entry each time that it is traced."""
    traces = []
    return opgen.fuse(lambda *a, **k: traces.append(1) or function(*a, **k)), traces


@pytest.mark.parametrize(
    ("fused", "shapes", "exact"),
    [
        (gated, [(5, 70)] * 3, lambda x, gate, rest: torch.nn.functional.silu(gate) * x + rest),
        (layer_norm, [(5, 70), (70,), (70,)], lambda x, w, b: torch.layer_norm(x, [70], w, b)),
    ],
)
def test_primitive_ops_become_one_kernel(fused, shapes, exact, target):
    arrays = [np.random.default_rng(0).normal(n, 1, s).astype("f4") for n, s in enumerate(shapes)]
    expected = exact(*(torch.tensor(each).double() for each in arrays))
    np.testing.assert_allclose(fused(*arrays), expected, 1e-6, 1e-6)
    large = [TensorType((4096, 768)[-len(shape) :], "f32") for shape in shapes]
    for arguments in (arrays, large):
        tiling = fused.tiling(*arguments, device="cpu" if target == "cpu" else "cuda")
        assert (len(tiling.launches), tiling.workspace_bytes) == (1, 0)


def test_every_operator_is_the_op_that_numpy_means():
    names = "add sub mul floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge"
    binary = [getattr(operator, name) for name in names.split()]

    def everything(a, b, x):
        pairs = [(f, *pair) for f in binary for pair in ((a, b), (3, b), (np.int32(3), b))]
        reals = x / 2, 2 / x, x @ x.mT, [[1, 2]] @ x
        return (*(f(p, q) for f, p, q in pairs), -a, +a, ~a, abs(a), *reals)

    arguments = np.array([-7, 3, 9], "i4"), np.array([2, 3, 5], "i4"), X
    for got, expected in zip(
        opgen.fuse(everything)(*arguments), everything(*arguments), strict=True
    ):
        np.testing.assert_array_equal(got, expected)


def test_it_is_still_the_function():
    assert (gated.__name__, gated.__doc__) == ("gated", "A gated residual connection.")
    assert pickle.loads(pickle.dumps(gated)) is gated
    np.testing.assert_array_equal(gated(residual=X, gate=X - 1, x=-X), gated(-X, X - 1, X))
    assert isinstance(gated(*[torch.tensor(X)] * 3), torch.Tensor)
    out = np.empty_like(X)
    assert gated(X, X, X, out=out) is out
    np.testing.assert_array_equal(out, gated(X, X, X))
    assert isinstance(opgen.fuse(lambda x: (-x,))(X), tuple)


def test_it_shows_its_graph_and_its_code():
    assert "silu_0: f32[2, 3] = silu(gate)" in str(gated.trace(X, X, X))
    assert "def gated_kernel(frame):" in gated.source(X, X, X, part="cuda")
    assert gated.explain(X, X, X).endswith("writes add_2")


def test_a_new_shape_is_traced_again_but_not_compiled_again():
    mean, traces = counting(lambda x: ops.mean(x, axis=0) + x.shape[1])
    for rows in (2, 5, 5, 7):
        assert mean(np.ones((rows, 3), "f4")).tolist() == [4] * 3
    assert mean(np.ones((2, 4), "f4")).tolist() == [5] * 4
    assert len(traces) == 4
    assert len({mean.source(TensorType((rows, 3), "f32"), part="host") for rows in (2, 99)}) == 1


def test_a_float_is_passed_at_run_time():
    blend, traces = counting(lambda x, beta: ops.where(beta < x, beta * x, (1 - beta**2) / -2))
    for beta in (0.5, 3.0, np.float64(-4)):
        np.testing.assert_array_equal(
            blend(X, beta), np.where(beta < X, beta * X, (beta**2 - 1) / 2)
        )
    assert len(traces) == 1


@pytest.mark.parametrize(
    "look", [math.sqrt, np.sqrt, lambda p: int(p**0.5), lambda p: 3 if p > 5 else 2]
)
def test_a_float_that_python_looks_at_is_fixed(look):
    scaled, traces = counting(lambda x, p, shift: x * look(p + 0) + shift)
    for p, shift in [(4.0, 0.0), (4.0, 1.0), (9.0, 2.0), (4.0, 3.0)]:
        np.testing.assert_array_equal(scaled(X, p, shift=shift), X * math.sqrt(p) + shift)
    assert len(traces) == 3  # One finds that `p` must be fixed, and there is one for each value.


def test_other_arguments_are_fixed():
    @opgen.fuse
    def reduce(x, fold, axis, keep=False, dtype=None):
        result = fold(x, axis=axis, keepdims=keep)
        return result if dtype is None else ops.cast(result, dtype)

    assert reduce(X, ops.sum, 1).tolist() == [7, 6.5]
    assert reduce(X, ops.sum, np.int64(0)).tolist() == [-2, 2.5, 13]
    assert reduce(X, ops.max, 1, True).tolist() == [[4], [9]]
    assert reduce(X, ops.max, [0, 1], dtype=np.int8).dtype == np.int8


def test_ops_on_no_argument_are_traced_too():
    ops.full((2, 3), 2.0)  # A plan for the eager call must not be taken.
    doubled = opgen.fuse(lambda x: x * ops.full((2, 3), 2.0))
    assert "= full(shape=(2, 3), value=2.0, dtype=f32)" in str(doubled.trace(X))
    np.testing.assert_array_equal(doubled(X), 2 * X)


def test_fused_functions_and_compiled_programs_nest(own):
    b = opgen.Builder()
    x = b.input("x", ("B", 3), "f32")
    inner = b.finish(own.blend(x, ops.max(x) / 10, (1, 0)), name="inner").compile()
    outer = opgen.fuse(lambda x: gated(inner(x), x, x))
    np.testing.assert_allclose(outer(X), gated(inner(X), X, X), 1e-6)
    with pytest.raises(ShapeError, match="fused: in inner: in blend: alpha is a weight"):
        outer(X * 2)


def test_tracing_leaves_other_threads_alone():
    results = []

    def spawning(x):
        thread = threading.Thread(target=lambda: results.append(ops.negative(X)))
        thread.start()
        thread.join()
        return -x

    np.testing.assert_array_equal(opgen.fuse(spawning)(X), results[0])


def test_a_parameter_can_have_any_name(own):
    odd = opgen.fuse(lambda out, frame, *rest, device: own.clash(out, device) + frame + rest[0])
    np.testing.assert_array_equal(odd(X, X, X, device=2.0), 3 * X + 2)


def test_a_position_from_data_is_checked(own):
    lookup = opgen.fuse(lambda table, ids: own.take(-table, ids + 1))
    assert lookup(X, np.array([0])).tolist() == [[3, -0.5, -9]]
    with pytest.raises(IndexError, match="position 2 is outside table_axis_0, whose size is 2"):
        lookup(X, np.array([1]))


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (lambda x: x + X, [X], DTypeError, "or an argument of the fused function"),
        (lambda x: x if x > 0 else -x, [X], TypeError, "choose with ops.where"),
        (lambda x: np.exp(x), [X], TypeError, "does not support ufuncs"),
        (lambda x: 3, [X], TypeError, "must return the result of an op, .* but returned 3"),
        (lambda x: x, [X, X], TypeError, "fused: too many positional arguments"),
        (lambda xs: xs[0], [(X, X)], DTypeError, "give each array as an argument of its own"),
        (lambda x: x, [{}], DTypeError, "fused: `x` must be an array, a list or a number"),
        (lambda x: x, [X.astype("u4")], DTypeError, "`x` is uint32"),
        (lambda x, y: x + y, [X, X.T], ShapeError, "add: `x2` of shape"),
        (lambda x, y: x * y, [X.astype("i4"), 0.5], DTypeError, "must be an integer"),
    ],
)
def test_a_mistake(function, arguments, error, message):
    with pytest.raises(error, match=message):
        opgen.fuse(function)(*arguments)
    assert ops.negative(1) == -1


def test_a_method_is_refused_since_its_object_could_change_unseen():
    class Layer:
        forward = opgen.fuse(lambda self, x: -x)

    with pytest.raises(DTypeError, match=r"`self` must be an array, .* but has type Layer"):
        Layer().forward(X)


def test_out_may_be_an_input_that_is_read_transposed(target):
    x = np.array([[0, 1], [2, 3]], "f4")
    assert opgen.fuse(lambda x: x + x.mT)(x, out=x).tolist() == [[0, 3], [3, 6]]
    x = np.array([[0, 1], [2, 3]], "f4")
    assert opgen.fuse(lambda x: x.mT)(x, out=x).tolist() == [[0, 2], [1, 3]]
