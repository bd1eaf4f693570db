"""Shares a launch's blocks between the caller and the pool's workers.

The caller offers block i to seat i, and runs block 0. An offer is claimed in one atomic step: by
its worker, or by any thread that has run out of blocks. So the caller waits only for workers
that are inside the launch, and a worker reads a launch only while the caller waits for it.
"""

import sys

from opgen.runtime.cpu.native.blocks import is_interrupted, now, run_block
from opgen.runtime.cpu.native.layout import TRIES_ALONE, Pool, Seat, Step, Word
from opgen.runtime.cpu.native.machine import (
    INT,
    WORD_BYTES,
    atomic_read,
    atomic_write,
    c_function,
    least,
    pause,
    replace,
    stack_words,
    take_next,
)

IDLE, OFFERED, RUNNING = range(3)

SPINS_BEFORE_SLEEP = 4096
SPINS_BEFORE_YIELD = 1024
"""A spin takes some 10 to 50 ns, depending on the processor."""

SPINS_BETWEEN_YIELDS = 128
"""Another library's worker may be waiting for the core on which ours spins."""
WAKING_PAYS_NS = 24_000
"""Waking a worker takes the caller about a third of this, and the worker as long again."""
SOON_NS = 30_000
"""Launches that follow each other so closely will keep a worker awake."""

KNOWS_CORES = sys.platform == "linux"

allocate_lock = c_function("PyThread_allocate_lock")
acquire_lock = c_function("PyThread_acquire_lock", INT)
release_lock = c_function("PyThread_release_lock")
free_lock = c_function("PyThread_free_lock")
start_thread = c_function("PyThread_start_new_thread")
yield_core = c_function("sched_yield", INT)
current_core = c_function("sched_getcpu", INT)
get_cores = c_function("sched_getaffinity", INT)
set_cores = c_function("sched_setaffinity", INT)
CORE_SET_WORDS = 16


def seat_at(pool: Word, number: int) -> Word:
    return pool + WORD_BYTES * (Pool.SIZE + Seat.SIZE * number)


def start_workers(pool: Word) -> None:
    """Needs the GIL, which makes it the only writer of what it sets."""
    for number in range(pool[Pool.STARTED] + 1, pool[Pool.THREADS]):
        seat, bell = seat_at(pool, number), allocate_lock()
        if bell == 0:
            break
        acquire_lock(bell, 1)
        seat[Seat.POOL] = pool
        seat[Seat.NUMBER] = number
        seat[Seat.BELL] = bell
        if start_thread(work, seat) == -1:
            # The system has no more threads to give: make do with those there are.
            free_lock(bell)
            atomic_write(pool, Pool.THREADS, number)
            break
        atomic_write(pool, Pool.STARTED, number)


def run_blocks(pool: Word, step: Step, cells: Word, watch: Word) -> None:
    blocks = step.blocks
    threads = least(atomic_read(pool, Pool.THREADS), atomic_read(pool, Pool.STARTED) + 1)
    team = least(blocks, threads)
    if team > 1 and lets_workers_sleep(pool, step):
        started = now()
        run_alone(step, cells, watch)
        pool[Pool.RAN_ALONE_AT] = now()
        is_slow = pool[Pool.RAN_ALONE_AT] - started > WAKING_PAYS_NS
        tries = step.tries_alone - 1 if is_slow else TRIES_ALONE
        step.tries_alone = tries  # type: ignore[misc]
        return
    if team <= 1 or not replace(pool, Pool.BUSY, 0, 1):
        run_alone(step, cells, watch)
        return
    if blocks > team:
        pool[Pool.NEXT_BLOCK] = team
    core = current_core() if KNOWS_CORES else 0
    # Last seat first, so that a worker is never woken before its offer is there.
    for turn in range(team):
        number = team - 1 - turn
        seat = seat_at(pool, number)
        seat[Seat.STEP], seat[Seat.CELLS], seat[Seat.WATCH] = step, cells, watch
        seat[Seat.TEAM] = team
        seat[Seat.CALLER_CORE] = core
        if number > 0:
            atomic_write(seat, Seat.STATE, OFFERED)
    is_awake = not atomic_read(seat_at(pool, 1), Seat.ASLEEP)
    shares = take_part(pool, 0)
    pool[Pool.UNCLAIMED] = pool[Pool.UNCLAIMED] + 1 if shares > 1 and is_awake else 0
    for number in range(1, team):
        spins = 0
        while atomic_read(seat_at(pool, number), Seat.STATE) != IDLE:
            spins = wait_a_little(spins, watch)
    atomic_write(pool, Pool.BUSY, 0)


def lets_workers_sleep(pool: Word, step: Step) -> Word:
    return (
        step.tries_alone > 0
        and atomic_read(seat_at(pool, 1), Seat.ASLEEP)
        and now() - pool[Pool.RAN_ALONE_AT] > SOON_NS
    )


def run_alone(step: Step, cells: Word, watch: Word) -> None:
    for block in range(step.blocks):
        run_block(step, cells, block, watch)


def wait_a_little(spins: int, watch: Word) -> int:
    """One turn of the caller's wait for the others. Gives the number of turns so far."""
    if spins < SPINS_BEFORE_YIELD:
        pause()
    else:
        yield_core()
        is_interrupted(watch)
    return spins + 1


def take_part(pool: Word, own: int) -> int:
    """Runs the seat's own blocks, and then all that are unclaimed. Gives how many seats' it ran."""
    seat = seat_at(pool, own)
    step: Step = seat[Seat.STEP]
    blocks, team, shares = step.blocks, seat[Seat.TEAM], 0
    for turn in range(team):
        number = own + turn if own + turn < team else own + turn - team
        if turn == 0 or claim(seat_at(pool, number), Seat.STATE, OFFERED, IDLE):
            # Waking costs a system call each, so it spreads as a tree.
            for child in range(2 * number + 1, least(2 * number + 3, team)):
                if claim(seat_at(pool, child), Seat.ASLEEP, 1, 0):
                    release_lock(seat_at(pool, child)[Seat.BELL])
            block, shares = number, shares + 1
            while block < blocks:
                run_block(step, seat[Seat.CELLS], block, seat[Seat.WATCH])
                block = take_next(pool, Pool.NEXT_BLOCK) if blocks > team else blocks
    return shares


def claim(seat: Word, index: int, old: int, new: int) -> Word:
    """Looks first, because a failed `replace` would still take the cache line from its owner."""
    return atomic_read(seat, index) == old and replace(seat, index, old, new)


def step_aside(core: int, cores: Word) -> Word:
    """Moves this thread off a core, if it may use another. `cores` is room for a set of them."""
    size, index, bit = CORE_SET_WORDS * WORD_BYTES, core >> 6, 1 << (core & 63)
    if core < 0 or get_cores(0, size, cores) != 0:
        return False
    allowed = cores[index]
    cores[index] = allowed ^ (allowed & bit)
    moved = set_cores(0, size, cores) == 0
    cores[index] = allowed
    set_cores(0, size, cores)
    return moved


def patience(seat: Word, cores: Word) -> int:
    """How long to spin for the next offer: not at all on a core that the caller is waiting for.

    Unless another core is wholly idle, Linux wakes a thread on its waker's, and leaves it there.
    """
    if KNOWS_CORES:
        core = current_core()
        if core == atomic_read(seat, Seat.CALLER_CORE) and not step_aside(core, cores):
            return 0
    return SPINS_BEFORE_SLEEP


def work(seat: Word) -> None:
    """A worker's whole life. It never touches the interpreter, and ends with the process."""
    pool, number, bell = seat[Seat.POOL], seat[Seat.NUMBER], seat[Seat.BELL]
    cores = stack_words(CORE_SET_WORDS)
    spins = patience(seat, cores)
    while True:
        if claim(seat, Seat.STATE, OFFERED, RUNNING):
            take_part(pool, number)
            atomic_write(seat, Seat.STATE, IDLE)
            spins = patience(seat, cores)
        elif spins > 0:
            spins -= 1
            if spins & (SPINS_BETWEEN_YIELDS - 1):
                pause()
            else:
                yield_core()
        else:
            # An offer made before the flag is up rings no bell, hence the second look. Whoever
            # else lowers the flag rings exactly once.
            atomic_write(seat, Seat.ASLEEP, 1)
            if atomic_read(seat, Seat.STATE) != OFFERED or not replace(seat, Seat.ASLEEP, 1, 0):
                acquire_lock(bell, 1)
            spins = patience(seat, cores)
