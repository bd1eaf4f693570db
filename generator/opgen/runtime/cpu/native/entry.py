"""The builtin function that turns Python objects into cells and runs a program's launches."""

from opgen.runtime.arguments import CELL_WORDS
from opgen.runtime.cpu.native.blocks import (
    Watch,
    is_interrupted,
    release_gil,
    take_gil,
    this_thread,
)
from opgen.runtime.cpu.native.borrowing import choose_lender, run_borrowed
from opgen.runtime.cpu.native.layout import Pool, Program, Word
from opgen.runtime.cpu.native.machine import (
    DOUBLE,
    WORD_BYTES,
    c_function,
    call,
    single_pair,
    stack_words,
)
from opgen.runtime.cpu.native.objects import (
    COMPLEX_TYPE,
    DATA,
    FLOAT_TYPE,
    INT_TYPE,
    NONE,
    TYPE,
    another,
    as_integer,
    as_real,
    call_object,
    drop_reference,
    is_a,
    new_integer,
    no_memory,
    pending_error,
    record_of,
)
from opgen.runtime.cpu.native.store import give_back, take
from opgen.runtime.cpu.native.team import run_blocks, start_workers

real_part = c_function("PyComplex_RealAsDouble", DOUBLE)
imaginary_part = c_function("PyComplex_ImagAsDouble", DOUBLE)


def launch(self: Word, objects: Word, count: int) -> Word:
    program: Program = record_of(self)
    cells = stack_words(CELL_WORDS * count)
    for index in range(count):
        if not fill_cell(program, cells + WORD_BYTES * CELL_WORDS * index, objects[index]):
            return 0
    workspace, fault = 0, stack_words(1)
    fault[0] = 0
    if program.store:
        workspace = take(program.store, program.workspace_bytes)
        if not workspace:
            return no_memory()
    if program.workspace_cell >= 0:
        cells[CELL_WORDS * program.workspace_cell] = workspace
        cells[CELL_WORDS * (program.workspace_cell + 1)] = fault
    finished = True
    if program.pool:
        finished = run_without_gil(program, cells)
    else:
        for step in program.steps:
            call(step.kernel, cells, step.words, 0, 0, step.per_block)
    give_back(workspace)
    if not finished:
        return 0
    return report(program, fault) if fault[0] else another(NONE)


def run_without_gil(program: Program, cells: Word) -> Word:
    """False if a signal's handler has raised. Either way, no thread is still in a kernel."""
    pool: Word = program.pool
    is_main = this_thread() == pool[Pool.MAIN_THREAD]
    lender: Word = choose_lender(program, pool) if is_main and is_shared(program) else 0
    if is_shared(program) and not lender:
        start_workers(pool)
    watch = stack_words(Watch.SIZE)
    watch[Watch.WATCHER] = this_thread() if is_main else 0
    watch[Watch.DEADLINE], watch[Watch.RAISED] = 0, False
    watch[Watch.THREAD_STATE] = release_gil()
    for step in program.steps:
        if step != program.steps[0] and is_interrupted(watch):
            break
        if step.blocks > 1 and lender:
            run_borrowed(lender, pool, step, cells, watch)
        else:
            run_blocks(pool, step, cells, watch)
    take_gil(watch[Watch.THREAD_STATE])
    return not watch[Watch.RAISED]


def is_shared(program: Program) -> Word:
    shared = False
    for step in program.steps:
        shared |= step.blocks > 1
    return shared


def report(program: Program, fault: Word) -> Word:
    fault[0] = new_integer(fault[0])
    result = call_object(program.raise_fault, fault, 1, 0) if fault[0] else 0
    drop_reference(fault[0])
    return result


def fill_cell(program: Program, cell: Word, value: Word) -> Word:
    """False, with Python's exception set, if the object is neither an array nor a number."""
    real, imaginary = 0, 0
    if value[TYPE] == INT_TYPE:
        first = as_integer(value)
    elif value[TYPE] != FLOAT_TYPE and is_a(value, program.array_type):
        first = value[DATA]
    elif is_a(value, FLOAT_TYPE):
        real = as_real(value)
        first = real
    elif is_a(value, COMPLEX_TYPE):
        real, imaginary = real_part(value), imaginary_part(value)
        first = real
    else:
        first = as_integer(value)
    cell[0], cell[1], cell[2] = first, imaginary, single_pair(real, imaginary)
    return first != -1 or not pending_error()
