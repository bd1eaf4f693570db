"""CPU kernels are right for AVX2 as for this processor, and compile for AArch64.

A process compiles for one processor, so each test runs this file as a script.
"""

import ctypes
import importlib
import os
import platform
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gpu.calls import CALLS, Call, noise
from ml_dtypes import bfloat16

from opgen.core.dtypes import DType
from opgen.core.signature import builder_name
from opgen.runtime.cpu import processor
from opgen.runtime.tiling.key import Access, Form

ARM = "aarch64-unknown-linux-gnu"
ELF_AARCH64 = 183


def calls():
    """Each form in both 16-bit dtypes, the calls that cover CUDA, and one that streams."""
    for half in (np.float16, bfloat16):
        yield Call("add", (noise(33, 70, dtype=half), noise(70, 33, dtype=half).T))
        yield Call("softmax", (noise(5, 1001, dtype=half), 1))
        yield Call("max", (noise(40, 101, dtype=half), 0))
        yield Call("matmul", (noise(37, 19, dtype=half), noise(19, 70, dtype=half)))
    yield from CALLS.values()
    yield Call("tanh", (noise(1 << 23),))


def launches_of(call):
    return getattr(call.package, builder_name(call.op)).tiling(*call.arguments).launches


def check_coverage():
    keys = [launch.key for call in calls() for launch in launches_of(call)]
    seen = {(k.form, e.dtype) for k in keys for _, e in k.entries if isinstance(e, Access)}
    assert seen >= {(form, dtype) for form in Form for dtype in (DType.f16, DType.bf16, DType.f32)}


def run(vector_bytes):
    assert processor.vector_bytes() == int(vector_bytes)
    check_coverage()
    for call in calls():
        call.check(call.function(*call.arguments))


def compile_for_arm():
    import llvmlite.binding as llvm
    from numba.core.registry import cpu_target

    from opgen.runtime.cpu import launcher, routines

    # numba sets itself up for the host, and from then on only lowers.
    context = cpu_target.target_context
    context.refresh()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.get_process_triple = lambda: ARM
    os.environ.update(NUMBA_CPU_NAME="neoverse-n1", NUMBA_CPU_FEATURES="+neon,+fp-armv8")
    importlib.reload(processor)
    machine = processor.target_machine()
    context.codegen()._data_layout = str(machine.target_data)
    emit, listings = machine.emit_object, []

    def emit_and_list(module):
        listings.append(machine.emit_assembly(module.clone()))
        code = emit(module)
        assert struct.unpack_from("<H", code, 18) == (ELF_AARCH64,)
        return code

    machine.emit_object = emit_and_list
    routines._compile()
    assert "isb" in listings[0]
    check_coverage()
    compiled = set()
    for call in calls():
        module = getattr(call.package, builder_name(call.op)).operator.package.kernels("cpu")
        for launch in launches_of(call):
            if (identity := (launch.kernel, repr(launch.key))) not in compiled:
                launcher._compile(getattr(module._module, launch.kernel), launch.key)
                compiled.add(identity)
    assert len(listings) == 1 + len(compiled)
    assert any(re.search(r"fmla\s+v\d+\.4s", text) for text in listings)
    # A compiler's own helpers, such as those for atomics and 16-bit reals, are in no process.
    for text in listings:
        for symbol in set(re.findall(r"\bbl\s+(\S+)", text)):
            in_process = not symbol.startswith("__") and hasattr(ctypes.CDLL(None), symbol)
            assert in_process or f"\n{symbol}:" in text, symbol


def in_new_process(*arguments, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_CPU_")}
    done = subprocess.run(
        [sys.executable, __file__, *arguments],
        env={**inherited, "PYTHONPATH": str(Path(__file__).parents[2]), **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_this_processor():
    run(processor.vector_bytes())


@pytest.mark.skipif("avx2" not in processor.features(), reason=f"{platform.machine()} lacks AVX2")
def test_avx2():
    in_new_process("run", "32", NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx2,+fma,+f16c")


def test_aarch64():
    in_new_process("compile_for_arm")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
