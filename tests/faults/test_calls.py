"""Ctrl-C ends a long call, and a long life of calls takes no more memory than a short one.

`OPGEN_TEST_CALLS` sets the number of calls in that life.
"""

import os
import subprocess
import sys

import pytest

ENDLESS = """
import os, signal, sys, threading, time
import numpy as np
from opgen import ops
from opgen.runtime.cpu import launcher

def twos(*shape):
    return np.broadcast_to(np.float32(2), shape)

def press_ctrl_c():
    start = time.process_time()
    while time.process_time() < start + 0.3:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)

def load_and_arm(*arguments, load=launcher.load):
    launcher.load = load
    program = load(*arguments)  # From here on, only kernels use the processor.
    threading.Thread(target=press_ctrl_c).start()
    return program

signal.signal(signal.SIGINT, signal.default_int_handler)
if "torch" in sys.argv[1]:
    import torch
launcher.load = load_and_arm
try:
    eval(f"lambda: {sys.argv[1]}")()
except KeyboardInterrupt:
    print("interrupted", ops.mean(twos(1000, 1000), 1).sum())
"""

LIFE = """
import collections, random, sys
import numpy as np, psutil
import opgen
from opgen import ops

draw = random.Random(0).randrange
memory = np.ones(1 << 17, np.float32)

def refused(x):
    try:
        ops.add(x, memory)
    except opgen.ShapeError:
        pass

kinds = [
    ops.softmax,
    lambda x: ops.rms_norm(x, x[0], eps=1 / draw(1, 10**9)),
    lambda x: ops.multiply(x, 1.0, out=x),
    refused,
]
# Each call takes one of the latest shapes, and every eighth brings a new one.
latest, calls = collections.deque(maxlen=32), int(sys.argv[1])
for turn in range(calls):
    if turn % 8 == 0:
        rows, columns = draw(16, 128), draw(64, 1024)
        latest.append((kinds[turn // 8 % 4], memory[: rows * columns].reshape(rows, columns)))
    call, x = latest[draw(len(latest))]
    call(x)
    if turn % 1000 == 0:
        print(psutil.Process().memory_info().rss)
"""


def python(script, *arguments, **options):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "call",
    [
        "ops.mean(twos(10**7, 10**8), 1)",
        "ops.matmul(twos(8000, 10**6), twos(10**6, 8000))",
        "ops.mean(torch.tensor(2.0).expand(10**7, 10**8), 1)",
    ],
)
def test_ctrl_c_ends_a_call_of_many_minutes_and_the_next_call_works(call):
    assert python(ENDLESS, call, timeout=200) == "interrupted 2000.0\n"


def test_memory_stays_flat_over_calls_of_changing_shapes():
    calls = int(os.environ.get("OPGEN_TEST_CALLS", 100_000))
    samples = list(map(int, python(LIFE, str(calls)).split()))
    # By then each op has filled its table of plans, and has started it afresh.
    early, late = max(samples[:50]), max(samples[50:])
    print(f"{early >> 10} KiB in the first 50,000 calls, and {late >> 10} KiB up to {calls:,}")
    assert late - early < 3 << 20
