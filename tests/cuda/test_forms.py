"""Every kind of CUDA kernel that a key can describe runs on the emulator, and is right."""

from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import opgen
from opgen import ops
from opgen.runtime.cuda import launcher
from opgen.runtime.tiling.key import Access, Form, Layout, Walk
from opgen.testing.emulator import Emulator


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def polar(magnitude, angle):
    return magnitude * np.exp(1j * angle)


def along(op, reference, axis, *shape):
    return lambda x: op(x, axis), lambda x: reference(x, axis), [noise(*shape)]


CALLS = {
    "aligned": (ops.add, np.add, [noise(40, 64), noise(40, 64)]),
    "offset and number": (ops.subtract, np.subtract, [noise(2100)[1:], 0.25]),
    "shifted with a row": (ops.multiply, np.multiply, [noise(5, 1001), noise(1001)]),
    "transposed with a column": (ops.add, np.add, [noise(70, 33).T, noise(33, 1)]),
    "not hoisted": (ops.polar, polar, [noise(3, 100), noise(100)]),
    "rows in registers": along(ops.softmax, softmax, 1, 5, 1024),
    "shifted rows": along(ops.softmax, softmax, 1, 5, 1001),
    "split rows": along(ops.softmax, softmax, 1, 2, 50257),
    "columns": along(ops.softmax, softmax, 0, 7, 260),
    "split columns": along(ops.sum, np.sum, 0, 300, 64),
    "long columns": along(ops.mean, np.mean, 0, 9000, 32),
}

FLAGS = [field.name for field in fields(Walk) if field.type is bool]
TRAITS = [
    *Form,
    *Layout,
    *(f"{flag}={value}" for flag in FLAGS for value in (False, True)),
    *(f"{form} in phase {phase}" for form in (Form.ROWS, Form.COLUMNS) for phase in (None, 0, 1)),
    "rows in phase 2",
]


def traits_of(key):
    yield from (key.form, f"{key.form} in phase {key.phase}")
    for _, entry in key.entries:
        if isinstance(entry, Access):
            yield entry.layout
        elif isinstance(entry, Walk):
            yield from (f"{flag}={getattr(entry, flag)}" for flag in FLAGS)


def checked_keys(name, index_bits):
    """Makes a call, checks its result, and gives the keys of the kernels that it launched."""
    op, reference, inputs = CALLS[name]
    keys, load = [], launcher.load

    def recording_load(package, tiling, driver):
        run = load(package, tiling, driver)

        def recording_run(cells, stream):
            run(cells, stream)
            keys.extend(launch.key for launch in tiling.launches)

        return recording_run

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launcher, "load", recording_load)
        # A new emulator shares no plan with the calls of other tests.
        patch.setattr("opgen.emulation._emulator", Emulator)
        with opgen.emulate_cuda(wide_indices=index_bits == 64):
            result = op(*inputs)
    expected = reference(*(np.asarray(each, np.float64) for each in inputs))
    assert_allclose(result, expected, rtol=2e-6, atol=1e-6 * np.abs(expected).max(), err_msg=name)
    assert {key.index_bits for key in keys} == {index_bits}
    return keys


@pytest.mark.parametrize("index_bits", [32, 64])
def test_every_trait_of_a_key_runs(index_bits):
    keys = [key for name in CALLS for key in checked_keys(name, index_bits)]
    shown = {trait for key in keys for trait in traits_of(key)}
    assert [trait for trait in TRAITS if trait not in shown] == []
