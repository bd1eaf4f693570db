"""Every op has cases, and a seed draws a fair sample of them. Nothing here is timed."""

from collections import Counter

import numpy as np
import pytest
from benchmarks.case import SIZES, Case
from benchmarks.data import LAYOUTS, Data
from benchmarks.draw import FOOTPRINTS, WORK, draw
from benchmarks.workloads import WORKLOADS

from opgen import ops

STANDARD = [name for name in ops.__all__ if name.islower() and not name.endswith("_grad")]
NOT_TRAINED_THROUGH = {
    *("sign", "floor", "ceil", "trunc", "round", "floor_divide"),
    *("adamw_step", "quantize_int8"),
}


@pytest.fixture(scope="module")
def drawn():
    return draw(WORKLOADS.values(), seed=1)


def test_every_standard_op_has_a_workload():
    assert sorted(name for name in WORKLOADS if "." not in name) == sorted(STANDARD)


def test_a_draw_has_every_op_at_every_size_and_every_gradient(drawn):
    forward = {(case.name, case.size) for case in drawn if not case.backward}
    assert forward == {(name, size) for name in WORKLOADS for size in SIZES}
    differentiable = {name for name in STANDARD if f"{name}_grad" in ops.__all__}
    assert differentiable - {case.name for case in drawn if case.backward} == NOT_TRAINED_THROUGH


def test_a_case_fills_its_size_class(drawn):
    def load(case, end):
        work = case.work * case.workload.effort / WORK[case.size][end]
        return max(case.footprint / FOOTPRINTS[case.size][end], work)

    # Sizes are rounded down, several at once.
    assert [str(case) for case in drawn if not (load(case, 0) > 0.4 and load(case, 1) <= 1)] == []


def test_a_draw_is_varied_and_mostly_usual(drawn):
    dtypes, layouts = Counter(c.dtype for c in drawn), Counter(c.layout for c in drawn)
    assert {"f64", "f16", "bf16", "i32", "i64"} < dtypes.keys() and layouts.keys() == set(LAYOUTS)
    assert dtypes["f32"] > 0.6 * len(drawn) and layouts["contiguous"] > 0.8 * len(drawn)
    assert {case.settings.get("axis") for case in drawn} == {None, "all", -1, 0, 1}


def test_cases_depend_on_the_seed_and_not_on_each_other(drawn):
    def softmaxes(cases):
        return {str(case) for case in cases if case.name == "softmax"}

    assert softmaxes(draw([WORKLOADS["softmax"]], seed=1)) == softmaxes(drawn)
    assert softmaxes(draw([WORKLOADS["softmax"]], seed=1, draws=2)) > softmaxes(drawn)
    assert softmaxes(draw([WORKLOADS["softmax"]], seed=2)).isdisjoint(softmaxes(drawn))


def test_a_label_gives_its_case_back(drawn):
    assert [Case.parse(str(case)) for case in drawn] == drawn


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_input_has_its_shape_in_every_layout(layout):
    x = Data((3, 4, 5), 1, 2, "f32", layout=layout)
    view = x.view(x.stored(0))
    assert (view.shape, view.flags.c_contiguous) == (x.shape, layout == "contiguous")
    np.testing.assert_array_equal(view, x.view(x.stored(0, alignment=64)))
