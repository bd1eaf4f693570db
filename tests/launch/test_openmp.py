"""Calls on tensors use torch's threads, except where those are not there."""

MEET = """
    import os, threading, warnings, numpy, torch, probe
    warnings.simplefilter("ignore", DeprecationWarning)
    torch.set_num_threads(3)

    def meet():
        from opgen.runtime.arrays.torch import TORCH

        out = numpy.zeros(4, "int64")
        probe.load(probe.launch("meet", 3, [3]), openmp=TORCH.openmp())(out)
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
