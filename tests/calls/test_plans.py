"""The caches behind a call: what they share, what they tell apart, and who may use them."""

import gc
import multiprocessing
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen
from opgen import DTypeError, ShapeError, ops
from opgen.core.dtypes import DType
from opgen.core.signature import Numeric, Signature, Tensor
from opgen.runtime import keys
from opgen.runtime.op import Operator
from opgen.runtime.targets import EMULATION
from opgen.runtime.tiling.device import Cuda


class Spy(Operator):
    """A standard op with empty caches, which notes each binding and the device of each tiling."""

    def __init__(self, builder):
        real = builder.operator
        super().__init__(real.package, real.signature, real.derive, real.tile)
        self.bindings, self.devices = 0, []

    def _bind(self, *arguments):
        self.bindings += 1
        return super()._bind(*arguments)

    def _cut(self, geometry, device):
        self.devices.append(device)
        return super()._cut(geometry, device)


def idle(*outputs, parameters, derive=lambda call: None):
    """An op that launches nothing."""
    signature = Signature("idle", (), parameters, outputs)
    return Operator(ops.AddOp.operator.package, signature, derive, lambda tiler: None)


@pytest.fixture
def restore_threads():
    count = opgen.get_num_threads()
    yield
    opgen.set_num_threads(count)


X = np.arange(4, dtype=np.float32)


def test_a_number_passed_as_a_tensor_is_bound_once():
    add = Spy(ops.AddOp)
    assert [add.call((X, n / 2), ())[0] for n in range(5)] == [0, 0.5, 1, 1.5, 2]
    assert add.bindings == 1


def test_a_changing_attribute_is_bound_once_and_the_cache_stays_bounded(monkeypatch):
    monkeypatch.setattr(keys, "CACHE_ENTRIES", 8)
    full = Spy(ops.FullOp)
    assert [full.call((), (2, n / 2, None))[1] for n in range(30)] == [n / 2 for n in range(30)]
    assert (full.bindings, len(full.devices)) == (1, 1)
    assert len(full._memo.plans) <= 8


def test_memory_stays_flat_over_changing_shapes(monkeypatch):
    monkeypatch.setattr(keys, "CACHE_ENTRIES", 8)
    add, x, blocks = Spy(ops.AddOp), np.zeros(2000, np.float32), []
    for sizes in (range(1000, 1100), range(1100, 1600)):
        for size in sorted([*sizes] * 3):
            add.call((x[:size], 1), ())
        add.devices.clear()
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 900


def test_a_number_that_changes_a_size_gets_its_own_plan():
    def derive(call):
        call.require(call.attribute("n") > 0, "n must be positive")
        call.define("N", call.attribute("n"))

    op = idle(Tensor("y", DType.f32, ("N",)), parameters=(Numeric("n", DType.i64),), derive=derive)
    assert [len(op.call((), (n,))) for n in (2, 3, 2, 4)] == [2, 3, 2, 4]
    with pytest.raises(ShapeError, match="idle: n must be positive"):
        op.call((), (0,))


def test_equal_attributes_of_another_sign_or_type_are_told_apart():
    assert [np.signbit(ops.full(1, zero)[0]) for zero in (0.0, -0.0, 0)] == [False, True, False]
    assert ops.full(1, 1, "i8").tolist() == [1]
    with pytest.raises(DTypeError):
        ops.full(1, 1.0, "i8")
    ops.sum(X, axis=0)
    with pytest.raises(DTypeError):
        ops.sum(X, axis=False)


def test_a_mutated_attribute_is_read_again():
    shape, value = [1], np.array(1.0)
    assert ops.full(shape, 1.0).tolist() == ops.full(shape, value).tolist() == [1]
    shape[0], value[()] = 2, 5
    assert ops.full(shape, 1.0).tolist() == [1, 1]
    assert ops.full(shape, value).tolist() == [5, 5]


def test_the_thread_count_and_emulation_each_get_their_own_tiling(restore_threads):
    add = Spy(ops.AddOp)
    for count in (1, 2):
        opgen.set_num_threads(count)
        add.call((X, 1), ())
    with opgen.emulate_cuda():
        add.call((X, 1), ())
        with opgen.emulate_cuda(wide_indices=True):
            assert add.call((X, 1), ()).tolist() == [1, 2, 3, 4]
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(EMULATION.get).result() is None
    assert [device.cores for device in add.devices[:2]] == [1, 2]
    assert add.devices[2:] == [Cuda(), Cuda(wide_indices=True)]
    assert EMULATION.get() is None


def test_a_plan_keeps_no_array_alive():
    add, x, out = Spy(ops.AddOp), X.copy(), X.copy()
    add.call((x, 1), (), out)
    references = [weakref.ref(x), weakref.ref(out), weakref.ref(add.call((x, 1), ()))]
    del x, out
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_several_outputs_are_a_tuple_and_must_lie_apart():
    x, first, second = (Tensor(name, DType.f32, ("...",)) for name in ("x", "first", "second"))
    op, memory = idle(first, second, parameters=(x,)), np.zeros(12, np.float32)
    assert [y.shape for y in op.call((X,), ())] == [(4,), (4,)]
    for _ in range(2):
        outs = memory[0:8:2], memory[1:9:2]
        assert op.call((X,), (), outs) is outs
    with pytest.raises(ValueError, match=r"`out\[0\]` and `out\[1\]` share memory"):
        op.call((X,), (), (memory[0:8:2], memory[2:10:2]))
    with pytest.raises(DTypeError, match="a tuple of 2 arrays, but has type ndarray"):
        op.call((X,), (), X.copy())


def test_many_threads_on_cold_caches_agree():
    exp, start = Spy(ops.ExpOp), threading.Barrier(8)
    x = np.random.default_rng(0).standard_normal(200_001, np.float32)

    def work(_):
        start.wait()
        return [exp.call((x[: len(x) - cut],), ()) for cut in range(20)]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    expected = ops.exp(x)
    for y in (y for each in results for y in each):
        assert_array_equal(y, expected[: len(y)])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_pickled_op_runs_after_fork(restore_threads):
    opgen.set_num_threads(2)
    x = np.random.default_rng(0).standard_normal(200_001, np.float32)
    expected = ops.exp(x)
    assert pickle.loads(pickle.dumps(ops.ExpOp)) is ops.ExpOp
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(ops.exp, (x,)).get(60), expected)


def test_a_call_on_a_warm_cache_loads_no_compiler_and_no_torch():
    script = (
        "import sys, numpy, opgen; opgen.ops.exp(numpy.arange(4, dtype='f4'));"
        "print(sorted({'numba', 'lark', 'jinja2', 'torch'} & set(sys.modules)))"
    )
    loaded = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert loaded[1] == "[]\n"
