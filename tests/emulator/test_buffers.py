"""Guarded buffers of any layout."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from opgen.runtime.cuda.interface import Buffer
from opgen.testing.emulator import Emulator, FaultKind, KernelFault
from opgen.testing.emulator.layout import Layout

DOUBLE = "ld.global.u32 %r0, [%xi]; add.u32 %r0, %r0, %r0; st.global.u32 [%yi], %r0;"


def test_a_layout_holds_exactly_the_bytes_of_its_elements():
    rng = np.random.default_rng(0)
    for _ in range(500):
        rank, itemsize, size = (int(rng.choice(c)) for c in ([0, 1, 2, 3], [1, 2, 4], [1, 2, 8]))
        shape, strides = rng.integers(1, 4, rank).tolist(), rng.integers(-20, 21, rank).tolist()
        layout = Layout.of(Buffer("x", "input", 1000, itemsize, tuple(shape), tuple(strides)))
        starts = [1000 + np.dot(at, strides) for at in itertools.product(*map(range, shape))]
        owned = sorted({start + byte for start in starts for byte in range(itemsize)})
        assert [layout.start + layout.offset(n) for n in range(layout.size)] == owned
        addresses = np.arange(850, 1150)
        numbers, inside = layout.locate(addresses - layout.start, size)
        expected = [a for a in addresses if set(range(a, a + size)) <= set(owned)]
        assert addresses[inside].tolist() == expected
        assert numbers[inside].tolist() == [owned.index(address) for address in expected]


def test_a_gap_is_out_of_bounds(run):
    x, y = np.arange(128, dtype=np.uint32)[::-2], np.zeros(64, np.uint32)
    with pytest.raises(KernelFault, match=r"thread 1: .* in a gap"):
        run("mad.wide.s32 %xi, %i, -4, %x;" + DOUBLE, x=x, y=y)
    run("mad.wide.s32 %xi, %i, -8, %x;" + DOUBLE, x=x, y=y)
    np.testing.assert_array_equal(y, 2 * x)


def test_a_vector_may_not_hang_over_the_end(run):
    with pytest.raises(KernelFault, match="16-byte read at byte 0 of x, which spans 12"):
        run("ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%x];", x=np.zeros(4, np.uint32)[:3])


def test_a_huge_repeated_input_costs_nothing(run):
    x, y = as_strided(np.uint32([21]), (2**40,), (0,)), np.zeros(64, np.uint32)
    run("mov.u64 %xi, %x;" + DOUBLE, x=x, y=y)
    assert (y == 42).all()


def test_an_output_may_interleave_with_an_input(run):
    both = np.arange(128, dtype=np.uint32)
    step = "mad.wide.u32 %xi, %i, 8, %x; mad.wide.u32 %yi, %i, 8, %y;"
    run(step + DOUBLE, x=both[::2], y=both[1::2])
    np.testing.assert_array_equal(both[1::2], 4 * np.arange(64))


def test_in_place(run):
    x = np.arange(64, dtype=np.uint32)
    run(DOUBLE, x=x, y=x)
    np.testing.assert_array_equal(x, 2 * np.arange(64))
    with pytest.raises(KernelFault) as caught:
        run("mov.u64 %xi, %x;" + DOUBLE, x=x, y=x)
    assert caught.value.kind is FaultKind.GLOBAL_RACE


def test_one_load_may_span_overlapping_inputs(run):
    x, y = np.arange(64, dtype=np.uint32), np.zeros(64, np.uint32)
    run(DOUBLE, x=x[:40], x2=x[30:], xempty=x[:0], y=y)
    np.testing.assert_array_equal(y, 2 * x)


def test_an_unwritten_element_is_located(run):
    y = np.zeros((2, 8), np.uint32)[:, :4]
    with pytest.raises(KernelFault, match=r"16 of the 32 bytes of y .* first at byte 32"):
        run("st.global.u32 [%yi], 0;", threads=4, y=y)


def test_threads_share_an_emulator(run):
    emulator = Emulator()

    def call(seed):
        x, y = np.arange(seed, seed + 2**15, dtype=np.uint32), np.zeros(2**15, np.uint32)
        run(DOUBLE, 128, 256, emulator=emulator, x=x, y=y)
        return (y == 2 * x).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(call, range(16)))
