"""Calls that something other than autograd has to see: transforms, modes and subclasses."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor

from opgen import DeviceError, DTypeError, ShapeError, ops
from opgen.integrations.torch import custom_op


def test_two_projects_ops_of_one_name(own):
    x = torch.zeros(2)
    assert custom_op(ops.SoftmaxOp) is not custom_op(own.SoftmaxOp)
    both = make_fx(lambda x: (ops.softmax(x), own.softmax(x)))(x)
    assert [y.tolist() for y in both(x + 3)] == [[0.5, 0.5], [6, 6]]


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_a_trace_of_real_tensors_holds_a_call_that_has_a_plan(pre_dispatch):
    x = torch.zeros(2)
    ops.add(x, 1)
    traced = make_fx(lambda x: ops.add(x, 1), pre_dispatch=pre_dispatch)(x)
    assert traced(x + 3).tolist() == [4, 4]


def test_custom_op_says_what_it_takes():
    with pytest.raises(TypeError, match="builder class"):
        custom_op(ops.softmax)


def test_a_subclass_sees_the_call():
    seen = []

    class Tagged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    x = torch.ones(2, requires_grad=True)
    y = ops.multiply(x.as_subclass(Tagged), 3)
    assert type(y) is Tagged
    assert custom_op(ops.MultiplyOp) in seen
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [3, 3]


def test_a_subclass_that_wraps_tensors():
    y = ops.add(TwoTensor(torch.zeros(2), torch.ones(2)), 1)
    assert (y.a.tolist(), y.b.tolist()) == ([1, 1], [2, 2])


def test_meta_and_fake_tensors_give_shapes():
    x = torch.ones(2, 3, dtype=torch.int8)
    ops.sum(x, 1), ops.full(2, 1.0, device=x.device)  # These plans must not serve the calls below.
    y = ops.sum(x.to("meta"), 1)
    assert (y.shape, y.dtype, y.is_meta) == ((2,), torch.int64, True)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        assert mode.is_our_fake(ops.sum(x, 1))
        assert mode.is_our_fake(ops.full(2, 1.0, device=x.device))
    with pytest.raises(DeviceError, match="add: one input is on meta, but another is on cpu"):
        ops.add(x.to("meta"), x)


def test_a_bad_call_gets_the_usual_errors():
    x = torch.ones(2, 3, device="meta")
    with pytest.raises(ShapeError, match=r"^softmax: `axis` is 2"):
        ops.softmax(x, 2)
    with pytest.raises(DTypeError, match=r"^softmax: `axis` holds a tensor"):
        ops.softmax(x, torch.tensor(1))
    with pytest.raises(ShapeError, match=r"^softmax: `out` for `y` must have"):
        ops.softmax(x, out=x.new_empty(1, 2, 3))
    with pytest.raises(DTypeError, match=r"^softmax: `out` for `y` must have"):
        ops.softmax(x, out=x.double())
    with pytest.raises(DTypeError, match="cannot pass through `out`"):
        ops.softmax(x.clone().requires_grad_(), out=x)


@pytest.mark.parametrize("batch", [0, 3])
def test_vmap(own, batch):
    x, w = torch.randn(2, batch, 4), torch.randn(4)
    assert_close(torch.vmap(ops.sum, 1)(x), x.sum((0, 2)))
    rows = x.movedim(1, 0)
    expected = (rows * w, rows.argmax(-1), rows.sum(-1))
    assert_close(torch.vmap(own.split, (1, None))(x, w), expected)


def test_function_transforms():
    x, w = torch.randn(5, 3), torch.randn(3)

    def derivatives(norm):
        def loss(w, row):
            return (norm(row, w) * norm(x[0], None)).sum()

        each_sample = torch.vmap(torch.func.grad(loss), (None, 0))(w, x)
        return each_sample, torch.func.jacrev(norm)(x[1], w)

    expected = derivatives(lambda x, w: functional.rms_norm(x, [3], w, 1e-6))
    assert_close(derivatives(ops.rms_norm), expected)


def test_batched_cotangents():
    x = torch.randn(3, requires_grad=True)
    (jacobian,) = torch.autograd.grad(ops.exp(x), x, torch.eye(3), is_grads_batched=True)
    assert_close(jacobian, x.exp().diag())


@pytest.mark.filterwarnings("ignore:`torch.jit.trace", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("shape", [(), (2,)])
def test_older_tracers_are_refused(shape):
    x = torch.ones(shape)
    ops.exp(x)
    with pytest.raises(DTypeError, match=r"torch\.jit\.trace cannot record"):
        torch.jit.trace(lambda x: ops.exp(x), x)
    with pytest.raises(DTypeError, match="symbolic_trace gives `x` no type"):
        torch.fx.symbolic_trace(lambda x: ops.exp(x))
