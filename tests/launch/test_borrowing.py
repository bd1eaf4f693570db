"""Calls use torch's and OpenBLAS's threads, except where those are not there."""

import pytest

MEET = """
    import os, threading, warnings, numpy, torch, probe
    warnings.simplefilter("ignore", DeprecationWarning)
    torch.set_num_threads(3)

    def meet():
        from opgen.runtime.arrays.torch import TORCH

        out = numpy.zeros(4, "int64")
        probe.load(probe.launch("meet", 3, [3]), own_lender=TORCH.lender())(out)
        return len(set(out[1:]) - {0})

    def in_child(work):
        if os.fork() == 0:
            os._exit(work())
        return os.waitstatus_to_exitcode(os.wait()[1])

    def count_threads():
        return len(os.listdir("/proc/self/task"))

    torch.ones(1 << 20).exp()
    print(in_child(meet))  # before opgen knows of torch
    torch.ones(1 << 20).exp()
    before = count_threads()
    print(meet(), count_threads() - before)
    print(in_child(meet), in_child(lambda: int(torch.ones(1 << 20).exp()[-1])))
    print(meet(), torch.get_num_threads())
"""


def test_no_thread_is_added_and_forked_children_still_run(python):
    printed = python(MEET, OPGEN_NUM_THREADS="3", OPENBLAS_NUM_THREADS="1")
    assert printed.split("\n") == ["3", "3 0", "3 2", "3 3"]


STARVED = """
    import ctypes, os, numpy, probe
    from opgen.runtime.cpu import lenders, pool
    from opgen.runtime.cpu.native.layout import Pool

    run = probe.load(probe.launch("meet", 2, [2]), lenders=lenders.loaded())
    words = (ctypes.c_int64 * Pool.SIZE).from_address(pool.address())

    def helper(unclaimed):
        words[Pool.UNCLAIMED], words[Pool.BORROWS_FROM] = unclaimed, 0
        run(out := numpy.zeros(3, "int64"))
        return out[2]

    if lenders._openblas() and len(os.sched_getaffinity(0)) > 1:
        square = numpy.ones((300, 300))
        ours, theirs = helper(0), helper(9)
        print(ours != theirs)
        print(helper(0) == ours, (square @ square).min())
        while helper(9) != theirs:
            square @ square
        while helper(9) != ours:  # they fall asleep, although each call would keep them awake
            pass
    else:
        print("none")
"""


def test_the_threads_of_openblas_serve_only_while_they_spin_in_the_way(python):
    printed = python(STARVED, OPGEN_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2")
    if printed == "none":
        pytest.skip("NumPy's BLAS has no threads to lend")
    assert printed.split() == ["True", "True", "300.0"]
