"""What systems code needs beside arithmetic: atomics, the stack and C calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

WORD = ir.IntType(64)
INT, SINGLE, DOUBLE = ir.IntType(32), ir.FloatType(), ir.DoubleType()
WORD_BYTES = 8


@dataclass(frozen=True)
class Instruction:
    """Makes a native function of `emit(builder, *words)`. One with no parameter needs no call."""

    emit: Callable[..., ir.Value]

    def __call__(self, *words: Any) -> Any:
        raise TypeError("only native code can run an instruction")


def pointer(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(builder.inttoptr(address, WORD.as_pointer()), [index])


def c_function(name: str, result: ir.Type = WORD) -> Instruction:
    """A function of the process, each of whose parameters is a word. A real comes back as bits."""

    def emit(builder: ir.IRBuilder, *words: ir.Value) -> ir.Value:
        value = _call_named(builder, name, result, *words)
        return builder.sext(value, WORD) if result == INT else builder.bitcast(value, WORD)

    return Instruction(emit)


def c_address(name: str) -> Any:
    """The address of a variable of the process."""

    def emit(builder: ir.IRBuilder) -> ir.Value:
        known = builder.module.globals.get(name)
        return builder.ptrtoint(known or ir.GlobalVariable(builder.module, WORD, name), WORD)

    return Instruction(emit)


def _call_named(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    declared = ir.FunctionType(result, [value.type for value in values])
    known = builder.module.globals.get(name)
    return builder.call(known or ir.Function(builder.module, declared, name), values)


@Instruction
def call(builder: ir.IRBuilder, function: ir.Value, *words: ir.Value) -> ir.Value:
    """Calls an address. Above the width of what the function returns, the result is garbage."""
    declared = ir.FunctionType(WORD, [WORD] * len(words))
    return builder.call(builder.inttoptr(function, declared.as_pointer()), words)


@Instruction
def atomic_read(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    return builder.load_atomic(pointer(builder, address, index), "seq_cst", WORD_BYTES)


@Instruction
def atomic_write(
    builder: ir.IRBuilder, address: ir.Value, index: ir.Value, word: ir.Value
) -> ir.Value:
    builder.store_atomic(word, pointer(builder, address, index), "seq_cst", WORD_BYTES)
    return word


@Instruction
def take_next(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    """Adds 1 to a counter, and gives what it held before."""
    return builder.atomic_rmw("add", pointer(builder, address, index), WORD(1), "seq_cst")


@Instruction
def replace(
    builder: ir.IRBuilder, address: ir.Value, index: ir.Value, old: ir.Value, new: ir.Value
) -> ir.Value:
    """Writes `new` if the word holds `old`, in one step, and says whether it did."""
    outcome = builder.cmpxchg(pointer(builder, address, index), old, new, "seq_cst")
    return builder.zext(builder.extract_value(outcome, 1), WORD)


@Instruction
def pause(builder: ir.IRBuilder) -> ir.Value:
    """Idles for some tens of cycles within a spin."""
    if builder.module.triple.startswith("x86"):
        _call_named(builder, "llvm.x86.sse2.pause", ir.VoidType())
    elif builder.module.triple.startswith(("aarch64", "arm64")):
        _call_named(builder, "llvm.aarch64.isb", ir.VoidType(), INT(15))
    return WORD(0)


@Instruction
def stack_words(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    """The address of `count` words that last until the calling function returns."""
    return builder.ptrtoint(builder.alloca(WORD, count), WORD)


@Instruction
def single_pair(builder: ir.IRBuilder, *doubles: ir.Value) -> ir.Value:
    """The bits of two f64s, rounded to two f32s in one word."""
    pair = ir.VectorType(SINGLE, 2)(None)
    for lane, bits in enumerate(doubles):
        single = builder.fptrunc(builder.bitcast(bits, DOUBLE), SINGLE)
        pair = builder.insert_element(pair, single, INT(lane))
    return builder.bitcast(pair, WORD)


def least(a: int, b: int) -> int:
    return a if a < b else b
