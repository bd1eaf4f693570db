"""Links object code into the running process, with llvmlite alone."""

import itertools
from collections.abc import Sequence
from functools import cache

import llvmlite.binding as llvm

from opgen.runtime.cpu import processor

_serials = itertools.count()


def load_object(code: bytes, symbol: str) -> int:
    return load_symbols(code, [symbol])[symbol]


def load_symbols(code: bytes, symbols: Sequence[str]) -> dict[str, int]:
    """Their addresses, valid until the process ends.

    Each object is a library of its own, so any number of them can define the same symbol. What
    it leaves undefined comes from the process: the C library, libm and CPython.
    """
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for symbol in symbols:
        builder.export_symbol(symbol)
    library = builder.link(_linker(), f"opgen.{next(_serials)}")
    # Native threads may be running this code at any time, the interpreter's exit included.
    library.detach()
    return {symbol: int(library[symbol]) for symbol in symbols}


@cache
def _linker() -> llvm.orcjit.LLJIT:
    # JITLink keeps an object's sections together, as the small code model requires.
    return llvm.create_lljit_compiler(processor.target_machine(), use_jit_link=True)
