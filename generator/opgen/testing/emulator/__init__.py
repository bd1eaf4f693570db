"""A PTX interpreter that stands where the CUDA driver would, and judges more strictly."""

from opgen.testing.emulator.contraction import fusable_multiplies
from opgen.testing.emulator.driver import Emulator
from opgen.testing.emulator.faults import FaultKind, KernelFault, PtxError
from opgen.testing.emulator.parser import parse
from opgen.testing.emulator.traffic import Traffic, count_traffic

__all__ = [
    "Emulator",
    "FaultKind",
    "KernelFault",
    "PtxError",
    "Traffic",
    "count_traffic",
    "fusable_multiplies",
    "parse",
]
