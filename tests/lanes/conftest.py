"""Turns functions of lanes into small kernels, for this processor and for other machines."""

import ctypes
from dataclasses import dataclass

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from opgen.core.dtypes import DType, Kind
from opgen.runtime.cpu import processor
from opgen.runtime.cuda.interface import Buffer
from opgen.runtime.lanes.context import Setting, call, emitting
from opgen.runtime.lanes.control import loop
from opgen.runtime.lanes.convert import from_memory, memory_type, to_memory
from opgen.runtime.lanes.vector import I32, I64, Vector, shaped
from opgen.testing.emulator import Emulator

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()

THREADS = 32
OLDER = {"avx2": {"sse2", "avx", "avx2", "fma", "f16c"}, "sse2": {"sse2"}}


def thread_number():
    block, thread = (
        Vector(call(f"llvm.nvvm.read.ptx.sreg.{name}.x", I32, [])).to(I64)
        for name in ("ctaid", "tid")
    )
    return block * THREADS + thread


def emit_kernel(function, inputs, setting, count):
    """`kernel(arrays, size)`, and the dtypes that it writes after reading `inputs`.

    `function` returns a list of lanes, or of pairs of lanes and the dtype to store them in. Each
    part of each array has a pointer of its own.
    """
    module = ir.Module()
    signature = ir.FunctionType(ir.VoidType(), [I64.as_pointer(), I64])
    kernel = ir.Function(module, signature, "kernel")
    builder = ir.IRBuilder(kernel.append_basic_block())
    table, size = kernel.args
    outputs = []

    def step(position):
        slots = iter(range(10_000))

        def pointers(dtype):
            element = memory_type(dtype)
            for _ in range(2 if dtype.kind is Kind.COMPLEX else 1):
                address = builder.load(builder.gep(table, [I64(next(slots))]))
                first = builder.inttoptr(address, element.as_pointer())
                start = builder.gep(first, [position.value])
                yield builder.bitcast(start, shaped(element, count).as_pointer())

        align = None if setting.cuda else 1
        loaded = [
            from_memory([builder.load(p, align=align) for p in pointers(d)], d) for d in inputs
        ]
        for result in function(*loaded):
            lanes, dtype = result if isinstance(result, tuple) else (result, result.dtype)
            outputs.append(dtype)
            for part, pointer in zip(to_memory(lanes, dtype), pointers(dtype), strict=True):
                builder.store(part, pointer, align)
        return [position + (Vector(size) if setting.cuda else count)]

    with emitting(builder, setting):
        start = thread_number() * count if setting.cuda else Vector(I64(0))
        loop(lambda position: position < Vector(size), step, start)
    builder.ret_void()
    return module, outputs


def optimized(module, machine):
    parsed = llvm.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(parsed, passes)
    return parsed


def split(array):
    return [array.real, array.imag] if array.dtype.kind == "c" else [array]


def aligned(array, size):
    """The elements of `array`, repeated up to `size`, where any vector can be loaded from."""
    room = np.empty(size * array.itemsize + 256, np.uint8)
    copy = room[-room.ctypes.data % 256 :][: size * array.itemsize].view(array.dtype)
    copy[:] = np.resize(array, size)
    return copy


class Target:
    def run(self, function, arrays, work=DType.f32, count=8):
        """The arrays that `function` makes of these, `count` elements at a time."""
        inputs = [DType(array.dtype.name) for array in arrays]
        code, outputs = self.compile(function, inputs, work, count)
        size = len(arrays[0])
        padded = -(-size // count) * count
        results = [np.zeros(size, dtype.numpy) for dtype in outputs]
        read, written = (
            [aligned(part, padded) for array in group for part in split(array)]
            for group in (arrays, results)
        )
        table = np.array([plane.ctypes.data for plane in read + written], np.int64)
        self.launch(code, table, read, written, count)
        parts = (part for result in results for part in split(result))
        for part, plane in zip(parts, written, strict=True):
            part[...] = plane[:size]
        return results


@dataclass(frozen=True)
class Cpu(Target):
    features: frozenset[str]
    triple: str = llvm.get_process_triple()

    @property
    def fuses(self):
        return Setting(False, DType.f32, self.features).fuses

    def machine(self):
        features = ",".join(f"+{name}" for name in sorted(self.features))
        return llvm.Target.from_triple(self.triple).create_target_machine(features=features)

    def compile(self, function, inputs, work, count):
        module, outputs = emit_kernel(function, inputs, Setting(False, work, self.features), count)
        return optimized(module, self.machine()), outputs

    def assembly(self, function, inputs, count=4):
        return self.machine().emit_assembly(self.compile(function, inputs, DType.f32, count)[0])

    def launch(self, module, table, read, written, count):
        engine = llvm.create_mcjit_compiler(module, self.machine())
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
        signature(engine.get_function_address("kernel"))(table.ctypes.data, len(read[0]))


class Gpu(Target):
    """Compiles as numba-cuda does, by NVVM and with libdevice, and runs on the emulator."""

    fuses = True

    def __init__(self):
        self.nvvm = pytest.importorskip("numba.cuda.cudadrv.nvvm")

    def compile(self, function, inputs, work, count):
        module, outputs = emit_kernel(function, inputs, Setting(True, work), count)
        module.triple, module.data_layout = "nvptx64-nvidia-cuda", self.nvvm.NVVM().data_layout
        self.nvvm.add_ir_version(module)
        self.nvvm.set_cuda_kernel(module.get_global("kernel"))
        ptx = self.nvvm.compile_ir(str(module), arch="compute_90", fma=False)
        return ptx.decode().rstrip("\0"), outputs

    def assembly(self, function, inputs, count=2):
        return self.compile(function, inputs, DType.f32, count)[0]

    def launch(self, ptx, table, read, written, count):
        buffers = [
            Buffer(f"{role} {number}", role, x.ctypes.data, x.itemsize, x.shape, x.strides)
            for role, group in (("input", [table, *read]), ("output", written))
            for number, x in enumerate(group)
        ]
        emulator, size = Emulator(), len(read[0])
        arguments = np.int64([table.ctypes.data, size]).tobytes()
        with emulator.guard(buffers):
            blocks = -(-size // (count * THREADS))
            emulator.launch(emulator.load(ptx, "kernel"), blocks, THREADS, arguments)


CPUS = {"host": Cpu(processor.features())} | {
    name: Cpu(frozenset(features))
    for name, features in OLDER.items()
    if features <= processor.features()
}


@pytest.fixture(params=CPUS)
def cpu(request):
    """This processor, and then each older one whose code it can run."""
    return CPUS[request.param]


@pytest.fixture(params=[*CPUS, "cuda"])
def target(request):
    return CPUS.get(request.param) or Gpu()


@pytest.fixture
def host():
    return CPUS["host"]


@pytest.fixture
def gpu():
    return Gpu()


@pytest.fixture
def other_cpu():
    """Makes a processor to compile for, from its features and its triple."""
    return lambda features, triple: Cpu(frozenset(features.split()), triple)
