"""Shares a launch's blocks between the caller and the pool's workers.

The caller offers block i to seat i, and runs block 0. An offer is claimed in one atomic step: by
its worker, or by any thread that has run out of blocks. So the caller waits only for workers
that are inside the launch, and a worker reads a launch only while the caller waits for it.
"""

import sys

from numba import types

from opgen.runtime.cpu.native.layout import Pool, Seat
from opgen.runtime.cpu.native.machine import (
    WORD_BYTES,
    atomic_read,
    atomic_write,
    c_function,
    call_kernel,
    inlined,
    pause,
    read,
    replace,
    stack_words,
    take_next,
    write,
)

IDLE, OFFERED, RUNNING = range(3)

SPINS_BEFORE_SLEEP = 4096
SPINS_BEFORE_YIELD = 1024
"""A spin takes some 10 to 50 ns, depending on the processor."""

KNOWS_CORES = sys.platform == "linux"

allocate_lock = c_function("PyThread_allocate_lock", types.int64, 0)
acquire_lock = c_function("PyThread_acquire_lock", types.int32, 2)
release_lock = c_function("PyThread_release_lock", types.void, 1)
free_lock = c_function("PyThread_free_lock", types.void, 1)
start_thread = c_function("PyThread_start_new_thread", types.int64, 2)
yield_core = c_function("sched_yield", types.int32, 0)
current_core = c_function("sched_getcpu", types.int32, 0)
get_cores = c_function("sched_getaffinity", types.int32, 3)
set_cores = c_function("sched_setaffinity", types.int32, 3)
CORE_SET_WORDS = 16


@inlined
def seat_at(pool: int, number: int) -> int:
    return pool + WORD_BYTES * (Pool.SIZE + Seat.SIZE * number)


@inlined
def start_workers(pool: int) -> None:
    """Needs the GIL, which makes it the only writer of what it sets."""
    for number in range(read(pool, Pool.STARTED) + 1, read(pool, Pool.THREADS)):
        seat, bell = seat_at(pool, number), allocate_lock()
        if bell == 0:
            break
        acquire_lock(bell, 1)
        write(seat, Seat.POOL, pool)
        write(seat, Seat.NUMBER, number)
        write(seat, Seat.BELL, bell)
        if start_thread(read(pool, Pool.WORKER), seat) == -1:
            # The system has no more threads to give: make do with those there are.
            free_lock(bell)
            atomic_write(pool, Pool.THREADS, number)
            break
        atomic_write(pool, Pool.STARTED, number)


@inlined
def run_blocks(pool: int, kernel: int, cells: int, words: int, blocks: int) -> None:
    team = min(blocks, atomic_read(pool, Pool.THREADS), atomic_read(pool, Pool.STARTED) + 1)
    if team == 1 or not replace(pool, Pool.BUSY, 0, 1):
        for block in range(blocks):
            call_kernel(kernel, cells, words, block)
        return
    if blocks > team:
        write(pool, Pool.NEXT_BLOCK, team)
    core = current_core() if KNOWS_CORES else 0
    # Last seat first, so that a worker is never woken before its offer is there.
    for number in range(team - 1, -1, -1):
        seat = seat_at(pool, number)
        write(seat, Seat.KERNEL, kernel)
        write(seat, Seat.CELLS, cells)
        write(seat, Seat.WORDS, words)
        write(seat, Seat.BLOCKS, blocks)
        write(seat, Seat.TEAM, team)
        write(seat, Seat.CALLER_CORE, core)
        if number > 0:
            atomic_write(seat, Seat.STATE, OFFERED)
    take_part(pool, 0)
    for number in range(1, team):
        spins = 0
        while atomic_read(seat_at(pool, number), Seat.STATE) != IDLE:
            spins += 1
            if spins < SPINS_BEFORE_YIELD:
                pause()
            else:
                yield_core()
    atomic_write(pool, Pool.BUSY, 0)


@inlined
def take_part(pool: int, own: int) -> None:
    """Runs the seat's own block, and then every block that is still unclaimed."""
    seat = seat_at(pool, own)
    kernel, cells, words = read(seat, Seat.KERNEL), read(seat, Seat.CELLS), read(seat, Seat.WORDS)
    blocks, team = read(seat, Seat.BLOCKS), read(seat, Seat.TEAM)
    for turn in range(team):
        number = own + turn if own + turn < team else own + turn - team
        if turn > 0 and not claim(seat_at(pool, number), Seat.STATE, OFFERED, IDLE):
            continue
        # Waking costs a system call each, so it spreads as a tree.
        for child in range(2 * number + 1, min(2 * number + 3, team)):
            if claim(seat_at(pool, child), Seat.ASLEEP, 1, 0):
                release_lock(read(seat_at(pool, child), Seat.BELL))
        call_kernel(kernel, cells, words, number)
        block = take_next(pool, Pool.NEXT_BLOCK) if blocks > team else blocks
        while block < blocks:
            call_kernel(kernel, cells, words, block)
            block = take_next(pool, Pool.NEXT_BLOCK)


@inlined
def claim(seat: int, index: int, old: int, new: int) -> bool:
    """Looks first, because a failed `replace` would still take the cache line from its owner."""
    return bool(atomic_read(seat, index) == old and replace(seat, index, old, new))


@inlined
def step_aside(core: int, cores: int) -> bool:
    """Moves this thread off a core, if it may use another. `cores` is room for a set of them."""
    size, index, bit = CORE_SET_WORDS * WORD_BYTES, core // 64, 1 << core % 64
    if core < 0 or get_cores(0, size, cores) != 0:
        return False
    allowed = read(cores, index)
    write(cores, index, allowed & ~bit)
    moved = set_cores(0, size, cores) == 0
    write(cores, index, allowed)
    set_cores(0, size, cores)
    return bool(moved)


@inlined
def patience(seat: int, cores: int) -> int:
    """How long to spin for the next offer: not at all on a core that the caller is waiting for.

    Unless another core is wholly idle, Linux wakes a thread on its waker's, and leaves it there.
    """
    if KNOWS_CORES:
        core = current_core()
        if core == atomic_read(seat, Seat.CALLER_CORE) and not step_aside(core, cores):
            return 0
    return SPINS_BEFORE_SLEEP


def work(seat: int) -> None:
    """A worker's whole life. It never touches the interpreter, and ends with the process."""
    pool, number, bell = read(seat, Seat.POOL), read(seat, Seat.NUMBER), read(seat, Seat.BELL)
    cores = stack_words(CORE_SET_WORDS)
    spins = patience(seat, cores)
    # The condition always holds; numba cannot compile a function that has no way out.
    while number > 0:
        if claim(seat, Seat.STATE, OFFERED, RUNNING):
            take_part(pool, number)
            atomic_write(seat, Seat.STATE, IDLE)
            spins = patience(seat, cores)
        elif spins > 0:
            spins -= 1
            pause()
        else:
            # An offer made before the flag is up rings no bell, hence the second look. Whoever
            # else lowers the flag rings exactly once.
            atomic_write(seat, Seat.ASLEEP, 1)
            if atomic_read(seat, Seat.STATE) != OFFERED or not replace(seat, Seat.ASLEEP, 1, 0):
                acquire_lock(bell, 1)
            spins = patience(seat, cores)
