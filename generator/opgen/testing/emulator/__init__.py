"""A PTX interpreter that stands where the CUDA driver would, and judges more strictly."""

from opgen.testing.emulator.contraction import fusable_multiplies
from opgen.testing.emulator.driver import Emulator
from opgen.testing.emulator.faults import FaultKind, KernelFault, PtxError
from opgen.testing.emulator.parser import parse

__all__ = ["Emulator", "FaultKind", "KernelFault", "PtxError", "fusable_multiplies", "parse"]
