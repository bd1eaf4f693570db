"""The thread pool, and the setting of its size."""

import ctypes
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from opgen.runtime.cpu import pool, threads
from opgen.runtime.cpu.native.layout import Pool, Seat


def meeting(probe, blocks):
    """The threads that ran `blocks` blocks which each wait for all the others."""
    out = np.zeros(1 + blocks, np.int64)
    probe.load(probe.launch("meet", blocks, [blocks]))(out)
    return out[1:].tolist()


@pytest.mark.parametrize("count", [1, 2, 3, 8])
@pytest.mark.parametrize("blocks", [2, 3, 7, 8, 9, 1000])
def test_each_block_runs_exactly_once(probe, count, blocks):
    threads.set_num_threads(count)
    run, out = probe.load(probe.launch("count", blocks)), np.zeros(blocks + 1, np.int64)
    for done in range(1, 301):
        run(out)
        assert out.tolist() == [done] * blocks + [0]


@pytest.mark.parametrize("count", [2, 3, 9])
def test_sleeping_workers_all_wake(probe, count):
    threads.set_num_threads(count)
    for _ in range(3):
        seen = meeting(probe, count)
        assert seen[0] == threading.get_ident()
        assert len(set(seen) - {0}) == count
        time.sleep(0.02)


def test_no_wake_up_is_lost_as_a_worker_falls_asleep(probe):
    threads.set_num_threads(2)
    generator = random.Random(0)
    for _ in range(300):
        until = time.perf_counter() + generator.uniform(0, 300e-6)
        while time.perf_counter() < until:
            pass
        assert len(set(meeting(probe, 2)) - {0}) == 2


def test_a_lower_setting_leaves_workers_out(probe):
    threads.set_num_threads(4)
    meeting(probe, 4)
    threads.set_num_threads(1)
    out = np.zeros(201, np.int64)
    probe.load(probe.launch("meet", 200, [1]))(out)
    assert set(out[1:].tolist()) == {threading.get_ident()}


def test_a_second_caller_does_not_wait_for_the_pool(probe):
    threads.set_num_threads(2)
    held, out = np.zeros(3, np.int64), np.zeros(5, np.int64)
    hold, run = probe.load(probe.launch("meet", 2, [3])), probe.load(probe.launch("count", 5))
    with ThreadPoolExecutor() as executor:
        holding = executor.submit(hold, held)
        while held[0] < 2 and not holding.done():
            time.sleep(0.001)
        run(out)
        assert not holding.done()
        held[0] = 3
    assert out.tolist() == [1] * 5


def test_many_callers_at_once(probe):
    threads.set_num_threads(3)

    def caller(blocks):
        run, out = probe.load(probe.launch("count", blocks)), np.zeros(blocks, np.int64)
        for _ in range(3000):
            run(out)
        return set(out.tolist())

    with ThreadPoolExecutor(5) as executor:
        assert list(executor.map(caller, [2, 3, 4, 17, 64])) == [{3000}] * 5


def test_a_forked_child_has_its_own_workers_even_if_the_pool_was_busy(python):
    script = """
        import os, threading, time, warnings, numpy, probe
        warnings.simplefilter("ignore", DeprecationWarning)
        held = numpy.zeros(4, "int64")
        hold, meet = (probe.load(probe.launch("meet", 3, [n])) for n in (4, 3))
        threading.Thread(target=hold, args=[held]).start()
        while held[0] < 3:
            time.sleep(0.001)
        if os.fork() == 0:
            out = numpy.zeros(4, "int64")
            meet(out)
            probe.load(probe.launch("count", 3))(numpy.zeros(3, "int64"))
            os._exit(len(set(out[1:]) - {0}))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        held[0] = 4
    """
    assert python(script, OPGEN_NUM_THREADS="3") == "3"


def test_the_interpreter_exits_while_launches_go_on(python):
    script = """
        import threading, numpy, probe
        run, out = probe.load(probe.launch("count", 4)), numpy.zeros(4, "int64")
        def forever():
            while True:
                run(out)
        threading.Thread(target=forever, daemon=True).start()
        while out[3] < 100:
            pass
        print("done")
    """
    assert python(script, OPGEN_NUM_THREADS="4") == "done"


@pytest.mark.parametrize(
    ("value", "error"),
    [(0, ValueError), (10**6, ValueError), (2.0, TypeError), ("2", TypeError), (True, TypeError)],
)
def test_a_bad_number_of_threads_is_refused(value, error):
    before = threads.get_num_threads()
    with pytest.raises(error, match="set_num_threads takes"):
        threads.set_num_threads(value)
    assert threads.get_num_threads() == before


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5", "99999"])
def test_a_bad_variable_is_named(monkeypatch, setting):
    monkeypatch.setattr(threads, "_count", None)
    monkeypatch.setenv("OPGEN_NUM_THREADS", setting)
    with pytest.raises(ValueError, match=f"OPGEN_NUM_THREADS .* not '{setting}'"):
        threads.get_num_threads()


def test_the_default_follows_the_affinity_mask(monkeypatch):
    monkeypatch.setattr(threads, "_count", None)
    monkeypatch.delenv("OPGEN_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 5, 9}, raising=False)
    assert threads.get_num_threads() == 3


def test_listeners_hear_each_change(monkeypatch):
    heard = []
    monkeypatch.setattr(threads, "_count", 2)
    monkeypatch.setattr(threads, "_listeners", [])
    threads.on_change(lambda: heard.append(threads.get_num_threads()))
    for count in (5, 5, np.int64(1)):
        threads.set_num_threads(count)
    assert heard == [5, 1]


def test_a_worker_that_steps_aside_keeps_all_its_cores(probe):
    threads.set_num_threads(2)
    meeting(probe, 2)
    allowed = os.sched_getaffinity(0)
    try:
        for core in sorted(allowed)[:4] * 5:  # The caller keeps landing on the worker's core.
            os.sched_setaffinity(0, {core})
            assert len(set(meeting(probe, 2))) == 2
    finally:
        os.sched_setaffinity(0, allowed)
    time.sleep(0.2)
    assert all(os.sched_getaffinity(int(task)) == allowed for task in os.listdir("/proc/self/task"))


def test_a_small_launch_that_proves_slow_wakes_the_workers(probe):
    threads.set_num_threads(2)
    meeting(probe, 2)
    run, helped = probe.load(probe.launch("name_thread", 2, size=1)), False
    for _ in range(1000):
        out = np.zeros(2, np.int64)
        time.sleep(0.002)
        run(out)
        if helped := len(set(out.tolist())) == 2:
            break
    assert helped


def test_idle_workers_sleep(probe):
    threads.set_num_threads(3)
    meeting(probe, 3)
    states = (ctypes.c_int64 * (Pool.SIZE + 3 * Seat.SIZE)).from_address(pool.address())
    deadline = time.monotonic() + 60
    while not all(states[Pool.SIZE + n * Seat.SIZE + Seat.ASLEEP] for n in (1, 2)):
        assert time.monotonic() < deadline
        time.sleep(0.001)
