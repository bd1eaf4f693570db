"""The battery fails on the faults that it exists to catch, and says where they are."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest

from opgen import ops
from opgen.ir.serialize import loads
from opgen.runtime.op import Operator
from opgen.runtime.tiling.key import OUTER
from opgen.runtime.tiling.tiler import Tiler
from opgen.testing.battery import Battery
from opgen.testing.emulator import KernelFault


def battery(name, function=None, reference=None):
    op = loads((files(f"opgen.ops._{name}") / "ir.json").read_text())
    builder = getattr(ops, f"{name.title()}Op")
    return Battery(op, function or getattr(ops, name), builder, reference)


def tanh_then(tamper):
    def function(x, out=None):
        y = ops.tanh(x, out=out)
        if out is not None and x.size > 1:
            tamper(x, y)
        return y

    return function


@pytest.fixture
def plant(monkeypatch):
    """Changes some of the words that an op's tilings hand to its kernels."""

    def plant(builder, chosen, change):
        def faulty(launch):
            named = zip(launch.key.words, launch.words, strict=True)
            words = tuple(change(w) if chosen(n) else w for n, w in named)
            # The CPU's launcher deals out the units itself.
            extra = change(launch.extra) if chosen("extra") else launch.extra
            return replace(launch, words=words, extra=extra)

        def finish(tiler):
            tiling = sound(tiler)
            return replace(tiling, launches=tuple(map(faulty, tiling.launches)))

        sound = Tiler.finish
        monkeypatch.setattr(Tiler, "finish", finish)
        # The operator gets empty caches, so that no tiling outlives the fault or predates it.
        used = builder.operator
        fresh = Operator(used.package, used.signature, used.derive, used.tile)
        for name, value in vars(fresh).items():
            monkeypatch.setattr(used, name, value)

    return plant


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_a_tiling_that_drops_the_remainder(plant, target):
    plant(ops.TanhOp, lambda name: name == "extra", lambda word: 0)
    with pytest.raises((AssertionError, KernelFault), match="never written"):
        battery("tanh").check_shapes(target)


def test_a_mask_that_is_one_too_wide(plant):
    plant(ops.TanhOp, lambda name: name == f"{OUTER}.end", lambda word: word + 1)
    with pytest.raises(AssertionError, match="bytes outside y were written"):
        battery("tanh").check_shapes("cpu")


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("name", ["sum", "mean", "max"])
def test_a_mask_that_drops_the_last_element_of_long_rows(plant, name, target):
    plant(
        getattr(ops, f"{name.title()}Op"),
        lambda word: word.endswith(".end") and not word.startswith("#"),
        lambda size: size - (size > 200),
    )
    with pytest.raises(AssertionError, match="y differs from the interpreter"):
        battery(name).check_shapes(target)


def test_a_copy_in_place_of_the_op():
    with pytest.raises(AssertionError, match="y differs from the interpreter"):
        battery("tanh", tanh_then(lambda x, y: np.copyto(y, x))).check_shapes("cpu")


def test_one_element_that_is_slightly_off():
    def nudge(x, y):
        if y.dtype == np.float32:
            y.flat[-1] *= 1 + 2e-6

    with pytest.raises(
        AssertionError, match=r"at 1 of \d+:\n  y\[.*\] is .*, not .*\nin tanh\(x=f32"
    ):
        battery("tanh", tanh_then(nudge)).check_shapes("cpu")


def test_a_write_past_the_end():
    def overrun(x, y):
        np.lib.stride_tricks.as_strided(y, [y.size + 1], [y.itemsize])[-1] = 0

    with pytest.raises(AssertionError, match="bytes outside y were written"):
        battery("tanh", tanh_then(overrun)).check_shapes("cpu")


def test_a_write_between_the_elements():
    def smear(x, y):
        if y.strides[-1] == 2 * y.itemsize:
            np.lib.stride_tricks.as_strided(y, [2], [y.itemsize])[1] = 0

    with pytest.raises(AssertionError, match="bytes outside y were written"):
        battery("tanh", tanh_then(smear)).check_layouts("cpu")


def test_a_write_to_the_input():
    with pytest.raises(AssertionError, match="the input x was written to"):
        battery("tanh", tanh_then(lambda x, y: x.fill(0))).check_shapes("cpu")


def test_a_lost_nan():
    with pytest.raises(AssertionError, match="not nan"):
        faulty = tanh_then(lambda x, y: np.copyto(y, np.ones_like(y), where=y != y))
        battery("tanh", faulty).check_special_values("cpu")


def test_a_spec_that_its_reference_contradicts():
    with pytest.raises(
        AssertionError, match="agrees with the interpreter but differs from the ref"
    ):
        battery("tanh", reference=np.sinh).check_shapes("cpu")


def test_a_maximum_that_skips_the_last_element_of_long_rows():
    def function(x, axis=None, **keywords):
        if np.ndim(axis) == 0 and axis is not None and x.shape[axis] > 100:
            x = x.copy()
            rows = np.moveaxis(x, axis, 0)
            rows[-1] = rows[0]
        return ops.max(x, axis, **keywords)

    with pytest.raises(AssertionError, match="y differs from the interpreter"):
        battery("max", function).check_shapes("cpu")
