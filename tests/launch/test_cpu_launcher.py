"""The builtin that fills the cells and runs the launches."""

import gc
import struct
import sys

import numpy as np
import pytest

from opgen.runtime.cpu import launcher


def cells_of(probe, *values):
    out = np.zeros(3 * (1 + len(values)), np.int64)
    assert probe.load(probe.launch("echo", words=[out.size]))(out, *values) is None
    return out.reshape(-1, 3)[1:]


def test_an_array_stands_for_its_first_element(probe):
    class Subclass(np.ndarray):
        pass

    base = np.arange(12.0).reshape(3, 4)
    arrays = [base, base[1:, ::-1], base.view(Subclass)[2], np.array(1.0)]
    assert cells_of(probe, *arrays)[:, 0].tolist() == [array.ctypes.data for array in arrays]


def test_integers_and_bools(probe):
    values = [0, -1, 2**63 - 1, -(2**63), True, False, np.int32(-1), *range(300)]
    assert cells_of(probe, *values)[:, 0].tolist() == values


@pytest.mark.parametrize("value", [0.1, -0.0, 1e300, np.nan, np.float64(2.5), 0.1 - 1e300j])
def test_a_number_is_held_in_both_precisions(probe, value):
    with np.errstate(over="ignore"):
        expected = np.complex128(value).tobytes() + np.complex64(value).tobytes()
    assert cells_of(probe, value).tobytes() == expected


def test_a_real_whose_bits_spell_minus_one_is_no_error(probe):
    (value,) = struct.unpack("d", b"\xff" * 8)
    assert cells_of(probe, value)[0, 0] == -1


@pytest.mark.parametrize(("value", "error"), [(None, TypeError), (2**63, OverflowError)])
def test_a_bad_cell_raises_before_any_kernel_runs(probe, value, error):
    out = np.zeros(1, np.int64)
    with pytest.raises(error):
        probe.load(probe.launch("count"))(out, value)
    assert out[0] == 0


def test_launches_run_in_order_each_with_its_own_words(probe):
    run = probe.load(
        probe.launch("append_digit", 3, [1, 7]),
        probe.launch("append_digit", 1, [3, 0, 0, 8]),
        probe.launch("append_digit", 2, [2, 0, 9]),
    )
    gc.collect()
    out = np.zeros(4, np.int64)
    run(out)
    assert out.tolist() == [789, 79, 7, 0]


def test_no_launches(probe):
    assert probe.load()() is None


def test_calls_keep_reference_counts(probe):
    run, out = probe.load(probe.launch("count")), np.zeros(1, np.int64)
    before = sys.getrefcount(out), sys.getrefcount(None)
    for _ in range(10_000):
        run(out)
    assert sys.getrefcount(out) == before[0]
    assert abs(sys.getrefcount(None) - before[1]) < 1000


@pytest.mark.parametrize(("size", "held"), [(launcher.TINY_WORK, 1), (launcher.TINY_WORK + 1, 0)])
def test_only_tiny_work_keeps_the_gil(probe, size, held):
    out = np.full(1, -1, np.int64)
    probe.load(probe.launch("report_gil", size=size))(out)
    assert out[0] == held
