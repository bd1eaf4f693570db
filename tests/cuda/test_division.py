"""Dividing a thread's lanes by one number gives the bits that dividing each of them gives."""

import numpy as np
import pytest
from gpu.calls import Call
from numpy.testing import assert_array_equal

import opgen
from opgen import TensorType, ops

ROWS, COLUMNS = 256, 1024


def assert_correctly_rounded(a, b):
    with opgen.emulate_cuda():
        got = ops.divide(a, b)
    with np.errstate(all="ignore"):
        expected = a / b
    numbers = ~np.isnan(expected)
    assert_array_equal(np.isnan(got), ~numbers)
    assert_array_equal(got[numbers].view(np.uint32), expected[numbers].view(np.uint32))


def test_a_divisor_for_each_row_takes_the_reciprocal():
    tensors = TensorType((ROWS, COLUMNS), "f32"), TensorType((ROWS, 1), "f32")
    (ptx,) = Call("divide", tensors).kernels
    assert ptx.count("rcp.rn.f32") == 1


def hardest_significands(rng):
    """Quotients as near as can be to halfway between two f32s: `a * 2**k` is `b * odd + r`."""
    b = rng.integers(2**23, 2**24, ROWS) | 1
    b[:2] = 2**24 - 1, 2**23 + 1
    a = rng.integers(2**23, 2**24, (ROWS, COLUMNS))
    for row, divisor in enumerate(b.tolist()):
        near = [r * pow(2, -k, divisor) % divisor for k in (24, 25) for r in range(-63, 64, 2)]
        near = [n for each in near for n in (each, each + divisor) if 2**23 <= n < 2**24]
        a[row, : len(near)] = near
    return a / 2**23, b[:, None] / 2**23


@pytest.mark.parametrize(
    ("dividend", "divisor"),
    [(0, 0), (-100, 0), (-104, -30), (-120, -120), (-24, 100), (-28, 100), (125, 0), (127, -1)],
)
def test_quotients_that_are_nearly_ties(dividend, divisor):
    """The exponents lie on both sides of where a remainder or a quotient leaves the range."""
    rng = np.random.default_rng(0)
    a, b = hardest_significands(rng)
    a, b = (x * rng.choice([-1, 1], x.shape) for x in (a * 2.0**dividend, b * 2.0**divisor))
    assert_correctly_rounded(a.astype(np.float32), b.astype(np.float32))


def test_subnormal_quotients_that_are_exact_ties():
    b = np.arange(3, 3 + 2 * ROWS, 2)[:, None] * 2.0**90
    a = b * (np.arange(COLUMNS) + 0.5) * 2.0**-149
    assert_correctly_rounded(a.astype(np.float32), b.astype(np.float32))


def test_each_special_value_among_ordinary_ones():
    info = np.finfo(np.float32)
    specials = [0, info.smallest_subnormal, info.tiny, 2**-127, 0.3, 3, 2**127, info.max, np.inf]
    specials = np.array([*specials, *np.negative(specials), np.nan], np.float32)
    a = np.full((len(specials), COLUMNS * 8), 0.7, np.float32)
    a[:, np.arange(len(specials)) * 257] = specials
    assert_correctly_rounded(a, specials[:, None])
