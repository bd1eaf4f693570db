"""Programs made with the builder classes: their types, their text, and their calls."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.special

import opgen
from opgen import Builder, DTypeError, ShapeError, TensorType, ops

SOFTMAX = """\
program(x: f32[B, 128]) -> (f32[B, 128]) {
    max_0: f32[B, 1] = max(x, axis=-1, keepdims=True)
    subtract_1: f32[B, 128] = subtract(x, max_0)
    exp_2: f32[B, 128] = exp(subtract_1)
    sum_3: f32[B, 1] = sum(exp_2, axis=-1, keepdims=True)
    divide_4: f32[B, 128] = divide(exp_2, sum_3)
    return divide_4
}"""


def softmax(b, x):
    peak = ops.MaxOp.build(b, x, axis=-1, keepdims=True)
    e = ops.ExpOp.build(b, ops.SubtractOp.build(b, x, peak))
    return b.finish(ops.DivideOp.build(b, e, ops.SumOp.build(b, e, axis=-1, keepdims=True)))


@pytest.fixture
def b():
    return Builder()


@pytest.fixture
def program(b):
    return softmax(b, b.input("x", ("B", 128), "float32"))


def test_softmax_of_a_constant_is_one_kernel_with_no_memory(b, target):
    run = softmax(b, ops.FullOp.build(b, [64, 128], 1.0)).compile()
    np.testing.assert_array_equal(run(), np.full((64, 128), 1 / 128, np.float32), strict=True)
    tiling = run.tiling(device="cpu" if target == "cpu" else "cuda")
    assert (len(tiling.launches), tiling.workspace_bytes) == (1, 0)


def test_softmax_of_an_input_is_one_kernel_for_every_batch_size(program, target):
    run, device, keys = program.compile(), "cpu" if target == "cpu" else "cuda", []
    for batch in (1, 2, 7, 64, 1000, 8192, 100_000, 10**6):
        tiling = run.tiling(TensorType((batch, 128), "f32"), device=device)
        assert (len(tiling.launches), tiling.workspace_bytes) == (1, 0)
        keys.append(tiling.launches[0].key)
    # The CPU has another for data beyond its caches, which reads ahead and stores past them.
    near, far = (keys[:6], keys[6:]) if target == "cpu" else (keys, keys)
    assert len(set(near)) == len(set(far)) == 1
    for batch in (0, 1, 7):
        x = np.random.default_rng(batch).normal(0, 3, (batch, 128)).astype(np.float32)
        np.testing.assert_allclose(run(x), scipy.special.softmax(x.astype(float), -1), 3e-6)


def test_a_program_prints(program):
    assert str(program) == SOFTMAX


def test_a_compiled_program_shows_its_source(program):
    run = program.compile()
    for part in ("cpu", "cuda"):
        assert run.source(part).count("def ") == 1
        assert "exp(subtract_1)" in run.source(part)
    assert "def tile(" in run.source("host")
    with pytest.raises(ValueError, match="'cpu', 'cuda' or 'host', but is 'ptx'"):
        run.source("ptx")


def test_a_compiled_program_is_called_like_an_op(program):
    run, x = program.compile(), np.zeros((2, 128), np.float32)
    expected = np.full_like(x, 1 / 128)
    np.testing.assert_array_equal(run(x=x), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(run))(x), expected)
    assert run.infer(TensorType(("N", 128), "f32")) == TensorType(("N", 128), "f32")
    assert run(x, out=x) is x
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([np.ones((2, 100), "f4")], ShapeError, "program: x_axis_1 must be 128, but is 100"),
        ([np.ones(128, "f4")], ShapeError, "must have rank 2"),
        ([np.ones((2, 128))], DTypeError, "`x` must be float32, but is float64"),
        ([], TypeError, "program: missing a required argument: 'x'"),
    ],
)
def test_a_bad_call(program, arguments, error, message):
    with pytest.raises(error, match=message):
        program.compile()(*arguments)


@pytest.mark.parametrize(
    ("op", "types", "attributes"),
    [
        (ops.SumOp, [(("B", 3, 4), "i8")], {"axis": (0, 2), "keepdims": True}),
        (ops.PolarOp, [(("B", 1), "f64"), ((5,), "f64")], {}),
        (ops.MatmulOp, [((2, "M", 4), "bf16"), ((4, "N"), "bf16")], {}),
        (ops.CastOp, [((), "f16")], {"dtype": np.uint8}),
        (ops.AddOp, [((2, 3), "f32"), ((4,), "f32")], {}),
        (ops.AddOp, [((2,), "f32"), ((2,), "f16")], {}),
        (ops.ExpOp, [((2,), "i32")], {}),
        (ops.SoftmaxOp, [((2,), "f32")], {"axis": 1}),
        (ops.GeluOp, [((2,), "f32")], {"approximate": "erf"}),
        (ops.LayerNormOp, [((2,), "f32")], {"eps": "small"}),
    ],
)
def test_build_infers_and_refuses_as_infer_does(b, op, types, attributes):
    values = [b.input(f"x{at}", *each) for at, each in enumerate(types)]
    try:
        expected = op.infer(*(value.type for value in values), **attributes)
    except (DTypeError, ShapeError) as error:
        with pytest.raises(type(error)) as caught:
            op.build(b, *values, **attributes)
        assert str(caught.value) == str(error)
        assert not b.finish(values[0]).statements
    else:
        assert op.build(b, *values, **attributes).type == expected


def test_attributes_are_stored_typed(b):
    x = b.input("x", (2, 3), "f32")
    ops.LayerNormOp.build(b, x, 2, eps=np.int64(1))
    ops.FullOp.build(b, [np.int32(2)], True, np.dtype("int8"))
    norm, full = (each.arguments for each in b.finish(x).statements)
    assert repr((norm["weight"], norm["bias"], norm["eps"])) == "(2.0, None, 1.0)"
    assert repr(full) == "{'shape': (2,), 'value': 1, 'dtype': 'int8'}"


def test_what_building_cannot_check_is_checked_at_the_call(b):
    x, y = b.input("x", ("A",), "f32"), b.input("y", ("B",), "f32")
    z = b.input("z", ("B",), "f32")
    run = b.finish(x + y, -z).compile()
    three, one = np.ones(3, "f4"), np.ones(1, "f4")
    assert [each.tolist() for each in run(three, three, three)] == [[2, 2, 2], [-1, -1, -1]]
    with pytest.raises(ShapeError, match=r"`y` of shape \(1,\) has A = 1, which does not match 3"):
        run(three, one, one)
    with pytest.raises(ShapeError, match="B must be one size wherever it stands"):
        run(three, three, one)


def test_a_shape_can_have_the_symbolic_size_of_a_value(b):
    with pytest.raises(ShapeError, match="full: `shape` has the size 'B', which no earlier value"):
        ops.FullOp.build(b, ("B", 2), 7)
    x = b.input("x", ("B",), "f32")
    run = b.finish(ops.FullOp.build(b, (*x.shape, 2), 7)).compile()
    assert run(np.ones(3, "f4")).tolist() == [[7, 7]] * 3


def test_an_input_and_a_repeated_value_can_be_outputs(b):
    x = b.input("x", (2, 1), "i8")
    given = np.array([[1], [2]], "i1")
    results = b.finish(x, y := -x, y).compile()(given)
    assert [each.tolist() for each in results] == [[[1], [2]], [[-1], [-2]], [[-1], [-2]]]
    assert not np.shares_memory(results[0], given)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda b, x: b.input("x", (), "f32"), ValueError, "already has something called `x`"),
        (lambda b, x: b.input("a b", (), "f32"), ValueError, "a Python variable could have"),
        (lambda b, x: b.number("out"), ValueError, "takes `out=` itself"),
        (lambda b, x: b.input("y", (-1,), "f32"), ShapeError, "sizes from 0"),
        (lambda b, x: ops.ExpOp.build(Builder(), x), ValueError, "belongs to another graph"),
        (lambda b, x: Builder().finish(x), ValueError, "belongs to another graph"),
        (lambda b, x: ops.RmsNormOp.build(x, x), TypeError, "takes a Builder first, but got Value"),
        (lambda b, x: b.finish(), TypeError, "one or more values of its graph, but got none"),
        (lambda b, x: b.finish([x]), TypeError, "but got list"),
        (lambda b, x: x + np.ones(2, "f4"), DTypeError, "add: `x2` .* a graph holds no arrays"),
        (lambda b, x: x + [[1.0, 2.0]] * 33, ShapeError, "66 elements, but a constant may have 64"),
        (lambda b, x: b.constant(300, "u8"), DTypeError, "fits uint8"),
        (lambda b, x: ops.exp(x, out=x), TypeError, "leave out `out`"),
        (lambda b, x: bool(x > 0), TypeError, "has no data until its program runs"),
        (lambda b, x: np.asarray(x), TypeError, "has no data until its program runs"),
    ],
)
def test_a_mistake_in_building(b, mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(b, b.input("x", (2,), "f32"))


def test_verify_finds_what_an_edit_broke(program):
    program.verify()
    first, second, *rest = program.statements
    with pytest.raises(ValueError, match="`max_0` is used before it is defined"):
        replace(program, statements=(second, first, *rest)).verify()
    with pytest.raises(ValueError, match="`max_0` is defined twice"):
        replace(program, statements=(first, first, second, *rest)).verify()
    with pytest.raises(ValueError, match=r"= max\(x, axis=-1\)` gives f32\[B\]"):
        replace(program, statements=(replace(first, keepdims=False), second, *rest)).compile()
    with pytest.raises(ValueError, match="`divide_4` is used before it is defined"):
        replace(program, statements=program.statements[:-1]).verify()


def test_the_public_names():
    assert isinstance(value := Builder().input("x", (), "f32"), opgen.Value)
    assert isinstance(value.builder.finish(value), opgen.Program)


def test_axes_that_stay_apart_are_checked_to_be_equal(b):
    x = b.input("x", ("M", "N"), "f32")
    run = b.finish(x + x.mT).compile()
    assert run(np.array([[0, 1], [2, 3]], "f4")).tolist() == [[0, 3], [3, 6]]
    with pytest.raises(ShapeError, match=r"in add: the shape of `matrix_transpose_0` .* N = 3"):
        run(np.ones((2, 3), "f4"))
