"""What the CUDA target needs of the machine, and what to say when it is not there."""

import importlib
from types import ModuleType

import numpy as np

from opgen.core.errors import DeviceError

COMPUTE_CAPABILITY = (9, 0)
"""Kernels are PTX for this architecture, which the driver also compiles for any later one."""

DRIVER_VERSION = (13, 0)
"""The first CUDA release whose driver reads the PTX that the `cuda` extra writes."""

MAX_PARAMETER_BYTES = 32_764
"""Of one kernel, on that architecture and with that driver."""

DRIVER_ADVICE = "install an NVIDIA driver for CUDA {}.{} or later".format(*DRIVER_VERSION)


def import_extra(name: str) -> ModuleType:
    """Imports a module that comes with the `cuda` extra."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise DeviceError(
            f"CUDA kernels need {name}, which cannot be imported: pip install 'opgen[cuda]'"
        ) from error


def numba_cuda() -> ModuleType:
    """`numba.cuda`, ready to compile: our kernels, and those that it runs to copy between views."""
    import_extra("numba_cuda")
    # numba-cuda registers an overload for this name, which NumPy 2.5 no longer has.
    vars(np).setdefault("row_stack", np.vstack)
    return import_extra("numba.cuda")
