"""Runs a batch of blocks to its end, always the lanes that are earliest in the program."""

from typing import NoReturn

import numpy as np

from opgen.testing.emulator.faults import FaultKind, KernelFault, Violation
from opgen.testing.emulator.kernel import BasicBlock, Kernel
from opgen.testing.emulator.machine import Machine
from opgen.testing.emulator.syntax import Instruction
from opgen.testing.emulator.values import Array

_LANES_PER_STEP = 2048
"""An instruction costs one more step for so many lanes, so that steps track the time spent."""


class Scheduler:
    def __init__(self, kernel: Kernel, machine: Machine, step_limit: int) -> None:
        self.kernel = kernel
        self.machine = machine
        self.step_limit = step_limit
        self.steps = 0
        self.runnable: dict[int, Array] = {0: machine.everyone}
        """Lanes, by the basic block that they run next."""
        self.parked: dict[int, Array] = {}
        """Lanes that wait for others at a barrier or shuffle."""

    def run(self) -> None:
        while self.runnable:
            number = min(self.runnable)
            lanes = self.runnable.pop(number)
            if number in self.parked:
                lanes = self._join(lanes, self.parked.pop(number))
            self.machine.resume(lanes)
            self._advance(number)
        if self.parked:
            self._report_divergence(min(self.parked))

    def _advance(self, number: int) -> None:
        """Runs the current lanes until they part, wait, end, or catch up with others."""
        machine = self.machine
        while (block := self.kernel.blocks[number]).successors:
            if block.rendezvous and not (ready := block.rendezvous.is_ready(machine)).all():
                machine.suspend(block.live_in)
                self.parked[number] = machine.lanes[~ready]
                if not ready.any():
                    return
                machine.resume(machine.lanes[ready])
                continue
            self._execute(block)
            number = block.successors[0]
            if block.condition:
                taken = block.condition(machine)
                count = np.count_nonzero(taken)
                if count == 0:
                    number = block.successors[1]
                elif count < len(taken):
                    machine.suspend(block.live_out)
                    self._queue(number, machine.lanes[taken])
                    self._queue(block.successors[1], machine.lanes[~taken])
                    return
            if number in self.parked or (self.runnable and number >= min(self.runnable)):
                machine.suspend(self.kernel.blocks[number].live_in)
                self._queue(number, machine.lanes)
                return

    def _execute(self, block: BasicBlock) -> None:
        machine = self.machine
        drop = machine.registers.pop
        for operation in block.operations:
            try:
                operation.step(machine)
            except Violation as violation:
                self._report(violation, operation.instruction)
            for name in operation.dead:
                drop(name, None)
        self.steps += (len(block.operations) + 1) * (1 + len(machine.lanes) // _LANES_PER_STEP)
        if block.branch and self.steps > self.step_limit:
            detail = f"still running after {self.step_limit} steps"
            self._report(
                machine.violation(FaultKind.RUNAWAY, detail, machine.lanes[0]), block.branch
            )

    def _queue(self, number: int, lanes: Array) -> None:
        if self.kernel.blocks[number].successors:
            others = self.runnable.get(number)
            self.runnable[number] = lanes if others is None else self._join(lanes, others)

    def _join(self, first: Array, second: Array) -> Array:
        if len(first) + len(second) == len(self.machine.everyone):
            return self.machine.everyone
        return np.sort(np.concatenate((first, second)), kind="stable")

    def _report_divergence(self, number: int) -> NoReturn:
        block = self.kernel.blocks[number]
        assert block.rendezvous
        detail = "it waits here for threads that have exited, wait elsewhere or name other members"
        violation = self.machine.violation(block.rendezvous.kind, detail, self.parked[number][0])
        self._report(violation, block.operations[0].instruction)

    def _report(self, violation: Violation, instruction: Instruction) -> NoReturn:
        block, thread = divmod(violation.thread, self.machine.threads)
        raise KernelFault(
            violation.kind,
            violation.detail,
            self.kernel.name,
            block,
            thread,
            violation.buffer,
            instruction.line,
            instruction.text,
        ) from None
