"""A signal ends a long call, and no thread goes on with it."""

import signal
import threading
import time

import numpy as np
import pytest

from opgen.runtime.cpu import launcher, threads

LONG = launcher.LONG_WORK << 20


def signal_once_begun(out):
    def send():
        while not out.any():
            time.sleep(0.001)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    threading.Thread(target=send, daemon=True).start()


@pytest.fixture
def on_signal():
    before = signal.getsignal(signal.SIGUSR1)
    yield lambda handler: signal.signal(signal.SIGUSR1, handler)
    signal.signal(signal.SIGUSR1, before)


@pytest.fixture(params=["pool", "openmp", "openblas"])
def team(request):
    if request.param == "pool":
        return {}
    from opgen.runtime.arrays.torch import TORCH
    from opgen.runtime.cpu import lenders

    return {"own_lender": TORCH.lender() if request.param == "openmp" else lenders._openblas()}


@pytest.mark.parametrize(("count", "blocks"), [(1, 1), (1, 2), (2, 2), (2, 5)])
def test_an_interrupt_stops_every_thread_and_later_launch(probe, on_signal, team, count, blocks):
    threads.set_num_threads(count)
    on_signal(signal.default_int_handler)
    slow = probe.launch("count_units", blocks, [1000], size=LONG, units=30_000)
    run = probe.load(slow, probe.launch("count", blocks * 30_000), **team)
    out = np.zeros(blocks * 30_000, np.int64)
    with pytest.raises(KeyboardInterrupt):
        signal_once_begun(out)
        run(out)
    done = out.sum()
    assert 0 < done < 15_000
    time.sleep(0.02)
    assert out.sum() == done
    out[:] = 0
    probe.load(probe.launch("count", 7), **team)(out)
    assert out.sum() == 7


def test_a_handler_that_returns_can_call_an_op_and_leaves_the_call_whole(probe, on_signal, team):
    threads.set_num_threads(2)
    out, seen = np.zeros(600, np.int64), np.zeros(3, np.int64)
    inner = probe.load(probe.launch("count", 3), **team)
    on_signal(lambda *_: inner(seen))
    run = probe.load(probe.launch("count_units", 2, [500], size=LONG, units=300), **team)
    signal_once_begun(out)
    run(out)
    while not seen.any():
        time.sleep(0.001)
    assert (set(out.tolist()), seen.tolist()) == ({1}, [1, 1, 1])
