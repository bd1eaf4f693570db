"""The runtime's own native functions, cached as kernels are, and their use from Python."""

import ctypes
import functools
from array import array
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, NamedTuple

from opgen.runtime import cache
from opgen.runtime.cpu import processor
from opgen.runtime.cpu.loader import load_symbols

_EXPORTS = {
    "arrays": ("new_array", "new_tensor", "tensor_address"),
    "entry": ("launch",),
    "fingerprints": ("fingerprint", "recall"),
    "plans": ("run_plan",),
    "store": ("give_back_sized", "release", "resize", "take", "take_cleared"),
}
_METH_FASTCALL = 0x80

_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


class Packed(NamedTuple):
    """A record or a list in the form that native code reads. It can be part of any number more."""

    address: int
    parts: list[object]
    """All that the words point to."""


def routine(name: str) -> int:
    """The address of a native function."""
    with cache.lock:
        return _routines()[name]


def builtin(name: str, record: object) -> Callable[..., Any]:
    """A native function of CPython's fast convention, which is given `record` as its `self`."""
    function: Callable[..., Any] = _new_builtin(_method(name), pack(record), None)
    return function


def pack(record: object) -> Packed:
    parts: list[object] = []
    return Packed(_word(record, parts), parts)


def immortal(value: object) -> None:
    """For memory that native code may read even as the interpreter exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def _word(value: Any, parts: list[object]) -> int:
    """An integer is itself and None is 0. Anything else is an address.

    A list's length is in the word before its first.
    """
    if value is None or isinstance(value, int):
        return value or 0
    parts.append(value)
    if type(value) is Packed:
        return value.address
    if type(value) is not list and not (isinstance(value, tuple) and hasattr(value, "_fields")):
        return id(value)
    words = array("q", [len(value), *[x if type(x) is int else _word(x, parts) for x in value]])
    parts.append(words)
    return words.buffer_info()[0] + words.itemsize


@functools.cache
def _routines() -> dict[str, int]:
    code = cache.fetch(("routines", processor.description()), _compile)
    return load_symbols(code, [name for names in _EXPORTS.values() for name in names])


def _compile() -> bytes:
    return compile_routines(
        {
            name: getattr(import_module(f"{__package__}.native.{module}"), name)
            for module, names in _EXPORTS.items()
            for name in names
        }
    )


def compile_routines(exported: Mapping[str, Any]) -> bytes:
    """Object code in which each name is that function."""
    import llvmlite.binding as llvm

    from opgen.runtime.cpu.native.translate import translate

    module = llvm.parse_assembly(str(translate(exported, llvm.get_process_triple())))
    # LLVM's whole pipeline takes a tenth of a second more, and finds little to gain in this code.
    machine, passes = processor.target_machine(), llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@functools.cache
def _method(name: str) -> int:
    method = _MethodDef(name.encode(), routine(name), _METH_FASTCALL, None)
    # A builtin reads its definition even as it is freed, which can be after this module is.
    immortal(method)
    return ctypes.addressof(method)
