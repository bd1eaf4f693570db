"""A GPU gives what the emulator gives. Without one, the emulator takes both parts."""

import re

import numpy as np
import pytest
from gpu.calls import CALLS, Call, as_tuple
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

import opgen
from opgen.testing.memory import Guarded
from opgen.testing.targets import entered

NOT_TO_THE_BIT = re.compile(r"\.approx|\.full|red\.global\.add\.f")
"""PTX leaves these instructions' last bits open, and the order of atomic sums."""


def guarded(array):
    memory = (array if array.base is None else array.base).reshape(-1).view(np.uint8)
    return Guarded(memory, array.ctypes.data - memory.ctypes.data, array)


def on_the_gpu(call):
    arguments = (guarded(x) if isinstance(x, np.ndarray) else x for x in call.arguments)
    named = {str(at): each for at, each in enumerate(arguments)}
    with entered("cuda") as host:
        return host.call(lambda **exposed: call.function(*exposed.values()), named)


def assert_the_emulator_agrees(call, results):
    with opgen.emulate_cuda():
        emulated = as_tuple(call.function(*call.arguments))
    for got, expected in zip(results, emulated, strict=True):
        numbers = expected == expected
        assert_array_equal(got == got, numbers)
        assert_array_equal(got[numbers].view(np.uint8), expected[numbers].view(np.uint8))


@pytest.mark.parametrize("name", CALLS)
def test_every_form(name):
    call = CALLS[name]
    results = on_the_gpu(call)
    call.check(results)
    if not any(map(NOT_TO_THE_BIT.search, call.kernels)):
        assert_the_emulator_agrees(call, results)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("columns", [256, 1], ids=["matrix", "column"])
@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("op", ["add", "multiply", "divide"])
def test_arithmetic_on_random_bits(op, dtype, columns):
    """Among them are subnormals, overflows and NaN."""
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    a, b = (rng.integers(256, size=(512, n * size), dtype=np.uint8) for n in (256, columns))
    call = Call(op, (a.view(dtype), b.view(dtype)))
    assert_the_emulator_agrees(call, on_the_gpu(call))
