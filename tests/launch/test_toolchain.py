"""From a numba function to an address, and the processor that it is compiled for."""

import ctypes
import math
import platform

import numpy as np
import pytest
from numba import types

from opgen.runtime.cpu.loader import load_object
from opgen.runtime.cpu.toolchain import compile_object

UNARY = types.float64(types.float64)


def loaded(function):
    address = load_object(compile_object(function, UNARY, "kernel"), "kernel")
    return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(address)


def test_objects_with_one_symbol_stay_apart_and_find_libm():
    sine, inverse = loaded(lambda x: math.sin(x)), loaded(lambda x: 1.0 / x)
    assert (sine(1.0), inverse(4.0), inverse(-0.0)) == (math.sin(1.0), 0.25, -math.inf)


def test_nothing_is_fused_or_assumed_finite():
    near_one = 1 + 2.0**-30
    assert loaded(lambda x: x * x - (1 + 2.0**-29))(near_one) == 0
    assert math.isnan(loaded(lambda x: x - x)(math.inf))


def test_code_that_needs_numba_is_refused():
    with pytest.raises(RuntimeError, match="numba_gamma"):
        compile_object(lambda x: math.gamma(x), UNARY, "kernel")


def test_allocation_is_refused():
    with pytest.raises(Exception, match="ones"):
        compile_object(lambda x: np.ones(3).sum(), UNARY, "kernel")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(
    ("name", "features", "expected"),
    [
        ("skylake-avx512", "+avx512f,+avx2", "64 ['zmm']"),
        ("haswell", "+avx2,-avx512f", "32 ['ymm']"),
        ("x86-64", "", "16 ['xmm']"),
    ],
)
def test_vectors_are_as_wide_as_the_named_processor_has(python, name, features, expected):
    script = """
        import re
        from llvmlite import ir
        from numba import types
        from numba.core import imputils
        from numba.core.typing import templates
        from opgen.runtime.cpu import processor, toolchain

        def square(address): ...

        @templates.infer_global(square)
        class Square(templates.ConcreteTemplate):
            cases = [types.void(types.int64)]

        @imputils.lower_builtin(square, types.int64)
        def lower(context, builder, signature, arguments):
            vector = ir.VectorType(ir.FloatType(), 16)
            pointer = builder.inttoptr(arguments[0], vector.as_pointer())
            builder.store(builder.fmul(*[builder.load(pointer)] * 2), pointer)

        module = toolchain.compile_module(lambda p: square(p), types.void(types.int64), "kernel")
        assembly = processor.target_machine().emit_assembly(module)
        print(processor.vector_bytes(), sorted(set(re.findall("[xyz]mm", assembly))))
    """
    assert python(script, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features) == expected
