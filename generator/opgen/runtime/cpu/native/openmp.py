"""Runs a launch on another library's OpenMP threads, which would otherwise spin beside ours."""

from enum import IntEnum

from opgen.runtime.cpu.native.blocks import run_block
from opgen.runtime.cpu.native.layout import OpenMp, Pool, Step, Word
from opgen.runtime.cpu.native.machine import atomic_read, call, least, stack_words, take_next
from opgen.runtime.cpu.native.objects import LOW_HALF
from opgen.runtime.cpu.native.team import wait_a_little


class Region(IntEnum):
    OPENMP = 0
    STEP = 1
    CELLS = 2
    THREADS = 3
    WATCH = 4
    FINISHED = 5
    """How many threads are through with a long launch."""
    SIZE = 6


def can_borrow(openmp: OpenMp, pool: Word) -> Word:
    """A forked child lacks the threads. Half of ours will do: torch counts cores, not threads."""
    theirs = call(openmp.max_threads) & LOW_HALF
    ours = pool[Pool.THREADS]
    return not pool[Pool.FORKED] and theirs > 1 and ours > 1 and 2 * theirs >= ours


def run_borrowed(openmp: OpenMp, pool: Word, step: Step, cells: Word, watch: Word) -> None:
    region = stack_words(Region.SIZE)
    region[Region.OPENMP], region[Region.STEP], region[Region.CELLS] = openmp, step, cells
    region[Region.THREADS], region[Region.WATCH] = pool[Pool.THREADS], watch
    region[Region.FINISHED] = 0
    # The whole team, since libgomp ends the threads that a smaller one leaves out.
    call(openmp.parallel, take_share, region, 0, 0)


def take_share(region: Word) -> None:
    openmp: OpenMp = region[Region.OPENMP]
    step: Step = region[Region.STEP]
    team = least(call(openmp.num_threads) & LOW_HALF, region[Region.THREADS])
    number = call(openmp.thread_num) & LOW_HALF
    block = number if number < team else step.blocks
    while block < step.blocks:
        run_block(step, region[Region.CELLS], block, region[Region.WATCH])
        block += team
    if step.first_slice and number < team:
        take_next(region, Region.FINISHED)
        # At OpenMP's own barrier the caller would see no signal.
        spins = 0
        while number == 0 and atomic_read(region, Region.FINISHED) < team:
            spins = wait_a_little(spins, region[Region.WATCH])
