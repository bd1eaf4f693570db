"""Runs a launch on another library's threads, which would otherwise spin beside ours."""

from enum import IntEnum

from opgen.runtime.cpu.native.blocks import now, read_clock, run_block
from opgen.runtime.cpu.native.layout import Lender, Pool, Program, Step, Word
from opgen.runtime.cpu.native.machine import (
    INT,
    WORD_BYTES,
    atomic_read,
    c_function,
    call,
    least,
    stack_words,
    take_next,
)
from opgen.runtime.cpu.native.objects import LOW_HALF
from opgen.runtime.cpu.native.team import KNOWS_CORES, wait_a_little

LATE_NS = 1_000_000
"""A lender waits for every thread. One that is this late has had to wait for a core."""
REST = 64
"""For so many times as long, the pool is used, whose caller does the work of a late thread."""

STARVED = 4
"""So many unclaimed offers in a row show that something else has the workers' cores."""
LEASE_NS = 1_000_000_000
PAUSE_NS = 150_000_000
"""Borrowed threads keep spinning. After each lease they get this long to fall asleep."""

this_pthread = c_function("pthread_self")
find_clock = c_function("pthread_getcpuclockid", INT)


class Region(IntEnum):
    LENDER = 0
    STEP = 1
    CELLS = 2
    THREADS = 3
    WATCH = 4
    FINISHED = 5
    """How many threads are through with a long launch."""
    CALLER_DONE = 6
    SIZE = 7


def choose_lender(program: Program, pool: Word) -> Word:
    """That of the arrays' own library; else one whose threads keep ours from running; else 0."""
    if program.own_lender:
        return program.own_lender if can_borrow(program.own_lender, pool) else 0
    if pool[Pool.UNCLAIMED] < STARVED or not program.lenders:
        return 0
    if now() - pool[Pool.LEASED_AT] > LEASE_NS + PAUSE_NS:
        pool[Pool.LEASED_AT] = now()
    if now() - pool[Pool.LEASED_AT] > LEASE_NS:
        return 0
    untried: Word = 0
    for lender in program.lenders:
        if can_borrow(lender, pool):
            used = time_used(lender)
            if used < 0:
                untried = untried if untried else lender
            elif time_used(lender) > used:
                pool[Pool.UNCLAIMED] = STARVED
                return lender
    if not untried or pool[Pool.UNCLAIMED] == STARVED:
        return 0
    # One call on its threads finds a clock. They may have been asleep, so the lease ends with it.
    pool[Pool.LEASED_AT] = now() - LEASE_NS
    return untried


def time_used(lender: Lender) -> Word:
    """By one of its threads, so it moves only while that is on a core. -1 if none is known."""
    parts = stack_words(2)
    if not lender.clock or read_clock(lender.clock, parts):
        return -1
    return parts[0] * 1_000_000_000 + parts[1]


def can_borrow(lender: Lender, pool: Word) -> Word:
    """Half as many threads as ours will do: torch counts cores, not threads."""
    theirs = call(lender.max_threads) & LOW_HALF
    ours = pool[Pool.THREADS]
    return theirs > 1 and ours > 1 and 2 * theirs >= ours and now() > pool[Pool.BORROWS_FROM]


def run_borrowed(lender: Lender, pool: Word, step: Step, cells: Word, watch: Word) -> None:
    region = stack_words(Region.SIZE)
    region[Region.LENDER], region[Region.STEP], region[Region.CELLS] = lender, step, cells
    region[Region.THREADS], region[Region.WATCH] = pool[Pool.THREADS], watch
    region[Region.FINISHED] = 0
    started = now()
    if lender.thread_num:
        # The whole team, since libgomp ends the threads that a smaller one leaves out.
        call(lender.parallel, join_openmp, region, 0, 0)
    else:
        run_on_openblas(lender, region, step)
    done, ended = region[Region.CALLER_DONE], now()
    if ended - done > LATE_NS + done - started:
        pool[Pool.BORROWS_FROM] = ended + REST * least(ended - done, 16 * LATE_NS)


def join_openmp(region: Word) -> None:
    lender: Lender = region[Region.LENDER]
    team = least(call(lender.num_threads) & LOW_HALF, region[Region.THREADS])
    take_share(region, call(lender.thread_num) & LOW_HALF, team)


def run_on_openblas(lender: Lender, region: Word, step: Step) -> None:
    """It gives each thread the address of its own ticket, and the caller the first."""
    team = least(least(call(lender.max_threads) & LOW_HALF, region[Region.THREADS]), step.blocks)
    tickets = stack_words(3 * team)
    for number in range(team):
        tickets[3 * number], tickets[3 * number + 1], tickets[3 * number + 2] = region, number, team
    call(lender.parallel, team, join_openblas, tickets, 3 * WORD_BYTES)


def join_openblas(ticket: Word) -> None:
    take_share(ticket[0], ticket[1], ticket[2])


def take_share(region: Word, number: int, team: int) -> None:
    step: Step = region[Region.STEP]
    block = number if number < team else step.blocks
    while block < step.blocks:
        run_block(step, region[Region.CELLS], block, region[Region.WATCH])
        block += team
    if number == 0:
        region[Region.CALLER_DONE] = now()
    elif number == 1 and KNOWS_CORES:
        note_clock(region[Region.LENDER])
    if step.first_slice and number < team:
        take_next(region, Region.FINISHED)
        # At the lender's own barrier the caller would see no signal.
        spins = 0
        while number == 0 and atomic_read(region, Region.FINISHED) < team:
            spins = wait_a_little(spins, region[Region.WATCH])


def note_clock(lender: Lender) -> None:
    found = stack_words(1)
    found[0] = 0
    find_clock(this_pthread(), found)
    if lender.clock != found[0]:
        lender.clock = found[0]  # type: ignore[misc]
