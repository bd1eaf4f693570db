"""Arguments against signatures: dtypes, dimensions, attributes, and the geometry that results."""

import math

import ml_dtypes
import numpy as np
import pytest
import torch

from opgen import DTypeError, ShapeError, TensorType
from opgen.core.dtypes import CLASSES, DType
from opgen.core.signature import Axis, DTypeChoice, Numeric, Shape, Signature, Switch, Tensor
from opgen.core.terms import Mapped, Variable
from opgen.runtime.binding import Call
from opgen.runtime.layout import Layout, dense
from opgen.runtime.op import Operator
from opgen.runtime.scalars import sqrt

T = Variable("T", CLASSES["any"])
F = Variable("F", CLASSES["float"])


def tensor(name, dims, dtype=T, **options):
    return Tensor(name, dtype, tuple(dims.split()), **options)


def operator(*parameters, y, variables=(T,), derive=lambda call: None):
    return Operator(__name__, Signature("op", variables, parameters, (y,)), derive, None)


def f32(*shape):
    return TensorType(shape, "f32")


def geometry(op, shapes, attributes=(), keepdims=False):
    inputs = [dense(DType.f32, each) if type(each) is tuple else each for each in shapes]
    call = Call(op.signature, inputs, attributes, keepdims)
    op.derive(call)
    return call.geometry(call.outputs())


ADD = operator(tensor("a", "..."), tensor("b", "..."), y=tensor("y", "..."))
SUM = operator(tensor("x", "... N"), Axis("axis", several=True), y=tensor("y", "..."))
NORM = operator(
    tensor("x", "... N"),
    tensor("weight", "N", default=1),
    Axis("axis", several=True, default=-1),
    y=tensor("y", "... N"),
)
SCALE = operator(
    tensor("a", "... N"),
    tensor("b", "... N"),
    Axis("axis", default=-1),
    y=tensor("y", "... N"),
)
FULL = operator(
    Shape("shape"), Numeric("value", T), DTypeChoice("dtype", T, DType.f32), y=tensor("y", "...")
)


def derive_conv(call):
    width, taps, stride = call.size("W"), call.size("K"), call.attribute("stride", 1)
    call.default("scale", 1 / sqrt(taps))
    call.require((stride > 0) & (width >= taps), "the filter must fit")
    call.define("P", (width + 2 * 0 - taps) // stride + 1)
    call.specialize("same", call.chosen("mode", "same"))
    call.send("scale", call.attribute("scale"))
    call.send("stride", stride)


CONV = operator(
    tensor("x", "B W"),
    tensor("f", "K"),
    Numeric("stride", DType.i64, length=2, default=(1, 1)),
    Numeric("scale", DType.f32, computed=True),
    Switch("mode", ("valid", "same"), "valid"),
    y=tensor("y", "B P"),
    derive=derive_conv,
)


def test_tensors_that_share_a_variable_must_agree():
    message = "op: `b` must be float32 because `a` is float32, but is float64"
    with pytest.raises(DTypeError, match=message):
        ADD.infer((f32(2), np.zeros(2)), ())


def test_a_mapped_dtype_binds_its_variable():
    real = Variable("R", (DType.f32, DType.f64))
    op = operator(
        tensor("z", "...", Mapped("complex", real)), y=tensor("y", "...", real), variables=(real,)
    )
    assert op.infer((np.zeros(2, np.complex128),), ()) == TensorType((2,), "f64")
    with pytest.raises(DTypeError, match="must be complex64 or complex128, but is float32"):
        op.infer((f32(2),), ())


@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        (True, False, "bool"),
        (1, True, "int64"),
        (1, 2.5, "float64"),
        ([1, 2], [0.5, 1], "float64"),
        (1j, 2, "complex128"),
        ([], [], "float64"),
        (np.zeros(1, np.uint8), 255, "uint8"),
        (np.zeros(1, np.float16), 65536, "float16"),
        (np.zeros(1, np.float32), np.float64(2), "float32"),
        (np.int8(1), [3], "int8"),
    ],
)
def test_numbers_and_lists_take_the_dtype_of_the_call(a, b, dtype):
    assert ADD.infer((a, b), ()).dtype == dtype


def test_an_integer_alone_is_f64_where_the_op_takes_no_integers():
    op = operator(tensor("x", "...", F), y=tensor("y", "...", F), variables=(F,))
    assert op.infer((3,), ()) == TensorType((), "f64")


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("i32", 0.5), ("i32", [1.0]), ("u8", 300), ("u8", [0, -1]), ("f32", 1j), ("i64", 2**63)],
)
def test_a_number_that_does_not_fit_is_refused(dtype, value):
    with pytest.raises(DTypeError, match="op: `b` must be"):
        ADD.infer((TensorType((2,), dtype), value), ())


@pytest.mark.parametrize(
    "value", [None, "abc", {1: 2}, ["a"], np.zeros(1, np.uint16), np.zeros(2, [])]
)
def test_what_is_no_tensor_is_refused(value):
    with pytest.raises(DTypeError, match="op: `a`"):
        ADD.infer((value, 1), ())


def test_an_unbound_variable_is_f32_or_else_its_first_dtype():
    for variable, dtype in ((T, "float32"), (Variable("I", (DType.i16, DType.i64)), "int16")):
        op = operator(Shape("shape"), y=tensor("y", "...", variable), variables=(variable,))
        assert op.infer((), (3,)) == TensorType((3,), dtype)


@pytest.mark.parametrize(
    "spelling",
    ["bf16", "bfloat16", DType.bf16, ml_dtypes.bfloat16, DType.bf16.numpy, torch.bfloat16],
)
def test_every_spelling_of_a_dtype_is_taken(spelling):
    assert FULL.infer((), ([2, np.int32(3)], 1, spelling)) == TensorType((2, 3), "bfloat16")


@pytest.mark.parametrize(
    ("attributes", "error", "message"),
    [
        (((2, -1), 1, None), ShapeError, "`shape` must hold sizes"),
        (((2.0,), 1, None), DTypeError, "`shape` must be a sequence of integers"),
        (((2**40, 2**40), 1, None), ShapeError, "too large"),
        ((None, 1, None), DTypeError, "`shape` has no default"),
        ((2, 128, "i8"), DTypeError, r"`value` must be an integer that fits int8 \(-128 to 127\)"),
        ((2, "1", None), DTypeError, "`value` must be a real number, but is '1'"),
        ((2, 1, np.floating), DTypeError, "`dtype` is floating, but"),
        ((2, 1, "float"), DTypeError, "`dtype` is float, but opgen's dtypes are"),
    ],
)
def test_bad_attributes_are_named(attributes, error, message):
    with pytest.raises(error, match=message):
        FULL.infer((), attributes)


def test_broadcasting_agrees_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        a, b = (tuple(map(int, rng.integers(0, 3, rng.integers(0, 4)))) for _ in range(2))
        try:
            expected = np.broadcast_shapes(a, b)
        except ValueError:
            with pytest.raises(ShapeError, match="does not broadcast"):
                ADD.infer((f32(*a), f32(*b)), ())
            continue
        found = geometry(ADD, (a, b))
        assert found.axes["..."] == expected
        if math.prod(expected):
            view = np.broadcast_to(np.zeros(a, np.uint8), expected)
            strides = [s * (n > 1) for s, n in zip(view.strides, expected, strict=True)]
            assert found.operands["a"].strides == {"...": tuple(strides)}


def test_any_rank_is_taken():
    assert ADD.infer((f32(*[1] * 99, 2), f32(3, 1)), ()).shape == (*[1] * 98, 3, 2)


def test_an_exact_input_is_never_repeated():
    loss = operator(tensor("x", "... C"), tensor("t", "...", exact=True), y=tensor("y", "..."))
    assert loss.infer((f32(5), f32(4)), ()).shape == (4,)
    for labels in (f32(4, 1), f32(1), 0):
        with pytest.raises(ShapeError, match="never repeated"):
            loss.infer((f32(4, 5), labels), ())


def test_only_a_marked_dimension_may_be_one():
    op = operator(
        tensor("mask", "L S", repeatable=("L",)), tensor("x", "L S"), y=tensor("y", "L S")
    )
    assert geometry(op, [(1, 3), (2, 3)]).operands["mask"].strides == {"L": (0,), "S": (1,)}
    message = r"`x` of shape \(2, 3\) has S = 3, which does not match 1 from `mask` of shape"
    with pytest.raises(ShapeError, match=message):
        op.infer((f32(2, 1), f32(2, 3)), ())
    with pytest.raises(ShapeError, match="L = 1"):
        op.infer((f32(2, 3), f32(1, 3)), ())
    with pytest.raises(ShapeError, match=r"`x` is declared \[L, S\], so it must have rank 2"):
        op.infer((f32(2, 3), f32(3)), ())


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, -1, (), (2, 0), (1, -1, 0)])
def test_axes_and_keepdims_agree_with_numpy(axis, keepdims):
    x = np.zeros((2, 3, 4))
    assert SUM.infer((x,), (axis,), keepdims).shape == x.sum(axis, keepdims=keepdims).shape


def test_several_axes_make_one_dimension_in_row_major_order():
    found = geometry(NORM, [(2, 3, 4), Layout(DType.f32, (8,), (-2,))], [(2, 0)])
    assert found.axes == {"...": (3,), "N": (2, 4)}
    assert found.operands["x"].strides == {"...": (4,), "N": (12, 1)}
    assert found.operands["y"].strides == found.operands["x"].strides
    assert found.operands["weight"].strides == {"N": (-8, -2)}
    assert geometry(NORM, [(2, 3, 4), (2, 4)], [(2, 0)]).operands["weight"].strides == {"N": (4, 1)}
    assert geometry(SUM, [(2, 3, 4)], [1], keepdims=True).operands["y"].strides == {"...": (4, 1)}
    with pytest.raises(ShapeError, match="N = 7, which does not match"):
        NORM.infer((f32(2, 3, 4), f32(7)), ((0, 2),))


def test_a_shorter_input_gets_leading_ones_unless_it_is_the_dimension_itself():
    assert geometry(SCALE, [(2, 3, 4), (2,)], [0]).operands["b"].strides == {
        "...": (0, 0),
        "N": (1,),
    }
    assert geometry(SCALE, [(2, 3, 4), (3, 4)], [1]).operands["b"].strides == {
        "...": (0, 1),
        "N": (4,),
    }
    with pytest.raises(ShapeError, match="N = 1"):
        SCALE.infer((f32(2, 3, 4), f32(3, 4)), (0,))


def test_axis_places_a_dimension_that_only_an_output_has():
    op = operator(
        tensor("ids", "..."),
        Axis("axis", default=-1),
        y=tensor("y", "... N"),
        derive=lambda call: call.define("N", 7),
    )
    assert op.infer((f32(2, 3),), (1,)).shape == (2, 7, 3)


@pytest.mark.parametrize(
    ("op", "axis", "error", "message"),
    [
        (NORM, (0, -2), ShapeError, "each axis once"),
        (NORM, 2, ShapeError, "is 2, but a tensor of rank 2 has the axes -2 to 1"),
        (NORM, 1.0, DTypeError, "must be an integer, a tuple"),
        (SCALE, None, DTypeError, "must be an integer, but is None"),
        (SCALE, True, DTypeError, "must be an integer"),
        (SCALE, (0,), DTypeError, "must be an integer"),
    ],
)
def test_a_bad_axis_is_refused(op, axis, error, message):
    with pytest.raises(error, match=message):
        op.infer((f32(2, 2), f32(2)), (axis,))


def test_an_optional_tensor_left_out_or_given_as_a_number_has_no_strides():
    for weight in (None, 2.5):
        assert geometry(NORM, [(2, 3), weight], [-1]).operands["weight"].strides is None
    call = Call(NORM.signature, [dense(DType.f32, (3,)), None], [-1])
    assert repr(call.constants["weight"].value) == "1.0"


def test_derive_gives_sizes_switches_and_scalars():
    call = Call(CONV.signature, [dense(DType.f16, (2, 9)), dense(DType.f16, (4,))], [2, None, None])
    derive_conv(call)
    found = call.geometry(call.outputs())
    assert found.axes["P"] == (3,)
    assert found.switches == {"same": False}
    assert found.scalars == {"scale": DType.f32, "stride": DType.i64}
    assert repr([each.value for each in call.cells()[-2:]]) == "[0.5, 2]"


def test_a_given_attribute_wins_over_its_computed_default_and_follows_the_precision():
    call = Call(CONV.signature, [dense(DType.f64, (2, 9)), dense(DType.f64, (4,))], [1, 3, "same"])
    derive_conv(call)
    assert call.geometry(call.outputs()).scalars["scale"] is DType.f64
    assert repr([each.value for each in call.cells()[-2:]]) == "[3.0, 1]"


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ((0, None, None), r"op: the filter must fit \(here .*W = 9.*stride = \(0, 0\)"),
        (((1, 2, 3), None, None), "`stride` must be one number or 2"),
        ((1, None, "full"), "`mode` must be 'valid' or 'same', but is 'full'"),
    ],
)
def test_attributes_that_do_not_fit_are_shape_errors(attributes, message):
    with pytest.raises(ShapeError, match=message):
        CONV.infer((f32(2, 9), f32(4)), attributes)


def test_a_defined_size_is_checked_against_an_input_and_is_never_negative():
    def derive(call):
        call.define("M", call.size("N") - 2)

    op = operator(tensor("a", "N"), tensor("b", "M"), y=tensor("y", "M"), derive=derive)
    assert op.infer((f32(5), f32(3)), ()) == f32(3)
    with pytest.raises(ShapeError, match=r"M must be 3, but is 4 from `b` of shape \(4,\)"):
        op.infer((f32(5), f32(4)), ())
    with pytest.raises(ShapeError, match="M cannot be negative, but comes to -1"):
        op.infer((f32(1), f32(0)), ())


def test_symbolic_sizes_give_readable_formulas():
    assert CONV.infer((f32("B", "W"), f32(3)), (None,) * 3) == f32("B", "W - 2")
    assert CONV.infer((f32("B", "A + C"), f32("K")), (2, None, None)) == f32(
        "B", "((A + C) - K) // 2 + 1"
    )
    assert ADD.infer((f32("batch size", 1, "N"), f32("M", 5)), ()) == f32("batch size", "M", 5)
    assert NORM.infer((f32("A", 4), f32(12)), (None,)) == f32("A", 4)


def test_with_symbolic_sizes_what_can_be_checked_still_is():
    with pytest.raises(ShapeError, match="the filter must fit"):
        CONV.infer((f32("B", "W"), f32(3)), (0, None, None))
    with pytest.raises(ShapeError, match="op: only `infer` takes symbolic sizes"):
        ADD.tiling((f32("B"), 1), ())


def test_a_tensor_type_is_a_frozen_value():
    made = TensorType(["B", np.int64(128)], np.float16)
    assert repr(made) == "TensorType(('B', 128), 'float16')"
    assert {made} == {TensorType(("B", 128), "f16")}
    with pytest.raises(AttributeError):
        made.shape = ()
