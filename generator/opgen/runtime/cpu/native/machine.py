"""What numba lacks for systems code: raw words, atomics and C calls. An address is an int64."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

WORD_BYTES = 8

_WORD = ir.IntType(64)

Function = Callable[..., Any]


def inlined(function: Function) -> Function:
    """Marks a function that other native functions call."""
    register_jitable(forceinline=True, no_cfunc_wrapper=True)(function)
    return function


def c_function(name: str, result: Any, arity: int) -> Function:
    """A function of the process, each of whose parameters is a word."""
    function: Function = types.ExternalFunction(name, result(*[types.int64] * arity))
    return function


def _instruction(result: Any, *parameters: Any) -> Callable[[Function], Function]:
    """Makes a numba function of `emit(builder, *arguments)`."""

    def define(emit: Function) -> Function:
        def lower(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
            value = emit(builder, *arguments)
            return context.get_dummy_value() if value is None else value

        def typer(*_: Any) -> Any:
            return result(*parameters), lower

        # numba binds a call against the typer's own parameters, so their number must be right.
        typers = [
            lambda _: typer(),
            lambda _, a: typer(),
            lambda _, a, b: typer(),
            lambda _, a, b, c: typer(),
            lambda _, a, b, c, d: typer(),
        ]
        function: Function = intrinsic(typers[len(parameters)])
        return function

    return define


def _pointer(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(builder.inttoptr(address, _WORD.as_pointer()), [index])


@_instruction(types.int64, types.int64, types.int64)
def read(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    return builder.load(_pointer(builder, address, index))


@_instruction(types.void, types.int64, types.int64, types.int64)
def write(builder: ir.IRBuilder, address: ir.Value, index: ir.Value, word: ir.Value) -> None:
    builder.store(word, _pointer(builder, address, index))


@_instruction(types.int64, types.int64, types.int64)
def atomic_read(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    return builder.load_atomic(_pointer(builder, address, index), "seq_cst", WORD_BYTES)


@_instruction(types.void, types.int64, types.int64, types.int64)
def atomic_write(builder: ir.IRBuilder, address: ir.Value, index: ir.Value, word: ir.Value) -> None:
    builder.store_atomic(word, _pointer(builder, address, index), "seq_cst", WORD_BYTES)


@_instruction(types.int64, types.int64, types.int64)
def take_next(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    """Adds 1 to a counter, and gives what it held before."""
    return builder.atomic_rmw("add", _pointer(builder, address, index), _WORD(1), "seq_cst")


@_instruction(types.boolean, types.int64, types.int64, types.int64, types.int64)
def replace(
    builder: ir.IRBuilder, address: ir.Value, index: ir.Value, old: ir.Value, new: ir.Value
) -> ir.Value:
    """Writes `new` if the word holds `old`, in one step, and says whether it did."""
    outcome = builder.cmpxchg(_pointer(builder, address, index), old, new, "seq_cst")
    return builder.extract_value(outcome, 1)


@_instruction(types.void)
def pause(builder: ir.IRBuilder) -> None:
    """Idles for some tens of cycles within a spin."""
    if builder.module.triple.startswith("x86"):
        _call_llvm(builder, "llvm.x86.sse2.pause")
    elif builder.module.triple.startswith(("aarch64", "arm64")):
        _call_llvm(builder, "llvm.aarch64.isb", cgutils.int32_t(15))


def _call_llvm(builder: ir.IRBuilder, name: str, *arguments: ir.Value) -> None:
    declared = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, declared, name), arguments)


@_instruction(types.int64, types.int64)
def stack_words(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    """The address of `count` words that last until the calling function returns."""
    return builder.ptrtoint(builder.alloca(_WORD, count), _WORD)


@_instruction(types.void, types.int64, types.int64, types.int64, types.int64)
def call_kernel(builder: ir.IRBuilder, kernel: ir.Value, *arguments: ir.Value) -> None:
    kernel_type = ir.FunctionType(ir.VoidType(), [_WORD] * len(arguments))
    builder.call(builder.inttoptr(kernel, kernel_type.as_pointer()), arguments)


@_instruction(types.int64, types.float64)
def double_bits(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return builder.bitcast(value, _WORD)


@_instruction(types.int64, types.float32, types.float32)
def single_pair_bits(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    pair = ir.VectorType(ir.FloatType(), 2)(None)
    for lane, value in enumerate((first, second)):
        pair = builder.insert_element(pair, value, cgutils.int32_t(lane))
    return builder.bitcast(pair, _WORD)
