"""Hands out aligned memory, and keeps large blocks when they come back.

Any thread may call these, with or without the GIL. One that finds the store locked for long goes
to malloc instead, so nothing here can wait for ever.
"""

import mmap

from opgen.runtime.cpu.native.layout import KEPT_FROM, MOST_BLOCKS, Store, Word
from opgen.runtime.cpu.native.machine import (
    INT,
    WORD_BYTES,
    atomic_write,
    c_function,
    least,
    pause,
    replace,
)

OWNER, CAPACITY, START = -3, -2, -1
"""The words before a block: its store, its bytes, and what malloc gave."""
ALIGNMENT = 64
LARGEST = 1 << 62
HUGE_PAGES_FROM = 4 << 20
"""As in NumPy. Faulting in small pages takes longer than most kernels."""
HUGE_PAGES = getattr(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL)
PAGE = mmap.PAGESIZE
LOCK_TRIES = 256

allocate = c_function("malloc")
free = c_function("free")
advise = c_function("madvise", INT)
move = c_function("memmove")
fill = c_function("memset")


def take(store: Word, nbytes: int) -> Word:
    """The block that came back last, among those that fit closely; else a new one; else 0."""
    if nbytes < 0 or nbytes > LARGEST:
        return 0
    if nbytes >= KEPT_FROM and lock(store):
        at = store[Store.COUNT] - 1
        while at >= 0 and not fits(store[Store.SIZE + 2 * at + 1], nbytes):
            at -= 1
        block = remove(store, at) if at >= 0 else 0
        atomic_write(store, Store.LOCKED, False)
        if block:
            return block
    block = new_block(store, nbytes)
    return new_block(store, nbytes) if not block and release(store) else block


def give_back(block: Word) -> None:
    if not block:
        return
    store, capacity = block[OWNER], block[CAPACITY]
    if capacity < KEPT_FROM or capacity > store[Store.LIMIT] or not lock(store):
        free(block[START])
        return
    while store[Store.COUNT] == MOST_BLOCKS or store[Store.BYTES] + capacity > store[Store.LIMIT]:
        free(remove(store, 0)[START])
    at = Store.SIZE + 2 * store[Store.COUNT]
    store[at], store[at + 1] = block, capacity
    store[Store.COUNT] += 1
    store[Store.BYTES] += capacity
    atomic_write(store, Store.LOCKED, False)


def release(store: Word) -> Word:
    """Frees all that is kept. Gives how many bytes that was, or -1 if the store is locked."""
    if not lock(store):
        return -1
    nbytes = store[Store.BYTES]
    while store[Store.COUNT]:
        free(remove(store, store[Store.COUNT] - 1)[START])
    atomic_write(store, Store.LOCKED, False)
    return nbytes


def fits(capacity: int, nbytes: int) -> bool:
    return nbytes <= capacity and capacity <= nbytes + (nbytes >> 1)


def new_block(store: Word, nbytes: int) -> Word:
    """Sizes are rounded to four bits, so that a block also serves shapes that are a bit larger."""
    unit = 1
    while nbytes >= KEPT_FROM and unit << 4 <= nbytes:
        unit <<= 1
    capacity = (nbytes + unit - 1) & -unit
    start = allocate(capacity + 3 * WORD_BYTES + ALIGNMENT)
    if not start:
        return 0
    block = (start + 3 * WORD_BYTES + ALIGNMENT - 1) & -ALIGNMENT
    if capacity >= HUGE_PAGES_FROM:
        first = (block + PAGE - 1) & -PAGE
        advise(first, (block + capacity - first) & -PAGE, HUGE_PAGES)
    block[OWNER], block[CAPACITY], block[START] = store, capacity, start
    return block


def remove(store: Word, at: int) -> Word:
    entry = store + WORD_BYTES * (Store.SIZE + 2 * at)
    block = entry[0]
    store[Store.COUNT] -= 1
    store[Store.BYTES] -= entry[1]
    move(entry, entry + 2 * WORD_BYTES, 2 * WORD_BYTES * (store[Store.COUNT] - at))
    return block


def lock(store: Word) -> bool:
    for _ in range(LOCK_TRIES):
        if replace(store, Store.LOCKED, False, True):
            return True
        pause()
    return False


# With `take`, these are the functions of a NumPy memory handler.


def take_cleared(store: Word, count: int, itemsize: int) -> Word:
    block = take(store, count * itemsize)
    return fill(block, 0, count * itemsize) if block else 0


def resize(store: Word, old: Word, nbytes: int) -> Word:
    block = take(store, nbytes)
    if block and old:
        move(block, old, least(old[CAPACITY], nbytes))
        give_back(old)
    return block


def give_back_sized(store: Word, block: Word, nbytes: int) -> None:
    give_back(block)
