"""What tiling needs to know of the machine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cpu:
    cores: int
    vector_bytes: int
    """The width of a SIMD register."""


@dataclass(frozen=True)
class Cuda:
    """Nothing here depends on the model of GPU, so a call gives the same tiling on each."""

    wide_indices: bool = False
    """Use 64-bit indices even where 32 bits would do."""


Device = Cpu | Cuda
