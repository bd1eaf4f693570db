"""Threads that all compile one op at once, and a child that calls it after a fork."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import contextlib, os, sys, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import opgen

x, start = np.arange(200_001, dtype=np.float32) % 7, threading.Barrier(8)

def call(wait=start.wait):
    with opgen.emulate_cuda() if sys.argv[1] == "emulator" else contextlib.nullcontext():
        wait()
        return float(opgen.ops.square(x).sum())

opgen.set_num_threads(2)
with ThreadPoolExecutor(8) as pool:
    print(*(each.result() for each in [pool.submit(call) for _ in range(8)]), flush=True)
if os.fork() == 0:
    print(call(lambda: None), flush=True)
    os._exit(0)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.parametrize("where", ["cpu", "emulator"])
def test_threads_on_a_cold_cache_and_a_forked_child_all_agree(tmp_path, where):
    environment = os.environ | {"OPGEN_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-c", SCRIPT, where]
    printed = subprocess.check_output(command, env=environment, text=True, timeout=600)
    assert list(map(float, printed.split())) == [sum((n % 7) ** 2 for n in range(200_001))] * 9
