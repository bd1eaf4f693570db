"""Ops in autograd's graph: what is saved, what flows back, and what is refused."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, grad
from torch.autograd.graph import saved_tensors_hooks
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import opgen
from opgen import DTypeError, ops

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")


def learnable(*shape):
    return torch.randn(shape, requires_grad=True)


def assert_same_gradients(ours, theirs, *inputs):
    cotangent = torch.randn_like(theirs)
    assert_close(ours, theirs)
    assert_close(grad(ours, inputs, cotangent), grad(theirs, inputs, cotangent))


def saved_by(call):
    saved = []
    with saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        call()
    return list(map(id, saved))


def test_a_node_has_the_name_of_its_op():
    assert ops.softmax(learnable(3)).grad_fn.name() == "softmaxBackward"


def test_only_what_the_wanted_gradients_read_is_saved():
    x, w, b, fixed = learnable(2, 3), learnable(3), learnable(3), torch.randn(2, 3)
    assert saved_by(lambda: ops.add(x, w)) == []
    assert saved_by(lambda: ops.sum(x)) == []
    assert saved_by(lambda: ops.multiply(fixed, w)) == [id(fixed)]
    assert saved_by(lambda: ops.layer_norm(x, w, b)) == [id(x), id(w)]
    assert saved_by(lambda: ops.layer_norm(fixed, w.detach(), b)) == []


def test_an_input_that_is_not_read_is_not_kept_alive():
    x = learnable(3)
    middle = x * 2
    alive, y = weakref.ref(middle.untyped_storage()), ops.add(middle, 1)
    del middle
    gc.collect()
    assert alive() is None
    assert grad(y.sum(), x)[0].tolist() == [2, 2, 2]


def test_broadcasts_axes_and_optional_tensors():
    x, w = learnable(2, 4, 3), learnable(3)
    assert_same_gradients(ops.multiply(x, w), x * w, x, w)
    assert_same_gradients(ops.mean(x, [0, 2], keepdims=True), x.mean([0, 2], keepdim=True), x)
    assert_same_gradients(ops.layer_norm(x, bias=w), functional.layer_norm(x, [3], bias=w), x, w)
    assert_same_gradients(ops.multiply(x, x), x * x, x)


def test_lists_and_arrays_are_read_as_they_were_at_the_call():
    x, axis = learnable(2, 3), [1]
    for other in ([1.0, 2.0, 3.0], np.float32([3, 2, 1])[::-1]):
        y = ops.sum(ops.multiply(x, other), axis)
        other[0], axis[0] = 9, 0
        assert grad(y.sum(), x)[0].tolist() == [[1, 2, 3]] * 2
        axis[0] = 1
    assert grad(ops.multiply(x, np.float32(2)).sum(), x)[0].tolist() == [[2] * 3] * 2


def test_outputs_that_are_unused_or_not_real(own):
    x, w = learnable(2, 3), learnable(3)
    scaled, peak, total = own.split(x, w)
    assert not peak.requires_grad
    assert not ops.less(x, w).requires_grad
    assert_close(grad(total.sum(), x, retain_graph=True)[0], torch.ones(2, 3))
    assert_same_gradients(scaled, x * w, x, w)


def test_a_cotangent_with_no_memory():
    x = learnable(3)
    assert grad(ops.exp(x).sgn().sum(), x)[0].tolist() == [0, 0, 0]


def test_a_sparse_cotangent():
    table = learnable(3, 2)
    rows = functional.embedding(torch.tensor([1]), ops.multiply(table, 2), sparse=True)
    assert grad(rows.sum(), table)[0].tolist() == [[0, 0], [2, 2], [0, 0]]


def test_fused_programs():
    @opgen.fuse
    def gated(x, gate, scale):
        return ops.softmax(ops.silu(gate) * x * scale)

    x, gate = learnable(4, 3), learnable(3)
    expected = (functional.silu(gate) * x * 0.5).softmax(-1)
    assert_same_gradients(gated(x, gate, 0.5), expected, x, gate)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant):
    x = learnable(3)
    checkpoint(lambda x: ops.exp(ops.exp(x)), x, use_reentrant=reentrant).sum().backward()
    assert_close(x.grad, (x.exp() + x).exp())


def test_changing_a_saved_input_is_noticed():
    x = learnable(3) * 2
    y = ops.exp(x)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_result_may_be_changed_in_place():
    x = learnable(3)
    assert_same_gradients(ops.exp(x).mul_(2), 2 * x.exp(), x)


def test_an_error_names_the_op_once():
    with pytest.raises(opgen.ShapeError, match=r"^add: `x2` of shape"):
        ops.add(learnable(3), learnable(2))


def test_out_carries_no_gradient():
    weight, fixed = torch.nn.Parameter(torch.ones(2)), torch.ones(2)
    with torch.no_grad():
        assert ops.add(weight, 1, out=weight).tolist() == [2, 2]
    with pytest.raises(DTypeError, match="add: `x1` requires a gradient, which cannot pass"):
        ops.add(weight, 1, out=fixed)
    with pytest.raises(DTypeError, match="add: `out` requires a gradient"):
        ops.add(fixed, 1, out=weight)
    assert (weight.tolist(), fixed.tolist()) == ([2, 2], [1, 1])


@pytest.mark.parametrize("x", [torch.ones(2), learnable(2), learnable(2).to("meta")])
def test_a_learnable_tensor_is_not_taken_as_a_number(x):
    with pytest.raises(DTypeError, match="layer_norm: `eps` requires a gradient"):
        ops.layer_norm(x, eps=learnable().to(x.device))
    with pytest.raises(RuntimeError, match="requires grad"):
        ops.add(x, [learnable(), learnable()])


@pytest.mark.parametrize("x", [torch.ones(2), learnable(2)])
def test_forward_mode_is_refused(x):
    with forward_ad.dual_level():
        assert_close(ops.add(x, 1), x + 1)
        with pytest.raises(DTypeError, match="forward-mode"):
            ops.add(forward_ad.make_dual(x, torch.ones(2)), 1)
    with pytest.raises(DTypeError, match="forward-mode"):
        torch.func.jvp(ops.exp, (x,), (x,))


def test_a_second_derivative_is_refused():
    x = learnable(3)
    (first,) = grad(ops.exp(x).sum(), x, create_graph=True)
    assert_close(first, x.exp())
    with pytest.raises(NotImplementedError, match=r"exp_grad: .* no second derivative"):
        (first + x).sum().backward()
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.func.grad(torch.func.grad(ops.exp))(torch.tensor(1.0))
    with pytest.raises(DTypeError, match="forward-mode"):
        torch.func.hessian(ops.exp)(torch.tensor(1.0))


def test_torch_is_imported_only_by_the_caller_and_its_compiler_only_by_torch():
    script = """if True:
        import sys, opgen
        from opgen import ops
        opgen.fuse(lambda x: x + 1)(ops.exp([1.0]))
        ops.exp_grad([1.0], [1.0])
        assert "torch" not in sys.modules
        import torch
        ops.exp(torch.ones(1, dtype=torch.float64, requires_grad=True)).backward()
        assert "torch._dynamo" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("compiled", [False, True])
def test_an_output_that_is_not_used_adds_nothing(compiled):
    both = opgen.fuse(lambda x: (x * 2, ops.sqrt(x)))

    def loss(x):
        return both(x)[0].sum()

    x = torch.tensor([0.0, 4.0], requires_grad=True)
    (torch.compile(loss, backend="aot_eager", fullgraph=True) if compiled else loss)(x).backward()
    assert x.grad.tolist() == [2, 2]
