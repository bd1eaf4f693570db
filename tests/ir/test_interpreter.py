"""The interpreter gives each node the meaning that the language states."""

from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from opgen.core.dtypes import DType
from opgen.core.errors import ShapeError
from opgen.core.signature import Signature, Tensor
from opgen.ir.interpreter import evaluate
from opgen.ir.nodes import Cast, Const, Fold, Index, Input, Read, Reduce, Scan, Scatter, Size, apply
from opgen.ir.op import Op
from opgen.ir.walk import postorder

X = Input("x", DType.f32, ("N",))
BYTES = Input("x", DType.i8, ("N",))
IDS = Input("ids", DType.i32, ("K",))
GATHERED = Read(X, ("N",), (IDS,))


def run(node, dims="", dtype=DType.f64, work=DType.f64, sizes=(), **inputs):
    sizes = dict(sizes)
    for each in postorder([node]):
        if isinstance(each, Input):
            inputs[each.name] = np.array(inputs[each.name], each.dtype.numpy)
            sizes |= zip(each.shape, inputs[each.name].shape, strict=True)
    op = Op(Signature("op", (), (), (Tensor("y", dtype, tuple(dims)),)), (), {"y": node})
    return evaluate(op, sizes, inputs, {}, {}, work)["y"]


def test_values_line_up_by_name():
    a, b = np.arange(6).reshape(3, 2), np.arange(8).reshape(2, 4)
    product = apply(
        "multiply", Input("a", DType.f32, ("M", "K")), Input("b", DType.f32, ("K", "A"))
    )
    assert_array_equal(run(Reduce(Fold.SUM, product, ("K",)), "MA", a=a, b=b), a @ b)


def test_a_value_is_repeated_along_what_it_lacks():
    assert run(Reduce(Fold.SUM, Const(True), ("N",)), "M", sizes={"N": 5, "M": 2}).tolist() == [
        5,
        5,
    ]
    assert run(Scan(Fold.PROD, Const(2), "N"), "N", sizes={"N": 3}).tolist() == [2, 4, 8]


def test_positions_are_substituted_all_at_once():
    swapped = Read(Input("x", DType.f32, ("M", "N")), ("M", "N"), (Index("N"), Index("M")))
    assert run(swapped, "MN", x=[[1, 2], [3, 4]]).tolist() == [[1, 3], [2, 4]]


def test_fallback_stands_for_positions_outside():
    read = Read(X, ("N",), (IDS,), Const(-1))
    assert run(read, "K", x=[10, 20], ids=[1, 2, -1, 0]).tolist() == [20, -1, -1, 10]
    assert run(read, "K", x=[], ids=[0]).tolist() == [-1]


@pytest.mark.parametrize("position", [-1, 2])
def test_a_fault_counts_only_in_the_chosen_branch(position):
    def guarded(condition):
        return run(apply("where", condition, GATHERED, 0), "K", x=[10, 20], ids=[1, position])

    assert guarded(apply("equal", IDS, 1)).tolist() == [20, 0]
    with pytest.raises(IndexError, match="outside N, of size 2"):
        guarded(apply("not_equal", IDS, 1))
    with pytest.raises(IndexError):
        guarded(apply("greater", GATHERED, inf))


def test_faults_flow_through_reads_scans_and_reductions():
    data = {"x": [10, 20], "ids": [0, 1, 5, 0]}
    running = Scan(Fold.SUM, GATHERED, "K")
    assert run(Read(running, ("K",), (Const(1),)), **data) == 30
    for spoiled in Read(running, ("K",), (Const(3),)), Reduce(Fold.MAX, GATHERED, ("K",)):
        with pytest.raises(IndexError):
            run(spoiled, **data)
    assert run(GATHERED, "KM", sizes={"M": 0}, **data).shape == (4, 0)


@pytest.mark.parametrize(
    ("fold", "operand", "identity"),
    [(Fold.SUM, X, 0), (Fold.PROD, X, 1), (Fold.MAX, X, -inf), (Fold.MIN, BYTES, 127)],
)
def test_a_reduction_of_nothing_is_its_identity(fold, operand, identity):
    assert run(Reduce(fold, operand, ("N",)), x=[]) == identity


@pytest.mark.parametrize(("fold", "extreme"), [(Fold.ARGMAX, 1), (Fold.ARGMIN, 0)])
def test_argmax_is_the_first_nan_or_extreme(fold, extreme):
    node = Reduce(fold, X, ("N",))
    assert run(node, x=[2, 7, nan, 1, nan]) == 2
    assert run(node, x=[1, 7, 7, 1]) == extreme
    with pytest.raises(ShapeError):
        run(node, x=[])


def test_scans():
    assert_array_equal(run(Scan(Fold.MAX, X, "N"), "N", x=[1, 0, nan, 5]), [1, 1, nan, nan])
    decay = Input("a", DType.f32, ("M",))
    decayed = run(Scan(Fold.SUM, X, "N", decay), "MN", x=[4, 2, 1], a=[0.5, -1])
    assert decayed.tolist() == [[4, 4, 3], [4, -2, 3]]


def test_scatters():
    def scatter(fold, ids, checked=True):
        node = Scatter(fold, Input("v", DType.i8, ("K",)), ("K",), "P", IDS, checked)
        return run(node, "P", DType.i8, sizes={"P": 3}, v=[1, 2, 4], ids=ids).tolist()

    assert scatter(Fold.SUM, [2, 0, 2]) == [2, 0, 5]
    assert scatter(Fold.MAX, [2, 0, 2]) == [2, -128, 4]
    assert scatter(Fold.SUM, [-1, 0, 3], checked=False) == [2, 0, 0]
    with pytest.raises(IndexError, match="outside P"):
        scatter(Fold.SUM, [0, 0, 3])


def test_a_scatter_may_fill_the_dimension_that_it_folds():
    node = Scatter(Fold.SUM, X, ("N",), "N", apply("floor_divide", Index("N"), 2))
    assert run(node, "N", x=[1, 2, 4]).tolist() == [3, 4, 0]


def test_casts():
    assert run(Cast(X, DType.f16), "N", x=[1 / 7, 2049, 7e4]).tolist() == [
        0.142822265625,
        2048,
        inf,
    ]
    assert run(Cast(X, DType.f16, rounds=False), "N", x=[2049]).tolist() == [2049]
    assert run(Cast(X, DType.i8), "N", x=[-1.9, 300, nan]).tolist() == [-1, 127, 0]
    doubled = apply("add", BYTES, BYTES)
    assert run(doubled, "N", x=[100]).tolist() == [200]
    assert run(Cast(doubled, DType.i8, rounds=False), "N", x=[100]).tolist() == [-56]
    assert run(doubled, "N", DType.i8, x=[100]).tolist() == [-56]


def test_the_working_precision_spares_uniform_values_and_casts_to_f64():
    def lost(start):
        node = apply("subtract", apply("add", start, 1e-9), start)
        return run(node, "N", work=DType.f32, x=[1], sizes={"N": 1})[0]

    assert lost(X) == 0
    assert lost(Size("N")) == lost(Cast(X, DType.f64)) == (1 + 1e-9) - 1


def test_depth_is_no_limit():
    node = X
    for _ in range(3000):
        node = apply("add", node, 1)
    assert run(node, "N", x=[0.5]).tolist() == [3000.5]
