"""Ways to run a few lines of PTX on NumPy arrays."""

import struct

import numpy as np
import pytest

from opgen.runtime.cuda.interface import Buffer
from opgen.testing.emulator import Emulator
from opgen.testing.emulator.values import TYPES

ROLES = {"x": "input", "y": "output", "w": "workspace", "f": "fault"}


def _launch(ptx, name, arrays, blocks, threads, emulator=None):
    """An array's role follows from the first letter of its name."""
    emulator = emulator or Emulator()
    buffers = [
        Buffer(key, ROLES[key[0]], array.ctypes.data, array.itemsize, array.shape, array.strides)
        for key, array in arrays.items()
    ]
    arguments = struct.pack(f"{len(buffers)}Q", *(buffer.address for buffer in buffers))
    with emulator.guard(buffers):
        for text in [ptx] if isinstance(ptx, str) else ptx:
            emulator.launch(emulator.load(text, name), blocks, threads, arguments, 0)


def _module(body, names=(), header="", directives=""):
    """In the body, %t is the thread, %b the block, %i the thread in the grid, and for an array
    named x, %x is its address and %xi that of its 32-bit word %i."""
    parameters = ", ".join(f".param .u64 {name}" for name in names)
    pointers = "".join(
        f".reg .b64 %{n}, %{n}i; ld.param.u64 %{n}, [{n}]; mad.wide.u32 %{n}i, %i, 4, %{n};"
        for n in names
    )
    return f""".version 8.0
        .target sm_90
        .address_size 64
        {header}
        .visible .entry k({parameters}) {directives} {{
        .reg .pred %p<4>; .reg .b16 %h<8>; .reg .b32 %r<8>, %t, %b, %i; .reg .b64 %d<8>;
        mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %i, %ntid.x; mad.lo.u32 %i, %b, %i, %t;
        {pointers}
        {body}
        ret;
        }}"""


def _run(body, blocks=1, threads=64, header="", directives="", emulator=None, **arrays):
    """Several bodies are several launches of one call."""
    bodies = [body] if isinstance(body, str) else body
    modules = [_module(each, arrays, header, directives) for each in bodies]
    _launch(modules, "k", arrays, blocks, threads, emulator)


def _evaluate(instruction, result, *operands):
    """One instruction on arrays of operands; `result` is the PTX type of what it gives."""
    output = np.empty(len(operands[0]), TYPES[result])
    arrays = {f"x{n}": operand for n, operand in enumerate(operands)} | {"y": output}
    moves, registers = [], []
    for n, (name, array) in enumerate(arrays.items()):
        registers.append({1: "%h", 2: "%h", 4: "%r", 8: "%d"}[array.itemsize] + str(n))
        place, type_ = f"mad.wide.u32 %d7, %i, {array.itemsize}, %{name};", 8 * array.itemsize
        moves.append(f"{place} ld.global.b{type_} {registers[-1]}, [%d7];")
    *sources, target = registers
    compute = f"{instruction} {'%p0' if result == 'pred' else target}, {', '.join(sources)};"
    if result == "pred":
        compute += f"selp.b16 {target}, 1, 0, %p0;"
    body = f"""setp.ge.u32 %p0, %i, {len(output)}; @%p0 ret; {"".join(moves[:-1])} {compute}
        {place} st.global.b{type_} [%d7], {target};"""
    _run(body, blocks=len(output) // 256 + 1, threads=256, **arrays)
    return output


@pytest.fixture
def launch():
    return _launch


@pytest.fixture
def module():
    return _module


@pytest.fixture
def run():
    return _run


@pytest.fixture
def evaluate():
    return _evaluate
