"""Compiles a numba function to object code that runs without numba.

numba types and lowers the function, and no more. Its own route would go on to optimise each module
three times and to generate code for its JIT engine, where one pass of each is enough.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import codegen, compiler, cpu, sigutils, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import mathdecl, templates

from opgen.runtime.cpu import processor

_NUMBA_SYMBOLS = ("numba_", "NRT_", "_ZN5numba", "numba.dynamic.globals")


def compile_object(function: Callable[..., Any], signature: Any, symbol: str) -> bytes:
    """Relocatable code in which `symbol` is the plain Python `function`, as a C function.

    Arguments are passed as `numba.cfunc` passes them. The function must not allocate, and an
    exception, which has no interpreter to go to, traps.
    """
    return bytes(
        processor.target_machine().emit_object(compile_module(function, signature, symbol))
    )


def compile_module(function: Callable[..., Any], signature: Any, symbol: str) -> llvm.ModuleRef:
    """The optimised LLVM module behind `compile_object`."""
    with global_compiler_lock:
        module = _lower(function, signature, symbol)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    _optimize(module)
    for value in (*module.functions, *module.global_variables):
        if value.name.startswith(_NUMBA_SYMBOLS):
            raise RuntimeError(f"{function.__name__} needs {value.name}, which only numba provides")
    return module


class _Library(codegen.CPUCodeLibrary):  # type: ignore[misc]
    """Collects what numba lowers, as it is."""

    def add_llvm_module(self, module: llvm.ModuleRef) -> None:
        self._final_module.link_in(module)

    def linked(self) -> llvm.ModuleRef:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        return self._final_module


class _Typing(typing.Context):  # type: ignore[misc]
    """Leaves out overloaded methods: to declare one, numba loads its own context in full."""

    def init(self) -> None:
        self._plain, whole = templates.Registry(), templates.builtin_registry
        self._plain.functions, self._plain.globals = whole.functions, whole.globals

    def refresh(self) -> None:
        self._plain.attributes += [
            each
            for each in templates.builtin_registry.attributes
            if each not in self._plain.attributes
            and not issubclass(each, templates._OverloadAttributeTemplate)
        ]
        self.install_registry(self._plain)
        self.install_registry(mathdecl.registry)


class _Target(cpu.CPUContext):  # type: ignore[misc]
    """Knows numbers and tuples. To load all else that numba compiles takes longer than a kernel."""

    def load_additional_registries(self) -> None:
        from numba.cpython import iterators, mathimpl, numbers, rangeobj, tupleobj  # noqa: F401

        self.install_registry(mathimpl.registry)

    def post_lowering(self, module: ir.Module, library: Any) -> None:
        """numba would link in its memory manager."""


@cache
def _context() -> _Target:
    return _Target(_Typing())


def _lower(function: Callable[..., Any], signature: Any, symbol: str) -> llvm.ModuleRef:
    flags = compiler.Flags()
    flags.error_model = "numpy"
    flags.nrt = False
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    context = _context()
    library = _Library(context.codegen(), symbol)
    arguments, returned = sigutils.normalize_signature(signature)
    description = compiler.compile_extra(
        context.typing_context, context, function, arguments, returned, flags, {}, library
    ).fndesc
    library.add_ir_module(_c_wrapper(context, description, symbol))
    module = library.linked()
    module.get_function(description.llvm_func_name).add_function_attribute("alwaysinline")
    return module


def _c_wrapper(context: Any, description: Any, symbol: str) -> ir.Module:
    """numba's own wrapper would report an exception through its runtime."""
    module = context.create_module(symbol)
    arguments, returned = description.argtypes, description.restype
    callee_type = context.call_conv.get_function_type(returned, arguments)
    callee = ir.Function(module, callee_type, description.llvm_func_name)
    wrapper_type = ir.FunctionType(
        context.get_value_type(returned), [context.get_value_type(type_) for type_ in arguments]
    )
    wrapper = ir.Function(module, wrapper_type, symbol)
    wrapper.attributes.add("nounwind")
    # Else LLVM spills registers unaligned, and one that straddles two pages can halve the speed.
    wrapper.attributes.alignstack = processor.vector_bytes()
    builder = ir.IRBuilder(wrapper.append_basic_block())
    status, result = context.call_conv.call_function(
        builder, callee, returned, arguments, wrapper.args
    )
    with builder.if_then(status.is_error, likely=False):
        builder.call(ir.Function(module, ir.FunctionType(ir.VoidType(), []), "llvm.trap"), [])
        builder.unreachable()
    builder.ret(result)
    return module


def _optimize(module: llvm.ModuleRef) -> None:
    # Kernels choose their own vectors and unrolling: no loop is unrolled here, even a short one.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    passes = llvm.create_pass_builder(processor.target_machine(), options)
    passes.getModulePassManager().run(module, passes)
