"""The tests for shared memory, against a count of the bytes."""

import itertools

import numpy as np

from opgen.core.dtypes import DType
from opgen.runtime.overlap import Footprint, overlap, overlaps_itself

BASE = 1 << 20


def random_footprint(rng):
    rank = rng.integers(0, 4)
    shape, strides = rng.integers(0, 5, rank).tolist(), rng.integers(-24, 25, rank).tolist()
    return Footprint(rng.choice(np.array([DType.u8, DType.i32], object)), (*shape,), (*strides,))


def bytes_of(footprint, address):
    return [
        address + int(np.dot(position, footprint.strides)) + byte
        for position in itertools.product(*map(range, footprint.shape))
        for byte in range(footprint.dtype.itemsize)
    ]


def test_self_overlap_is_exact():
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(1000):
        footprint = random_footprint(rng)
        taken = bytes_of(footprint, BASE)
        outcomes.add(expected := len(set(taken)) < len(taken))
        assert overlaps_itself(footprint, BASE) == expected, footprint
    assert outcomes == {False, True}


def test_overlap_between_arrays_is_exact():
    rng = np.random.default_rng(1)
    outcomes = set()
    for _ in range(1000):
        a, b, address = (
            random_footprint(rng),
            random_footprint(rng),
            BASE + int(rng.integers(-40, 40)),
        )
        outcomes.add(expected := bool(set(bytes_of(a, BASE)) & set(bytes_of(b, address))))
        assert overlap(a, BASE, b, address, exact=True) == expected, (a, b, address)
    assert outcomes == {False, True}
