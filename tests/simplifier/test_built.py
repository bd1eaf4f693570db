"""Rewrites that other compilers get wrong, through built ops on both targets."""

import importlib
import sys

import numpy as np
import pytest

from opgen.check import check_text
from opgen.core.dtypes import DType
from opgen.emit.package import render
from opgen.testing.battery import TARGETS
from opgen.testing.memory import Layout, allocate
from opgen.testing.targets import entered

INF, NAN, LEAST = np.inf, np.nan, -(2**63)
TINY = 2.0**-149

CASES = {
    "times_zero": ("x * 0", "f32", [INF, NAN, -1], [NAN, NAN, -0.0]),
    "two_thirds": ("2.0 * x / 3.0", "f32", [3, 5], [2, 3.3333333]),
    "through_half": (
        "cast(cast(x, f16), f32)",
        "f32",
        [1 / 7, 2049, 70000],
        [0.142822265625, 2048, INF],
    ),
    "plus_zero": ("1 / (ceil(x) + 0)", "f32", [-0.5], [INF]),
    "sum_of_one": ("sum(x, U)", "f32", [-0.0, 2], [0.0, 2]),
    "half_then_add": ("x / 2 + x", "f32", [TINY, 3], [TINY, 4.5]),
    "by_eight": ("x // 8 * 10 + x % 8", "i64", [-7, 7, -8, 17], [-9, 7, -10, 21]),
    "wraps_first": ("x * 4 // 4", "i64", [2**62, 3], [0, 3]),
    "greatest_of_none": ("max(cast(x, u8) + 0, Z)", "i64", [5], [LEAST]),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    text = "\n".join(
        f"op {name}(x: {dtype}[N]) -> (y: {dtype}[N]) {{ dim U = 1 dim Z = 0 y = {expression} }}"
        for name, (expression, dtype, _, _) in CASES.items()
    )
    folder = tmp_path_factory.mktemp("simplifier")
    for path, source in render(check_text(text)).items():
        file = folder / "simplified_ops" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source, encoding="utf-8")
    sys.path.insert(0, str(folder))
    yield importlib.import_module("simplified_ops")
    sys.path.remove(str(folder))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_the_result_has_the_very_bits(built, name, target):
    _, dtype, given, expected = CASES[name]
    x = allocate((len(given),), DType[dtype], Layout.CONTIGUOUS)
    x.fill(np.array(given))
    with entered(target) as host:
        (y,) = host.call(getattr(built, name), {"x": x})
    assert repr(y.tolist()) == repr(np.array(expected, y.dtype).tolist())
