"""Runs a launch on another library's OpenMP threads, which would otherwise spin beside ours."""

from enum import IntEnum

from opgen.runtime.cpu.native.layout import LINE_WORDS, OpenMp, Pool, Step, Word
from opgen.runtime.cpu.native.machine import atomic_write, call, least, stack_words, take_next
from opgen.runtime.cpu.native.objects import LOW_HALF
from opgen.runtime.cpu.native.signals import is_interrupted


class Region(IntEnum):
    OPENMP = 0
    STEP = 1
    CELLS = 2
    THREADS = 3
    WATCH = 4
    TAKEN = LINE_WORDS
    """How many blocks have been claimed, beyond each thread's first."""
    SIZE = LINE_WORDS + 1


def can_borrow(openmp: OpenMp, pool: Word) -> Word:
    """A forked child lacks the threads. Half of ours will do: torch counts cores, not threads."""
    theirs = call(openmp.max_threads) & LOW_HALF
    ours = pool[Pool.THREADS]
    return not pool[Pool.FORKED] and theirs > 1 and ours > 1 and 2 * theirs >= ours


def run_borrowed(openmp: OpenMp, pool: Word, step: Step, cells: Word, watch: Word) -> None:
    region = stack_words(Region.SIZE)
    region[Region.OPENMP], region[Region.STEP], region[Region.CELLS] = openmp, step, cells
    region[Region.THREADS], region[Region.WATCH] = pool[Pool.THREADS], watch
    region[Region.TAKEN] = 0
    # The whole team, since libgomp ends the threads that a smaller one leaves out.
    call(openmp.parallel, take_share, region, 0, 0)


def take_share(region: Word) -> None:
    openmp: OpenMp = region[Region.OPENMP]
    step: Step = region[Region.STEP]
    team = least(call(openmp.num_threads) & LOW_HALF, region[Region.THREADS])
    number = call(openmp.thread_num) & LOW_HALF
    block = number if number < team else step.blocks
    while block < step.blocks:
        call(step.kernel, region[Region.CELLS], step.words, block)
        if step.blocks <= team:
            return
        if number == 0 and is_interrupted(region[Region.WATCH]):
            atomic_write(region, Region.TAKEN, step.blocks)
        block = team + take_next(region, Region.TAKEN)
