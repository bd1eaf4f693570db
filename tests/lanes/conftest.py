"""Turns functions of lanes into small kernels, for this processor and for other machines."""

import ctypes
from dataclasses import dataclass

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from opgen.core.dtypes import DType, Kind
from opgen.runtime.cpu import processor
from opgen.runtime.lanes.context import Setting, emitting
from opgen.runtime.lanes.control import loop
from opgen.runtime.lanes.convert import from_memory, memory_type, to_memory
from opgen.runtime.lanes.vector import I64, Vector, shaped

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()

OLDER = {"avx2": {"sse2", "avx", "avx2", "fma", "f16c"}, "sse2": {"sse2"}}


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

        loaded = [from_memory([builder.load(p, align=1) for p in pointers(d)], d) for d in inputs]
        for result in function(*loaded):
            lanes, dtype = result if isinstance(result, tuple) else (result, result.dtype)
            outputs.append(dtype)
            for part, pointer in zip(to_memory(lanes, dtype), pointers(dtype), strict=True):
                builder.store(part, pointer, align=1)
        return [position + count]

    with emitting(builder, setting):
        loop(lambda position: position < Vector(size), step, Vector(I64(0)))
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


@dataclass(frozen=True)
class Cpu:
    features: frozenset[str]
    triple: str = llvm.get_process_triple()

    def machine(self):
        features = ",".join(f"+{name}" for name in sorted(self.features))
        return llvm.Target.from_triple(self.triple).create_target_machine(features=features)

    def emit(self, function, inputs, work, count):
        module, outputs = emit_kernel(function, inputs, Setting(False, work, self.features), count)
        return optimized(module, self.machine()), outputs

    def assembly(self, function, inputs, work=DType.f32, count=16):
        return self.machine().emit_assembly(self.emit(function, inputs, work, count)[0])

    def run(self, function, arrays, work=DType.f32, count=8):
        inputs = [DType(array.dtype.name) for array in arrays]
        module, outputs = self.emit(function, inputs, work, count)
        engine = llvm.create_mcjit_compiler(module, self.machine())
        engine.finalize_object()
        size = len(arrays[0])
        padded = -(-size // count) * count
        results = [np.zeros(padded, dtype.numpy) for dtype in outputs]
        written = [part for result in results for part in split(result)]
        planes = [np.resize(part, padded) for array in arrays for part in split(array)]
        planes += [part.copy() for part in written]
        table = np.array([plane.ctypes.data for plane in planes], np.int64)
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
        signature(engine.get_function_address("kernel"))(table.ctypes.data, padded)
        for part, plane in zip(written, planes[-len(written) :], strict=True):
            part[...] = plane
        return [result[:size] for result in results]


@pytest.fixture(params=["host", *(name for name in OLDER if OLDER[name] <= processor.features())])
def cpu(request):
    """This processor, and then each older one whose code it can run."""
    return Cpu(frozenset(OLDER.get(request.param, processor.features())))


@pytest.fixture
def host():
    return Cpu(processor.features())


@pytest.fixture
def other_cpu():
    """Makes a processor to compile for, from its features and its triple."""
    return lambda features, triple: Cpu(frozenset(features.split()), triple)


@pytest.fixture
def ptx():
    """Compiles a function of lanes as numba-cuda would: by NVVM, with libdevice."""
    nvvm = pytest.importorskip("numba.cuda.cudadrv.nvvm")

    def compile_ptx(function, inputs, work=DType.f32, count=4):
        module, _ = emit_kernel(function, inputs, Setting(True, work), count)
        module.triple, module.data_layout = "nvptx64-nvidia-cuda", nvvm.NVVM().data_layout
        nvvm.add_ir_version(module)
        nvvm.set_cuda_kernel(module.get_global("kernel"))
        return nvvm.compile_ir(str(module), arch="compute_90", fma=False).decode()

    return compile_ptx
