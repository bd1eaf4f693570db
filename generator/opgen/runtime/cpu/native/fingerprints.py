"""The builtin functions that know a call again by its fingerprint, and run its plan.

A fingerprint holds all that the quick keys are made from, and judges none of it: a plan is filed
under one only once Python has found it right for such a call.
"""

from opgen.runtime.cpu.native.arrays import IMPL, data_of
from opgen.runtime.cpu.native.layout import Recall, TorchAbi, Word
from opgen.runtime.cpu.native.machine import INT, WORD_BYTES, c_function, call, stack_words
from opgen.runtime.cpu.native.objects import (
    BOOL_TYPE,
    DESCRIPTOR,
    FLAGS,
    FLOAT_TYPE,
    INT_TYPE,
    ITEMS,
    LENGTH,
    LIST_ITEMS,
    LIST_TYPE,
    LOW_HALF,
    NONE,
    RANK,
    SHAPE,
    STRIDES,
    TUPLE_TYPE,
    TYPE,
    another,
    as_real,
    call_object,
    drop_reference,
    new_integer,
    record_of,
)
from opgen.runtime.geometry import ALIGNMENT

HASH, USED, HAS_TORCH, FIRST = range(4)
"""The words of a fingerprint. `USED` counts these too."""
ROOM = 512
MIXER = 0x2545F4914F6CDD1D
HASH_MASK = (1 << 30) - 1
"""Python makes and hashes an integer of one digit fastest."""
BYTES_DATA = bytes.__basicsize__ - 1
KIND = IMPL + 1
"""The word of a NumPy dtype that holds its kind, byte order and number."""
WRITEABLE = 0x400
LOW_BYTE = 0xFF

as_small_integer = c_function("PyLong_AsLongLongAndOverflow")
new_bytes = c_function("PyBytes_FromStringAndSize")
dict_size = c_function("PyDict_Size")
dict_item = c_function("PyDict_GetItem")
context_value = c_function("PyContextVar_Get", INT)


def recall(self: Word, objects: Word, count: int) -> Word:
    """Takes the tensors, attributes, `out`, `keepdims` and `device`. Gives the result, or None."""
    memory: Recall = record_of(self)
    words = stack_words(ROOM)
    if not describe(memory, words, objects):
        return another(NONE)
    key = new_integer(words[HASH])
    if not key:
        return 0
    entry = dict_item(memory.known, key)
    drop_reference(key)
    if not entry or not is_equal(entry[ITEMS] + BYTES_DATA, words):
        return another(NONE)
    # Another thread can drop the entry while the plan runs.
    plan = another(entry[ITEMS + 1])
    words[0], words[1], words[2] = objects[0], objects[2], objects[1]
    result = call_object(plan, words, 3 if memory.ignored else 2, 0)
    drop_reference(plan)
    return result


def fingerprint(self: Word, objects: Word, count: int) -> Word:
    """Takes what `recall` takes. Gives bytes that start with their hash, or None."""
    words = stack_words(ROOM)
    if not describe(record_of(self), words, objects):
        return another(NONE)
    return new_bytes(words, WORD_BYTES * words[USED])


def is_equal(known: Word, words: Word) -> bool:
    at = 0
    while at < words[USED] and known[at] == words[at]:
        at += 1
    return at >= FIRST and at == words[USED]


def describe(memory: Recall, words: Word, objects: Word) -> Word:
    """False if the call has no fingerprint."""
    if dict_size(memory.tracing) or is_emulated(memory):
        return False
    words[HASH], words[USED], words[HAS_TORCH] = 0, FIRST, False
    tensors, attributes = objects[0], objects[1]
    if tensors[TYPE] != TUPLE_TYPE or attributes[TYPE] != TUPLE_TYPE:
        return False
    put(words, tensors[LENGTH])
    for at in range(tensors[LENGTH]):
        value = tensors[ITEMS + at]
        kind = value[TYPE]
        is_whole = kind in (INT_TYPE, BOOL_TYPE)
        if kind == FLOAT_TYPE or value == NONE or (is_whole and not memory.fixes_integers):
            put(words, kind)
        elif not ((is_whole or is_array(memory, value)) and put_value(memory, words, value, True)):
            return False
    put(words, attributes[LENGTH])
    ignored = memory.ignored
    for at in range(attributes[LENGTH]):
        if not put_value(memory, words, attributes[ITEMS + at], not ignored & 1):
            return False
        ignored >>= 1
    # Unlike an attribute, an `out` of an unknown type can change and stay the same object.
    out = objects[2]
    for at in range(out[LENGTH] if out[TYPE] == TUPLE_TYPE else out != NONE):
        if not is_array(memory, out[ITEMS + at] if out[TYPE] == TUPLE_TYPE else out):
            return False
    for at in range(2, 5):
        if not put_value(memory, words, objects[at], True):
            return False
    if words[HAS_TORCH] and not put_torch_state(memory.abi, words):
        return False
    words[HASH] = (words[HASH] >> 32) & HASH_MASK
    return words[USED] < ROOM


def is_emulated(memory: Recall) -> Word:
    found = stack_words(1)
    context_value(memory.emulation, 0, found)
    drop_reference(found[0])
    return found[0] != NONE


def is_array(memory: Recall, value: Word) -> Word:
    abi: TorchAbi = memory.abi
    kind = value[TYPE]
    return kind == memory.array_type or (
        abi and (kind == abi.tensor_type or kind == abi.parameter_type)
    )


def put(words: Word, word: int) -> None:
    if words[USED] < ROOM:
        words[words[USED]] = word
        words[USED] += 1
        words[HASH] = (words[HASH] ^ word) * MIXER


def put_axes(words: Word, rank: int, shape: Word, strides: Word) -> None:
    put(words, rank)
    for axis in range(rank):
        put(words, shape[axis])
        put(words, strides[axis])


def put_value(memory: Recall, words: Word, value: Word, exact: bool) -> Word:
    """Unless `exact`, an int or a float is known by its type alone."""
    kind = value[TYPE]
    put(words, kind)
    if not exact and kind in (INT_TYPE, FLOAT_TYPE):
        return True
    if kind == memory.array_type:
        put(words, value[DESCRIPTOR][KIND])
        put(words, value[FLAGS] & WRITEABLE)
        put_axes(words, value[RANK] & LOW_HALF, value[SHAPE], value[STRIDES])
    elif is_array(memory, value):
        return put_tensor(memory.abi, words, value)
    elif kind in (TUPLE_TYPE, LIST_TYPE):
        items = value + WORD_BYTES * ITEMS if kind == TUPLE_TYPE else value[LIST_ITEMS]
        put(words, value[LENGTH])
        for at in range(value[LENGTH]):
            if words[USED] == ROOM or not put_value(memory, words, items[at], exact):
                return False
    elif kind == FLOAT_TYPE:
        put(words, as_real(value))
    elif kind == INT_TYPE:
        overflow = stack_words(1)
        put(words, as_small_integer(value, overflow))
        return not overflow[0] & LOW_HALF
    elif value != NONE:
        # Whatever else has a quick key is immutable, and is kept alive beside its plan.
        put(words, value)
        abi: TorchAbi = memory.abi
        words[HAS_TORCH] |= abi and kind == abi.device_type
    return True


def put_tensor(abi: TorchAbi, words: Word, tensor: Word) -> Word:
    keys, is_dense = tensor[IMPL][abi.key_set], False
    for dense in abi.dense_keys:
        is_dense |= keys == dense
    if not is_dense:
        return False
    handle, found = tensor + WORD_BYTES * IMPL, stack_words(4)
    call(abi.get_dtype, handle, found)
    call(abi.get_dim, handle, found + WORD_BYTES)
    call(abi.get_sizes, handle, found + 2 * WORD_BYTES)
    call(abi.get_strides, handle, found + 3 * WORD_BYTES)
    put(words, found[0] & LOW_HALF)
    put_axes(words, found[1], found[2], found[3])
    # A view of a storage that has been emptied has its offset for an address.
    address = data_of(abi, tensor) if tensor[IMPL][abi.storage][abi.data] else 0
    put(words, address & (ALIGNMENT - 1) if address else -1)
    put(words, call(abi.requires_grad, tensor[IMPL]) & LOW_BYTE)
    words[HAS_TORCH] = True
    return True


def put_torch_state(abi: TorchAbi, words: Word) -> bool:
    for key in abi.watching_keys:
        if call(abi.is_key_included, key) & LOW_BYTE:
            return False
    put(words, call(abi.grad_enabled) & LOW_BYTE)
    put(words, dict_item(abi.forward_ad, abi.level_name))
    return True
