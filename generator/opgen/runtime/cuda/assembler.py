"""Assembles PTX as a driver would, but without one, and reports what the kernel uses."""

import re
from dataclasses import dataclass, field

from opgen.runtime.cuda.requirements import COMPUTE_CAPABILITY, import_extra

# A cached result would come without its report.
_OPTIONS = ["-arch=sm_{}{}".format(*COMPUTE_CAPABILITY), "-verbose", "-Xptxas=-v", "-no-cache"]


class AssemblyError(RuntimeError):
    """The PTX is not valid. The message is the assembler's."""


@dataclass(frozen=True)
class Assembly:
    cubin: bytes = field(repr=False)
    registers: int
    """Per thread."""
    spill_bytes: int
    """Stored to memory for want of registers, by the kernel and the functions that it calls."""
    stack_bytes: int
    """The frames of the kernel and the functions that it calls."""
    log: str = field(repr=False)


def assemble(ptx: str) -> Assembly:
    """The machine code for a module with one entry."""
    cubin, log = _link(ptx.encode() + b"\0")

    def figures(pattern: str) -> list[int]:
        return [int(figure) for figure in re.findall(pattern, log)]

    registers = figures(r"Used (\d+) registers")
    if len(registers) != 1:
        raise AssemblyError(f"expected the report of one entry, and got:\n{log}")
    return Assembly(
        cubin,
        registers=registers[0],
        spill_bytes=sum(figures(r"(\d+) bytes spill stores")),
        stack_bytes=sum(figures(r"(\d+) bytes stack frame")),
        log=log,
    )


def _link(ptx: bytes) -> tuple[bytes, str]:
    linker = import_extra("cuda.bindings.nvjitlink")
    handle = linker.create(len(_OPTIONS), _OPTIONS)

    def output(name: str) -> bytes:
        buffer = bytearray(getattr(linker, f"get_{name}_size")(handle))
        getattr(linker, f"get_{name}")(handle, buffer)
        return bytes(buffer)

    try:
        linker.add_data(handle, linker.InputType.PTX, ptx, len(ptx), "kernel.ptx")
        linker.complete(handle)
        return output("linked_cubin"), output("info_log").decode().strip("\0")
    except linker.nvJitLinkError as error:
        raise AssemblyError(output("error_log").decode().strip("\0") or str(error)) from None
    finally:
        linker.destroy(handle)
