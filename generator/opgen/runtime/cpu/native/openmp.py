"""Runs a launch on another library's OpenMP threads, which would otherwise spin beside ours."""

from enum import IntEnum

from opgen.runtime.cpu.native.blocks import now, run_block
from opgen.runtime.cpu.native.layout import OpenMp, Pool, Step, Word
from opgen.runtime.cpu.native.machine import atomic_read, call, least, stack_words, take_next
from opgen.runtime.cpu.native.objects import LOW_HALF
from opgen.runtime.cpu.native.team import wait_a_little

LATE_NS = 1_000_000
"""OpenMP waits for every thread. One that is this late has had to wait for a core."""
REST = 64
"""For so many times as long, the pool is used, whose caller does the work of a late thread."""


class Region(IntEnum):
    OPENMP = 0
    STEP = 1
    CELLS = 2
    THREADS = 3
    WATCH = 4
    FINISHED = 5
    """How many threads are through with a long launch."""
    CALLER_DONE = 6
    SIZE = 7


def can_borrow(openmp: OpenMp, pool: Word) -> Word:
    """Half as many threads as ours will do: torch counts cores, not threads."""
    theirs = call(openmp.max_threads) & LOW_HALF
    ours = pool[Pool.THREADS]
    return theirs > 1 and ours > 1 and 2 * theirs >= ours and now() > pool[Pool.BORROWS_FROM]


def run_borrowed(openmp: OpenMp, pool: Word, step: Step, cells: Word, watch: Word) -> None:
    region = stack_words(Region.SIZE)
    region[Region.OPENMP], region[Region.STEP], region[Region.CELLS] = openmp, step, cells
    region[Region.THREADS], region[Region.WATCH] = pool[Pool.THREADS], watch
    region[Region.FINISHED] = 0
    started = now()
    # The whole team, since libgomp ends the threads that a smaller one leaves out.
    call(openmp.parallel, take_share, region, 0, 0)
    done, ended = region[Region.CALLER_DONE], now()
    if ended - done > LATE_NS + done - started:
        pool[Pool.BORROWS_FROM] = ended + REST * least(ended - done, 16 * LATE_NS)


def take_share(region: Word) -> None:
    openmp: OpenMp = region[Region.OPENMP]
    step: Step = region[Region.STEP]
    team = least(call(openmp.num_threads) & LOW_HALF, region[Region.THREADS])
    number = call(openmp.thread_num) & LOW_HALF
    block = number if number < team else step.blocks
    while block < step.blocks:
        run_block(step, region[Region.CELLS], block, region[Region.WATCH])
        block += team
    if number == 0:
        region[Region.CALLER_DONE] = now()
    if step.first_slice and number < team:
        take_next(region, Region.FINISHED)
        # At OpenMP's own barrier the caller would see no signal.
        spins = 0
        while number == 0 and atomic_read(region, Region.FINISHED) < team:
            spins = wait_a_little(spins, region[Region.WATCH])
