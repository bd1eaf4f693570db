"""The builtin function that turns Python objects into cells and runs a program's launches."""

from numba import types

from opgen.runtime.arguments import CELL_WORDS
from opgen.runtime.cpu.native.layout import Program, Step
from opgen.runtime.cpu.native.machine import (
    WORD_BYTES,
    c_function,
    call_kernel,
    double_bits,
    inlined,
    read,
    single_pair_bits,
    stack_words,
    write,
)
from opgen.runtime.cpu.native.team import run_blocks, start_workers

# An object's header ends with its type, and NumPy's ABI puts an array's address right after it.
ARRAY_DATA = object.__basicsize__ // WORD_BYTES
OBJECT_TYPE = ARRAY_DATA - 1

bytes_data = c_function("PyBytes_AsString", types.int64, 1)
is_subtype = c_function("PyType_IsSubtype", types.int32, 2)
as_integer = c_function("PyLong_AsLongLong", types.int64, 1)
as_real = c_function("PyFloat_AsDouble", types.float64, 1)
real_part = c_function("PyComplex_RealAsDouble", types.float64, 1)
imaginary_part = c_function("PyComplex_ImagAsDouble", types.float64, 1)
pending_error = c_function("PyErr_Occurred", types.int64, 0)
add_reference = c_function("Py_IncRef", types.void, 1)
release_gil = c_function("PyEval_SaveThread", types.int64, 0)
take_gil = c_function("PyEval_RestoreThread", types.void, 1)


def call(self: int, objects: int, count: int) -> int:
    """Follows CPython's METH_FASTCALL convention; `self` is the program, as bytes."""
    program = bytes_data(self)
    cells = stack_words(CELL_WORDS * count)
    for index in range(count):
        if not fill_cell(program, cells + WORD_BYTES * CELL_WORDS * index, read(objects, index)):
            return 0
    pool = read(program, Program.POOL)
    if pool != 0:
        start_workers(pool)
    thread_state = release_gil() if read(program, Program.RELEASES_GIL) else 0
    step = program + WORD_BYTES * Program.SIZE
    for _ in range(read(program, Program.STEPS)):
        kernel, blocks = read(step, Step.KERNEL), read(step, Step.BLOCKS)
        words = step + WORD_BYTES * Step.SIZE
        if blocks == 1:
            call_kernel(kernel, cells, words, 0)
        else:
            run_blocks(pool, kernel, cells, words, blocks)
        step = words + WORD_BYTES * read(step, Step.WORDS)
    if thread_state != 0:
        take_gil(thread_state)
    none: int = read(program, Program.NONE)
    add_reference(none)
    return none


@inlined
def fill_cell(program: int, cell: int, value: int) -> bool:
    """False, with Python's exception set, if the object is neither an array nor a number."""
    kind = read(value, OBJECT_TYPE)
    real = imaginary = 0.0
    if kind == read(program, Program.INT_TYPE):
        first = as_integer(value)
    elif is_a(kind, read(program, Program.ARRAY_TYPE)):
        first = read(value, ARRAY_DATA)
    elif is_a(kind, read(program, Program.FLOAT_TYPE)):
        real = as_real(value)
        first = double_bits(real)
    elif is_a(kind, read(program, Program.COMPLEX_TYPE)):
        real, imaginary = real_part(value), imaginary_part(value)
        first = double_bits(real)
    else:
        first = as_integer(value)
    write(cell, 0, first)
    write(cell, 1, double_bits(imaginary))
    write(cell, 2, single_pair_bits(real, imaginary))
    return bool(first != -1 or pending_error() == 0)


@inlined
def is_a(kind: int, base: int) -> bool:
    return bool(kind == base or is_subtype(kind, base) != 0)
