"""Work goes on the caller's stream, from any thread, and a graph can capture it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from gpu import forms
from torch.testing import assert_close

from opgen import ops

pytestmark = pytest.mark.usefixtures("gpu")

PAUSE = 1_000_000_000
"""In clock cycles, about half a second: a kernel on the wrong stream runs before it ends."""
PAIRS = {
    "one launch": (ops.softmax, lambda x: torch.softmax(x, -1)),
    "a workspace": (lambda x: ops.sum(x, 0), lambda x: x.sum(0)),
    "in place": (lambda x: ops.tanh(y := x.clone(), out=y), torch.tanh),
    "a contraction": (lambda x: forms.matmul(x, x.T), lambda x: x @ x.T),
}
each_pair = pytest.mark.parametrize(("op", "peer"), PAIRS.values(), ids=PAIRS)


def noise():
    return torch.rand(1000, 520, device="cuda")


def check(result, peer, x):
    assert_close(result, peer(x.double()).float(), rtol=1e-5, atol=0)


@each_pair
def test_work_follows_the_current_stream_and_the_host_does_not_wait(op, peer):
    x, later, stream = noise(), noise(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        # Loading a kernel can wait for the device, and so can a stream's first allocation.
        op(x.copy_(x.clone()))
        torch.cuda._sleep(PAUSE)
        y = op(x.copy_(later))
        assert not stream.query()
    stream.synchronize()
    check(y, peer, later)


@each_pair
def test_a_graph_replays_a_call_on_new_data(op, peer):
    x, graph = noise(), torch.cuda.CUDAGraph()
    op(x)
    with torch.cuda.graph(graph):
        y = op(x)
    for _ in range(2):
        x.copy_(noise())
        graph.replay()
        check(y, peer, x)


@each_pair
def test_threads_call_at_once_on_streams_of_their_own(op, peer):
    def work(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            inputs = [noise() for _ in range(20)]
            for x, y in zip(inputs, list(map(op, inputs)), strict=True):
                check(y, peer, x)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_backward_pass_follows_the_stream_of_its_forward_pass():
    x, weights = noise().requires_grad_(), noise()
    (expected,) = torch.autograd.grad(torch.softmax(x, -1), x, weights)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.autograd.grad(ops.softmax(x), x, torch.zeros_like(x))
        y = ops.softmax(x)
        torch.cuda._sleep(PAUSE)
        (gradient,) = torch.autograd.grad(y, x, weights.clone())
        assert_close(gradient, expected, rtol=1e-4, atol=1e-8)


def test_a_thread_that_has_never_used_cuda_can_call():
    x = noise()
    y = torch.empty_like(x)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ops.add, x, x, out=y).result()
    assert torch.equal(y, x + x)


def test_a_call_waits_for_another_librarys_stream():
    cupy = pytest.importorskip("cupy")
    x, later, theirs = noise(), noise(), cupy.cuda.Stream(non_blocking=True)
    shared = noise()
    with theirs:
        view = cupy.asarray(shared)
        ops.add(x, view)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(theirs.ptr)):
            torch.cuda._sleep(PAUSE)
            shared.copy_(later)
        y = ops.add(x, view)
    assert torch.equal(y, x + later)


def test_a_cupy_stream_captures_a_call():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.ones(1001, "float32")
        y = ops.add(x, x)
        stream.begin_capture()
        ops.add(x, x, out=y)
        graph = stream.end_capture()
        x.fill(3)
        graph.launch(stream)
        assert y.get().tolist() == [6] * 1001
