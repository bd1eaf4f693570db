"""The CPU's ways to move data: transposed copies, spaced loads, and stores past the caches."""

import numpy as np
import pytest

from opgen import ops
from opgen.runtime.tiling import cpu, distance
from opgen.runtime.tiling.key import Access, Form, Panel, Stream

GUARD = 77


def numbers(shape, dtype):
    return np.random.default_rng(0).integers(1, 100, shape).astype(dtype)


def accesses(builder, *arguments, **keywords):
    (launch,) = builder.tiling(*arguments, **keywords, device="cpu").launches
    found = {name: entry for name, entry in launch.key.entries if isinstance(entry, Access)}
    return launch.key.form, found


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_a_transposed_input_is_turned_square_by_square(dtype):
    for rows, columns in [(256, 512), (1031, 257), (17, 1500), (300, 319)]:
        x = numbers((columns, rows), dtype).T
        assert Panel.TURNED in [view.panel for view in accesses(ops.NegativeOp, x)[1].values()]
        np.testing.assert_array_equal(ops.negative(x), -x)


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_one_output_is_turned_in_place_of_two_inputs(dtype):
    for rows, columns in [(256, 512), (1031, 257), (300, 319)]:
        x, y = numbers((2, columns, rows), dtype).swapaxes(1, 2)
        assert accesses(ops.SubtractOp, x, y)[1]["y"].panel is Panel.TURNED
        memory = np.full((rows + 2, columns + 2), GUARD, dtype)
        ops.subtract(x, y, out=memory[1:-1, 1:-1])
        np.testing.assert_array_equal(memory, np.pad(x - y, 1, constant_values=GUARD))


@pytest.mark.parametrize(("axis", "form"), [(1, Form.ROWS), (0, Form.COLUMNS)])
def test_sweeps_read_a_turned_copy(axis, form):
    for shape in [(250, 319), (1031, 257)]:
        x = numbers(shape[::-1], "float32").T / 50
        chosen, views = accesses(ops.SoftmaxOp, x, axis=axis)
        assert (chosen, views["x"].panel) == (form, Panel.TURNED)
        e = np.exp(x.astype(float))
        np.testing.assert_allclose(ops.softmax(x, axis), e / e.sum(axis, keepdims=True), rtol=2e-6)


@pytest.mark.parametrize(
    ("step", "dtype"),
    [(-1, "int8"), (2, "float32"), (3, "int16"), (4, "float64"), (-1, "complex64")],
)
def test_a_small_stride_goes_through_whole_registers(step, dtype):
    for size in (1024, 1025, 1087):
        x = numbers(size * abs(step), dtype)[::step]
        assert accesses(ops.NegativeOp, x)[1]["x"].spacing == step
        memory, expected = np.full((2, size * abs(step) + 2), GUARD, dtype)
        expected[1:-1][::step] = -x
        ops.negative(x, out=memory[1:-1][::step])
        np.testing.assert_array_equal(memory, expected)


@pytest.mark.parametrize(
    ("dtype", "shape", "gap", "stream"),
    [
        ("int8", (311, 1001), 0, Stream.RING),
        ("float32", (3001, 29), 0, Stream.RING),
        ("complex128", (37, 1024), 0, Stream.RING),
        ("float32", (7, 20_011), 3, Stream.RING),
        ("float32", (101, 1024), 16, Stream.ALIGNED),
    ],
)
def test_a_streamed_result_is_whole_and_alone(monkeypatch, dtype, shape, gap, stream):
    monkeypatch.setattr(distance, "STREAMED_BYTES", 1)
    plans, plan = [], cpu.plan
    monkeypatch.setattr(cpu, "plan", lambda *given: plans.append(plan(*given)) or plans[-1])
    (rows, columns), size = shape, np.dtype(dtype).itemsize
    x, row = numbers(shape, dtype), numbers(columns, dtype)
    for shift in (0, 1, 16, 63):
        memory = np.full(rows * (columns + gap) * size + 256, GUARD, np.uint8)
        start = -memory.ctypes.data % 64 + 64 + shift
        strides = ((columns + gap) * size, size)
        y = np.ndarray(shape, dtype, memory, start, strides)
        expected = memory.copy()
        np.ndarray(shape, dtype, expected, start, strides)[...] = x + row
        ops.add(x, row, out=y)
        np.testing.assert_array_equal(memory, expected)
    assert {each.streams["y"] for each in plans} == {stream}


def test_wide_columns_are_summed_in_narrow_bands():
    x = numbers((1031, 2053), "float32")
    first, _ = ops.SumOp.tiling(x, axis=0, device="cpu").launches
    assert first.parts == 1031 // cpu.WIDE_BAND
    np.testing.assert_array_equal(ops.sum(x, axis=0), x.sum(0))
    np.testing.assert_array_equal(ops.argmax(x, axis=0), x.argmax(0))
