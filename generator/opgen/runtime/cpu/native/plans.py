"""The builtin function that carries out a plan: it allocates, fills the cells and launches."""

from opgen.runtime.cpu.native.layout import Hazard, Plan, Word
from opgen.runtime.cpu.native.machine import WORD_BYTES, stack_words
from opgen.runtime.cpu.native.objects import (
    DATA,
    INT_TYPE,
    ITEMS,
    LENGTH,
    NONE,
    TUPLE_TYPE,
    TYPE,
    another,
    as_integer,
    call_object,
    drop_reference,
    is_true,
    new_tuple,
    record_of,
)


def run_plan(self: Word, objects: Word, count: int) -> Word:
    """Takes the tensors, `out` and perhaps a template. Gives the result, or None for an overlap."""
    plan: Plan = record_of(self)
    tensors, template = objects[0], objects[2] if count > 2 else plan.template
    results = allocate(plan) if objects[1] == NONE else another(objects[1])
    if not results:
        return 0
    several = results[TYPE] == TUPLE_TYPE
    arrays, cells = stack_words(plan.template[LENGTH]), stack_words(plan.template[LENGTH])
    for at in range(plan.template[LENGTH]):
        cells[at] = template[ITEMS + at]
    for at in range(tensors[LENGTH]):
        arrays[at] = tensors[ITEMS + at]
    for at in range(results[LENGTH] if several else 1):
        arrays[tensors[LENGTH] + at] = results[ITEMS + at] if several else results
    outcome = launch_from(plan, arrays, cells)
    if outcome > 0 and not (several and results[LENGTH] == 1):
        return results
    result = 0 if outcome < 0 else another(results[ITEMS] if outcome else NONE)
    drop_reference(results)
    return result


def allocate(plan: Plan) -> Word:
    count = plan.allocators[-1]
    if count == 1:
        return call_object(plan.allocators[0], 0, 0, 0)
    results = new_tuple(count)
    for at in range(count if results else 0):
        results[ITEMS + at] = call_object(plan.allocators[at], 0, 0, 0)
        if not results[ITEMS + at]:
            drop_reference(results)
            return 0
    return results


def launch_from(plan: Plan, arrays: Word, cells: Word) -> int:
    """Here and below: 1 to go on, 0 for an overlap, and -1 for an exception."""
    made, count, outcome = stack_words(plan.template[LENGTH]), 0, 1
    for reader in plan.readers:
        value = arrays[reader.cell]
        if reader.read:
            value = call_object(reader.read, arrays + WORD_BYTES * reader.cell, 1, 0)
            if not value:
                outcome = -1
                break
            made[count] = value
            count += 1
        cells[reader.cell] = value
    for hazard in plan.hazards:
        if outcome > 0:
            outcome = is_clear(hazard, cells)
    for mark in plan.marks:
        if outcome > 0:
            outcome = tell(mark.mark, arrays[mark.cell])
    if outcome > 0:
        outcome = succeeded(call_object(plan.launch, cells, plan.template[LENGTH], 0))
    for at in range(count):
        drop_reference(made[at])
    return outcome


def is_clear(hazard: Hazard, cells: Word) -> Word:
    pair = stack_words(2)
    pair[0], pair[1] = cells[hazard.first], cells[hazard.second]
    distance = address_in(pair[1]) - address_in(pair[0])
    if distance < hazard.low or distance >= hazard.high or (hazard.may_coincide and not distance):
        return 1
    answer = call_object(hazard.overlap, pair, 2, 0)
    outcome = 1 - is_true(answer) if answer else -1
    drop_reference(answer)
    return outcome


def address_in(cell: Word) -> Word:
    return as_integer(cell) if cell[TYPE] == INT_TYPE else cell[DATA]


def tell(mark: Word, array: Word) -> int:
    argument = stack_words(1)
    argument[0] = new_tuple(1)
    if not argument[0]:
        return -1
    argument[0][ITEMS] = another(array)
    outcome = succeeded(call_object(mark, argument, 1, 0))
    drop_reference(argument[0])
    return outcome


def succeeded(result: Word) -> int:
    drop_reference(result)
    return 1 if result else -1
