"""Ops on Dask arrays give what they give on the whole arrays, lazily and in the right chunks."""

import subprocess
import sys

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import scipy.special

import opgen
from opgen import DTypeError, ShapeError, TensorType, ops
from opgen.runtime.op import Operator

HUGE = (2**20, 2**20)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def data(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def lazy(chunks, *shape):
    array = data(*shape)
    return array, da.from_array(array, chunks)


def check(result, expected, chunks=None):
    """Each block must be what the array says that it is, as well as the whole."""
    expected = np.asarray(expected)
    assert isinstance(result, da.Array)
    assert result.dtype == expected.dtype
    assert chunks is None or result.chunks == chunks
    blocks = dask.compute(*result.to_delayed().ravel())
    for at, block in zip(np.ndindex(result.numblocks), blocks, strict=True):
        declared = [sizes[k] for sizes, k in zip(result.chunks, at, strict=True)]
        assert block.dtype == result.dtype
        assert all(np.isnan(n) or n == size for n, size in zip(declared, block.shape, strict=True))
    np.testing.assert_allclose(result.compute(), expected, rtol=1e-12, atol=1e-12, strict=True)


@pytest.fixture
def calls(monkeypatch):
    """The shapes of the first tensor, in each call that runs a kernel."""
    seen, call = [], Operator.call

    def spy(self, tensors, *rest, **named):
        if not any(isinstance(each, da.Array) for each in tensors):
            seen.append(np.shape(tensors[0]))
        return call(self, tensors, *rest, **named)

    monkeypatch.setattr(Operator, "call", spy)
    return seen


@pytest.mark.parametrize(
    ("axis", "chunks"), [(-1, ((4, 2), (5,))), (0, ((6,), (2, 2, 1))), (1, ((4, 2), (5,)))]
)
def test_the_named_axis_is_joined_and_the_rest_kept(axis, chunks):
    x, chunked = lazy((4, 2), 6, 5)
    check(ops.softmax(chunked, axis), scipy.special.softmax(x, axis), chunks)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 1, (0, 2), ()])
def test_reductions_are_cut_as_dask_cuts_its_own(axis, keepdims):
    x, chunked = lazy((2, 3, 4), 3, 4, 5)
    result = ops.sum(chunked, axis, keepdims=keepdims)
    chunks = chunked.sum(axis, keepdims=keepdims).chunks
    check(result, x.sum(axis, keepdims=keepdims), chunks)


def test_arrays_lists_and_numbers_broadcast_and_line_up():
    (a, left), (b, right) = lazy((2, 1, 4), 4, 1, 6), lazy(((1, 2), 3), 3, 6)
    check(ops.add(left, right), a + b, ((2, 2), (1, 2), (3, 1, 2)))
    check(ops.add(b, left), a + b, ((2, 2), (3,), (4, 2)))
    check(ops.add(right, [1, 2, 3, 4, 5, 6]), b + np.arange(1, 7), right.chunks)
    check(ops.add(0.5, right), b + 0.5, right.chunks)
    check(ops.add(right, right.sum()), b + b.sum(), right.chunks)
    check(ops.add(right.sum(), np.array(2.0)), b.sum() + 2, ())


def test_one_array_in_two_roles():
    x, chunked = lazy(2, 3, 4, 4)
    check(ops.matmul(chunked, chunked), x @ x, ((2, 1), (4,), (4,)))
    check(ops.matrix_transpose(chunked), x.mT, ((2, 1), (4,), (4,)))


def test_dtypes_follow_the_op():
    narrow = np.arange(12, dtype=np.int8).reshape(3, 4) * 10
    check(ops.sum(da.from_array(narrow, 2), -1), narrow.sum(-1))
    ones = np.ones(4, ml_dtypes.bfloat16)
    result = ops.add(da.from_array(ones, 3), ones)
    assert result.dtype == result.compute().dtype == ones.dtype
    assert result.compute().tolist() == [2] * 4


def test_optional_tensors():
    (x, chunked), (w, weight) = lazy(2, 4, 5), lazy(2, 5)
    normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.5)
    check(ops.layer_norm(chunked, eps=0.5), normal, ((2, 2), (5,)))
    check(ops.layer_norm(chunked, 3, weight, eps=0.5), normal * 3 + w)
    check(ops.layer_norm(x, weight, eps=0.5), normal * w, ((4,), (5,)))


@pytest.mark.parametrize("rows", [1, 4])
def test_a_repeatable_dimension(own, rows):
    x, chunked = lazy(2, 3, 4, 5)
    mask = data(3, rows, 5) > 0
    check(own.masked(chunked, da.from_array(mask, 3)), (x * mask).sum(-1), ((2, 1), (4,)))


def test_a_size_from_dim(own):
    x, chunked = lazy(2, 3, 7)
    check(own.differences(chunked, 2), x[:, 2:] - x[:, :-2], ((2, 1), (5,)))


def test_several_outputs_are_lazy_and_computed_once(own, calls):
    x, chunked = lazy(2, 5, 4)
    centred, peak = own.moments(chunked, axis=0, keepdims=True)
    assert calls == []
    dask.compute(centred, peak)
    assert calls == [(5, 2), (5, 2)]
    check(centred, x - x.mean(0), ((5,), (2, 2)))
    check(peak, x.argmax(0, keepdims=True), ((1,), (2, 2)))
    check(own.moments(chunked[0])[1], x[0].argmax(), ())


def test_an_op_with_no_batch_keeps_the_chunks_that_it_can(own):
    x, chunked = lazy(2, 3, 5)
    check(own.running(chunked), x.cumsum(1), ((2, 1), (5,)))


def test_ops_that_cannot_be_cut_along_the_batch_are_right(own):
    x, chunked = lazy(2, 3, 4)
    whole = ((3,), (4,))
    check(own.column_sums(chunked), x.sum(0), ((2, 2),))
    check(own.numbered(chunked), x + np.arange(12).reshape(3, 4), whole)
    check(own.shared(chunked), x / 12, whole)
    check(own.spread(chunked, (2, 3, 4)), np.broadcast_to(x, (2, 3, 4)), ((2,), *whole))
    ids = np.array([0, 2, 2, 1, 2])
    check(own.counts(da.from_array(ids, 2), 4), np.bincount(ids, minlength=4), ((4,),))
    y, twice = own.with_weights(chunked, x[0])
    check(y, x * x[0], ((3,), (2, 2)))
    check(twice, 2 * x[0], ((2, 2),))


def test_a_join_that_is_too_large_is_refused_with_its_reason(own):
    huge = da.ones(HUGE, chunks=2**14)
    for call, why in (
        (ops.sum, "sum: `N` must be in one chunk, because the op reduces over it.*8.00 TiB of `x`"),
        (own.numbered, "`...` must be in one chunk, because the op uses the position in it"),
        (lambda x: own.counts(x.astype(int), 3), "because the op scatters along it"),
        (lambda x: own.spread(x, HUGE), "because `shape` gives its size"),
    ):
        with pytest.raises(ShapeError, match=f"{why}.*opgen.join-limit"):
            call(huge)
    with dask.config.set({"opgen.join-limit": "9 TiB"}):
        assert ops.sum(huge).shape == ()
    assert ops.sum(da.ones(HUGE, chunks=-1)).shape == ()  # Its owner has made it one chunk.


def test_other_axes_make_room_for_a_joined_one(calls):
    with dask.config.set({"array.chunk-size": 200}):
        x, chunked = lazy(5, 10, 12)
        check(ops.softmax(chunked), scipy.special.softmax(x, -1))
        assert set(calls) == {(2, 12), (1, 12)}
        (a, left), (b, right) = lazy((5, 2), 20, 2), lazy((2, 5), 2, 20)
        check(ops.matmul(left, right), a @ b, ((5,) * 4,) * 2)
    assert ops.softmax(da.ones((2**12, 2**17), chunks=2**12)).chunksize == (2**7, 2**17)


@pytest.mark.parametrize(
    "chunks",
    [((0,), (2, 3)), ((0, 0), (0, 0)), ((2, 1), (0, 0)), ((2, 0, 1), (0, 5)), ((0, 1),) * 2],
)
def test_empty_arrays_and_chunks(chunks):
    x, chunked = lazy(chunks, *map(sum, chunks))
    check(ops.sum(chunked, -1), x.sum(-1))
    check(ops.sum(chunked), x.sum())
    check(ops.add(chunked, x), x + x)
    check(ops.add(chunked, da.from_array(x, 1)), x + x)


def test_unknown_chunk_sizes(own):
    x, chunked = lazy((3, 2), 8, 4)
    keep = np.array([1, 0, 1, 0, 0, 0, 1, 0], bool)
    x, rows = x[keep], chunked[da.from_array(keep, 3)]
    result = ops.softmax(rows)
    assert np.isnan(result.shape[0])
    assert result.numblocks == (3, 1)
    check(result, scipy.special.softmax(x, -1))
    check(ops.add(rows, rows), x + x)
    check(ops.add(rows, chunked[:1]), x + x[:1])
    check(own.moments(rows)[1], x.argmax(-1))
    check(opgen.fuse(lambda x: ops.sum(x, -1) + 1)(rows), x.sum(-1) + 1)
    one = chunked.rechunk(-1)[da.from_array(keep, -1)]
    check(own.differences(one.T), np.diff(x.T))
    check(ops.add(one, x), x + x)
    with pytest.raises(ShapeError, match=r"softmax: .* make `x` is unknown: call compute_chunk_s"):
        ops.softmax(rows, axis=0)
    with pytest.raises(ShapeError, match=r"add: .* cannot be lined up .* compute_chunk_sizes"):
        ops.add(rows, x)
    shifted = chunked[da.from_array(np.array([1, 0, 0, 0, 0, 0, 1, 1], bool), 3)]
    with pytest.raises(ShapeError, match=r"add: chunks of unknown size turn out not to line up"):
        ops.add(rows, shifted).compute()


def test_a_bad_call_fails_at_once_as_it_does_on_numpy_arrays(own):
    for error, call in (
        (ShapeError, lambda x: ops.add(x, np.ones(4))),
        (ShapeError, lambda x: ops.softmax(x, axis=2)),
        (ShapeError, lambda x: own.differences(x, 9)),
        (DTypeError, lambda x: ops.add(x, x.astype(np.float32))),
        (DTypeError, lambda x: ops.softmax(x.astype(np.int32))),
        (DTypeError, lambda x: ops.softmax(x.astype(np.uint16))),
        (DTypeError, lambda x: ops.layer_norm(x, eps="small")),
        (DTypeError, lambda x: ops.sum(x, keepdims="yes")),
    ):
        messages = set()
        for x in lazy(2, 3, 5):
            with pytest.raises(error) as caught:
                call(x)
            messages.add(str(caught.value))
        assert len(messages) == 1


def test_what_does_not_mix_with_dask_is_refused():
    x, chunked = lazy(2, 3)
    for message, call in (
        ("takes no `out`", lambda: ops.tanh(chunked, out=x)),
        ("`out` must be an array", lambda: ops.tanh(x, out=chunked)),
        ("each is a MaskedArray", lambda: ops.tanh(da.ma.masked_less(chunked, 0))),
        ("is a TensorType, but only NumPy", lambda: ops.add(chunked, TensorType(3, "f64"))),
        ("`eps` must be a real number", lambda: ops.layer_norm(x, eps=chunked.sum())),
    ):
        with pytest.raises(DTypeError, match=message):
            call()


def test_a_bad_position_raises_when_it_is_computed(own):
    table, chunked = lazy(2, 4, 3)
    check(own.lookup(chunked, da.from_array(np.array([3, 0, 1]), 2)), table[[3, 0, 1]])
    result = own.lookup(chunked, da.from_array(np.array([3, 0, 4]), 2))
    with pytest.raises(IndexError, match="lookup"):
        result.compute()


def test_names_tell_calls_apart():
    def names():
        x, chunked = lazy(2, 4, 4)
        results = [
            *(ops.add(chunked, y) for y in (0.0, -0.0, 1.0, x, x.T, x + 1)),
            *(ops.subtract(*pair) for pair in ((chunked, 1.0), (1.0, chunked))),
            *(ops.sum(chunked, axis, keepdims=keep) for axis in (0, 1) for keep in (False, True)),
            *(ops.layer_norm(chunked, eps=eps) for eps in (0.1, 0.2)),
            *(opgen.fuse(f)(chunked) for f in (lambda x: x + x, lambda x: x * x)),
        ]
        return [result.name for result in results]

    assert names() == names()
    assert len(set(names())) == len(names())
    assert names()[0].startswith("add-")


def test_fused_programs_are_cut_along_the_axes_that_they_treat_alike():
    @opgen.fuse
    def scaled(x, weight, shift):
        peak = ops.max(x, axis=1, keepdims=True)
        return (x - peak) * weight + shift, peak

    (x, chunked), (w, weight) = lazy(2, 3, 4, 5), lazy(3, 5)
    y, peak = scaled(chunked, weight, 0.5)
    check(y, (x - x.max(1, keepdims=True)) * w + 0.5, ((2, 1), (4,), (2, 1, 1, 1)))
    check(peak, x.max(1, keepdims=True), ((2, 1), (1,), (2, 1, 1, 1)))
    with pytest.raises(ShapeError, match="because the op reduces over it"):
        opgen.fuse(lambda x: x / ops.sum(x))(da.ones(HUGE, chunks=2**14))


def test_a_built_program_is_cut_along_its_symbolic_sizes():
    builder = opgen.Builder()
    program = builder.finish(ops.TanhOp.build(builder, builder.input("x", ("B", 4), "f64")))
    x, chunked = lazy(2, 3, 4)
    check(program.compile()(chunked), np.tanh(x), ((2, 1), (4,)))


def test_gradients_are_summed_over_the_chunks_along_which_an_input_is_repeated():
    (g, arriving), (x, chunked), (w, weight) = lazy(2, 3, 4), lazy(3, 3, 4), lazy(2, 1, 4)
    x_grad, w_grad = ops.multiply_grad(arriving, chunked, weight)
    check(x_grad, g * w)
    check(w_grad, (g * x).sum(0, keepdims=True))
    x_grad, w_grad = ops.multiply_grad(arriving, chunked, weight, x2_wanted=False)
    check(x_grad, g * w, ((2, 1), (2, 1, 1)))
    check(w_grad, np.empty(0))
    check(ops.sum_grad(arriving[:, 0], chunked, 1), g[:, :1].repeat(4, 1), ((2, 1), (4,)))
    check(ops.tanh_grad(arriving, chunked, x_wanted=False), np.empty(0))
    check(ops.tanh_grad(arriving[0, :0], chunked[0, :0]), np.empty(0))


def test_infer_takes_dask_arrays():
    assert ops.SumOp.infer(da.ones((3, 4), dtype="int8"), 0) == TensorType(4, "int64")


def test_dask_is_not_imported_for_other_calls():
    script = "import sys, opgen; opgen.ops.tanh([1.0]); assert 'dask' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
