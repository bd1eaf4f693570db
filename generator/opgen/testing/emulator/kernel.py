"""Decodes an entry once, into basic blocks of closures."""

from dataclasses import dataclass, field
from functools import lru_cache

from opgen.testing.emulator.decoder import Decoder, Rendezvous
from opgen.testing.emulator.faults import PtxError
from opgen.testing.emulator.instructions import handler
from opgen.testing.emulator.linker import Program, link
from opgen.testing.emulator.machine import Reader, Step
from opgen.testing.emulator.parser import parse
from opgen.testing.emulator.syntax import Instruction, Label, Name


@dataclass
class Operation:
    instruction: Instruction
    step: Step
    reads: set[str]
    writes: set[str]
    dead: tuple[str, ...] = ()
    """Registers that nothing reads afterwards. Dropping them keeps the arrays in the cache."""


@dataclass
class BasicBlock:
    operations: list[Operation] = field(default_factory=list)
    rendezvous: Rendezvous | None = None
    """Of the first operation."""
    branch: Instruction | None = None
    condition: Reader | None = None
    successors: tuple[int, ...] = ()
    """With a condition: where lanes go if it holds, then where the others go."""
    live_in: frozenset[str] = frozenset()
    live_out: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Kernel:
    program: Program
    blocks: list[BasicBlock]
    """The last one is empty, and ends the thread."""

    @property
    def name(self) -> str:
        return self.program.entry.name


@lru_cache(maxsize=256)
def load_kernel(ptx: str, name: str) -> Kernel:
    program = link(parse(ptx), name)
    blocks = _decode(program)
    _find_live_registers(blocks)
    return Kernel(program, blocks)


def _decode(program: Program) -> list[BasicBlock]:
    blocks = [BasicBlock()]
    labels = {each.name: 0 for each in program.body if isinstance(each, Label)}
    targets: dict[int, str] = {}
    for statement in program.body:
        if isinstance(statement, Label):
            if blocks[-1].operations:
                blocks.append(BasicBlock())
            labels[statement.name] = len(blocks) - 1
            continue
        decoder = Decoder(program, statement)
        try:
            if statement.opcode == "bra":
                targets[len(blocks) - 1] = _decode_branch(decoder, blocks[-1], labels)
                blocks.append(BasicBlock())
            else:
                step = handler(statement)(decoder)
                if decoder.rendezvous:
                    blocks.append(BasicBlock(rendezvous=decoder.rendezvous))
                operation = Operation(statement, step, decoder.reads, decoder.writes)
                blocks[-1].operations.append(operation)
            if decoder.modifiers:
                raise PtxError(f"unknown modifier .{decoder.modifiers[0]}")
        except PtxError as error:
            raise PtxError(f"PTX line {statement.line}: {error}: {statement.text}") from None
    for number, block in enumerate(blocks[:-1]):
        if block.branch:
            block.successors = (labels[targets[number]],)
        if block.condition or not block.branch:
            block.successors += (number + 1,)
    return blocks


def _decode_branch(decoder: Decoder, block: BasicBlock, labels: dict[str, int]) -> str:
    decoder.flag("uni")
    (target,) = decoder.operands(1)
    if not isinstance(target, Name) or target.text not in labels:
        raise PtxError("unknown label")
    block.branch = decoder.instruction
    if block.branch.guard:
        block.condition = decoder.reader(block.branch.guard, "pred")
    return target.text


def _find_live_registers(blocks: list[BasicBlock]) -> None:
    is_settled = False
    while not is_settled:
        is_settled = True
        for block in reversed(blocks):
            block.live_out = frozenset().union(*(blocks[n].live_in for n in block.successors))
            live = set(block.live_out)
            if block.branch and block.branch.guard:
                live.add(block.branch.guard.text)
            for operation in reversed(block.operations):
                operation.dead = tuple((operation.reads | operation.writes) - live)
                live -= operation.writes
                live |= operation.reads
            is_settled &= live == block.live_in
            block.live_in = frozenset(live)
