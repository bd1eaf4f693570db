"""`torch.compile` and `torch.export` trace ops and fused programs whole, for any sizes."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.export import Dim, export
from torch.testing import assert_close

import opgen
from opgen import ops

SHAPES = [(3, 5), (4, 7), (9, 2)]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@opgen.fuse
def gated(x, gate, scale):
    return ops.silu(gate) * x * scale


class Model(torch.nn.Module):
    def forward(self, x, w):
        y = ops.softmax(ops.rms_norm(ops.add(x, [1.0]), w), axis=0)
        rows = ops.sum(ops.multiply(y, x.shape[0]), axis=1, keepdims=True)
        return gated(rows, gate=x, scale=0.5) + ops.full(x.shape, 3.0, x.dtype, device=x.device)


def inputs(shape):
    return torch.randn(shape, requires_grad=True), torch.randn(shape[1], requires_grad=True)


def with_gradients(function, *arguments):
    y = function(*arguments)
    return y, torch.autograd.grad(y.square().sum(), arguments)


def compiled_once(function, backend="aot_eager"):
    """Fails if any call after the first has to compile."""
    compiled, calls = torch.compile(function, fullgraph=True, dynamic=True, backend=backend), []

    def call(*arguments):
        calls.append(arguments)
        with torch.compiler.set_stance("fail_on_recompile" if calls[1:] else "default"):
            return compiled(*arguments)

    return call


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_one_graph_trains_at_any_size(backend):
    compiled = compiled_once(Model(), backend)
    for arguments in map(inputs, SHAPES):
        assert_close(with_gradients(compiled, *arguments), with_gradients(Model(), *arguments))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_trains_at_any_size(strict):
    sizes = ({0: Dim("B"), 1: (n := Dim("N"))}, {0: n})
    program = export(Model(), inputs(SHAPES[0]), dynamic_shapes=sizes, strict=strict).module()
    for arguments in map(inputs, SHAPES):
        assert_close(with_gradients(program, *arguments), with_gradients(Model(), *arguments))


def test_another_process_loads_an_exported_program(tmp_path):
    negated = opgen.fuse(ops.negative)

    class Doubling(torch.nn.Module):
        def forward(self, x):
            return negated(ops.multiply(x, 2))

    program = export(Doubling(), (torch.ones(3),), dynamic_shapes=({0: Dim("N")},))
    torch.export.save(program, tmp_path / "doubling.pt2")
    script = """if True:
        import opgen, torch
        from opgen import ops
        from opgen.integrations.torch import custom_op
        custom_op(ops.MultiplyOp)
        opgen.fuse(ops.negative)(torch.empty(5, device="meta"))
        assert torch.export.load("doubling.pt2").module()(torch.arange(2.0)).tolist() == [0, -2]
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_derived_size_stays_symbolic(own):
    def function(x, size):
        y = own.windows(x, (size, 2))
        return y + torch.arange(len(y))

    compiled = compiled_once(function)
    for length, size in [(11, 3), (20, 4), (17, 5)]:
        x = torch.randn(length)
        assert_close(compiled(x, size), function(x, size))


def test_a_size_that_torch_cannot_follow_is_fixed(own):
    def function(x):
        return own.stretch(x, 1.5).flip(0)

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for x in (torch.randn(4), torch.randn(7)):
        assert_close(compiled(x), function(x))
    with pytest.raises(opgen.ShapeError, match="attribute that is given as a tensor"):
        own.stretch(torch.ones(2, device="meta"), torch.tensor(1.5))


def test_a_fused_function_that_reads_a_size_is_compiled_for_each():
    @opgen.fuse
    def branching(x):
        return x + 1 if x.shape[0] == 4 else x / x.shape[0]

    compiled = torch.compile(
        lambda x: branching(x), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for length, expected in [(2, 0.5), (4, 2), (8, 0.125)]:
        assert compiled(torch.ones(length)).tolist() == [expected] * length


def test_a_built_program():
    builder = opgen.Builder()
    x = builder.input("x", ("B", 3), "float32")
    run = builder.finish(ops.ExpOp.build(builder, x) * builder.number("scale")).compile()
    compiled = compiled_once(lambda x: run(x, scale=2.0))
    for x in (torch.randn(2, 3), torch.randn(5, 3)):
        assert_close(compiled(x), 2 * x.exp())


def test_a_function_given_as_an_argument_is_not_confused_with_another():
    compiled = torch.compile(lambda op, x: op(x, x), fullgraph=True, backend="aot_eager")
    fused = [opgen.fuse(each) for each in (ops.add, ops.multiply)]
    results = [compiled(op, torch.tensor(3.0)) for op in (ops.add, ops.multiply, *fused)]
    assert results == [6, 9, 6, 9]


def test_an_optimizer_step_in_place_with_a_changing_rate():
    def update(param, grad, mean, square, step, lr):
        ops.adamw_step(param, grad, mean, square, step, lr, out=(param, mean, square))

    compiled, state = compiled_once(update), torch.rand(4, 5)
    ours, expected = [[row.clone() for row in state] for _ in range(2)]
    for step in (2, 3, 4):
        compiled(*ours, step, torch.tensor(0.5**step))
        update(*expected, step, 0.5**step)
    assert_close(ours, expected)
    assert not torch.equal(ours[0], state[0])


def test_a_call_on_numpy_arrays_runs_outside_the_graph():
    y = torch.compile(lambda x: ops.add(x, 1), backend="eager")(np.ones(2))
    assert (type(y), y.tolist()) == (np.ndarray, [2, 2])
