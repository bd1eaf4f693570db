"""Loads, stores and casts between every pair of dtypes."""

import re

import numpy as np
import pytest

from opgen.core import arithmetic
from opgen.core.dtypes import DType, Kind, promote
from opgen.runtime.lanes.convert import cast

HALVES = [DType.f16, DType.bf16]
NUMBERS = [0, 1e-42, 6e-8, 0.5, 1, 1.5, 127, 127.5, 128, 255, 256, 2049, 32767, 32768, 65504, 65519]
NUMBERS += [65520, 2**24 + 1, 2**31 - 1, 2**31, 2**40 + 3, 2**62, 2**63, 1e30, 1e300, np.inf]


def samples(dtype):
    reals = np.array([*NUMBERS, *(-float(x) for x in NUMBERS), np.nan], float)
    with np.errstate(all="ignore"):
        if dtype.kind is Kind.COMPLEX:
            return arithmetic.make_complex(reals, np.roll(reals, 1)).astype(dtype.numpy)
        if dtype.kind is Kind.INT:
            return arithmetic.cast(reals, DType.i64, DType.f64).astype(dtype.numpy)
        return reals.astype(dtype.numpy)


def every_value(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype.numpy)


def assert_identical(got, want, label=""):
    assert got.dtype == want.dtype, label
    for part in (np.real, np.imag):
        np.testing.assert_array_equal(part(got), part(want), label)
        known = ~np.isnan(part(want))
        np.testing.assert_array_equal(np.signbit(part(got))[known], np.signbit(part(want))[known])


def expected(values, dtype, work):
    with np.errstate(all="ignore"):
        held = values.astype(promote(work, DType(values.dtype.name)).numpy)
        return arithmetic.cast(held, dtype, work)


@pytest.mark.parametrize("source", DType)
@pytest.mark.parametrize("work, count", [(DType.f32, 4), (DType.f64, 1)])
def test_casts_match_the_interpreter(target, source, work, count):
    values = samples(source)
    results = target.run(lambda x: [cast(x, dtype) for dtype in DType], [values], work, count)
    for dtype, got in zip(DType, results, strict=True):
        assert_identical(got, expected(values, dtype, work), dtype.name)


@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_is_loaded_exactly(target, dtype):
    (got,) = target.run(lambda x: [x], [every_value(dtype)])
    assert_identical(got, expected(every_value(dtype), DType.f32, DType.f32))


@pytest.mark.parametrize("source", [DType.f32, DType.f64])
@pytest.mark.parametrize("dtype", HALVES)
def test_halves_are_rounded_once_at_and_around_every_tie(target, source, dtype):
    with np.errstate(all="ignore"):
        grid = every_value(dtype).astype(np.float64)
        ties = ((grid[:-1] + grid[1:]) / 2).astype(source.numpy)
        values = np.concatenate([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    (got,) = target.run(lambda x: [cast(x, dtype)], [values])
    assert_identical(got, expected(values, dtype, DType.f32))


@pytest.mark.parametrize("dtype", HALVES)
def test_a_nan_with_any_payload_stays_nan(target, dtype):
    nans = np.uint32([0x7F800001, 0x7FFFFFFF, 0xFF800001, 0xFFFFFFFF]).view(np.float32)
    assert np.isnan(target.run(lambda x: [cast(x, dtype)], [nans])[0]).all()


def test_a_large_integer_is_rounded_once_to_bf16(target):
    tie = 2**60 + 2**52
    values = np.int64([tie - 1, tie, tie + 1, -tie - 1, 2**63 - 1, -(2**63)])
    (got,) = target.run(lambda x: [cast(x, DType.bf16)], [values])
    up = 2.0**60 + 2.0**53
    np.testing.assert_array_equal(got, [2.0**60, 2.0**60, up, -up, 2.0**63, -(2.0**63)])


def test_any_byte_but_zero_is_true(target):
    (got,) = target.run(lambda x: [x], [np.uint8([0, 1, 2, 128, 255]).view(bool)])
    assert got.view(np.uint8).tolist() == [0, 1, 1, 1, 1]


def test_a_cast_that_does_not_round_still_wraps(host):
    real, whole = host.run(
        lambda x, n: [cast(x, DType.f16, rounds=False), cast(n, DType.i8, rounds=False)],
        [np.float64([0.1]), np.int64([200])],
    )
    assert (real.dtype, real[0], whole[0]) == (np.float64, 0.1, -56)


def every_conversion(*lanes):
    return [(x, dtype) for x in lanes for dtype in DType] + [
        (x * x, dtype) for x in lanes for dtype in HALVES
    ]


@pytest.mark.parametrize("count", [1, 4])
def test_no_conversion_calls_a_helper(cpu, count):
    assert not re.search(r"\b__\w+", cpu.assembly(every_conversion, list(DType), count=count))


def test_no_conversion_calls_a_helper_on_aarch64(other_cpu):
    arm = other_cpu("neon fp-armv8", "aarch64-unknown-linux-gnu")
    assert "\tbl\t" not in arm.assembly(every_conversion, list(DType), count=4)


@pytest.mark.parametrize("count, suffix", [(1, ""), (2, "x2")])
def test_cuda_converts_halves_in_hardware(gpu, count, suffix):
    text = gpu.assembly(every_conversion, list(DType), count=count)
    assert f"cvt.rn.f16{suffix}.f32" in text and f"cvt.rn.bf16{suffix}.f32" in text
