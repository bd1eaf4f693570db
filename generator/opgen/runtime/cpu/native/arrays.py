"""The builtin functions that allocate results, and that read a tensor's address."""

from opgen.runtime.cpu.native.layout import HEADER_WORDS, NewArray, NewTensor, TorchAbi, Word
from opgen.runtime.cpu.native.machine import WORD_BYTES, c_function, call, stack_words
from opgen.runtime.cpu.native.objects import (
    another,
    call_object,
    drop_reference,
    new_integer,
    record_of,
)
from opgen.runtime.cpu.native.store import give_back, take

IMPL = HEADER_WORDS
"""In a tensor. The address of this word is a handle for torch's C functions."""

hold_error = c_function("PyErr_Fetch")
restore_error = c_function("PyErr_Restore")


def new_array(self: Word, objects: Word, count: int) -> Word:
    new: NewArray = record_of(self)
    if not new.handler:
        return empty(new)
    previous = call(new.set_handler, new.handler)
    if not previous:
        return 0
    array, error = empty(new), stack_words(3)
    hold_error(error, error + WORD_BYTES, error + 2 * WORD_BYTES)
    drop_reference(call(new.set_handler, previous))
    drop_reference(previous)
    restore_error(error[0], error[1], error[2])
    return array


def empty(new: NewArray) -> Word:
    descriptor = another(new.descriptor)
    return call(
        new.new_from_descriptor, new.array_type, descriptor, new.rank, new.shape, 0, 0, 0, 0
    )


def new_tensor(self: Word, objects: Word, count: int) -> Word:
    """An ordinary tensor, whose untouched memory is exchanged for a block of the store's.

    Of the ways that torch offers to give a tensor memory, none leaves its storage resizable.
    """
    new: NewTensor = record_of(self)
    abi: TorchAbi = new.abi
    tensor = call_object(new.allocate, 0, 0, 0)
    block = take(new.store, new.nbytes) if tensor else 0
    if block:
        owned = tensor[IMPL][abi.storage] + WORD_BYTES * abi.data
        call(owned[1], owned[2])
        owned[0], owned[1], owned[2] = block, give_back, block
    return tensor


def tensor_address(self: Word, objects: Word, count: int) -> Word:
    """`Tensor.data_ptr`, for a tensor that has passed its checks."""
    return new_integer(data_of(record_of(self), objects[0]))


def data_of(abi: TorchAbi, tensor: Word) -> Word:
    found = stack_words(1)
    found[0] = 0
    call(abi.get_data_ptr, tensor + WORD_BYTES * IMPL, found)
    return found[0]
