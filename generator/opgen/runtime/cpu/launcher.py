"""Turns a tiling into one builtin function that runs its launches on the CPU."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgen.runtime import cache
from opgen.runtime.cpu import pool, processor, store
from opgen.runtime.cpu.loader import load_object
from opgen.runtime.cpu.native.layout import TRIES_ALONE, Program, Step
from opgen.runtime.cpu.routines import Packed, builtin, pack
from opgen.runtime.kernels import KernelModule, Package, kernel_module
from opgen.runtime.tiling.key import Key
from opgen.runtime.tiling.record import Launch, Tiling

TINY_WORK = 1 << 14
"""Up to this many steps keep the GIL: winning it back from another thread can take milliseconds."""
BRIEF_WORK = 1 << 17
"""Up to this many steps may be over before a sleeping worker is awake."""
LONG_WORK = 1 << 22
"""More steps than this can take long enough that someone would press Ctrl-C."""

_addresses: dict[tuple[KernelModule, str, Key], int] = {}


def load(package: Package | str, tiling: Tiling) -> Program:
    """The tiling's launches, from the kernels of `<package>.cpu`."""
    module, launches = kernel_module(package, "cpu"), tiling.launches
    tiny = all(each.blocks == 1 for each in launches) and sum(map(_work, launches)) <= TINY_WORK
    with cache.lock:
        steps: Any = pack([_step(module, launch) for launch in launches])
        nbytes, team = tiling.workspace_bytes, 0 if tiny else pool.address()
        return Program(steps, team, np.ndarray, nbytes, store.address() if nbytes else 0)


def launcher(
    program: Program,
    workspace_cell: int = -1,
    raise_fault: Callable[[int], None] | None = None,
    own_lender: Packed | None = None,
    lenders: Packed | None = None,
) -> Callable[..., None]:
    """A function that runs the launches, with a workspace and a fault word of its own.

    It takes one object for each cell: an array, which stands for the address of its first element,
    or an int, a bool, a float or a complex.
    """
    rest: Any = workspace_cell, raise_fault, own_lender, lenders
    return builtin("launch", Program._make((*program[: -len(rest)], *rest)))


def _step(module: KernelModule, launch: Launch) -> Step:
    deal = launch.blocks, launch.per_block, launch.extra
    work = _work(launch)
    first_slice = max(launch.total * LONG_WORK // work, 1) if work > LONG_WORK else 0
    tries = TRIES_ALONE if work <= BRIEF_WORK else 0
    return Step(_kernel_address(module, launch), list(launch.words), *deal, first_slice, tries)


def _work(launch: Launch) -> int:
    """Errs on the high side: inner loops over different dimensions count as nested."""
    inner = {cut.dims: max(1, math.prod(cut.shape)) for cut in launch.inner}
    return math.prod(launch.outer.shape) * math.prod(inner.values())


def _kernel_address(module: KernelModule, launch: Launch) -> int:
    identity = (module, launch.kernel, launch.key)
    if (address := _addresses.get(identity)) is None:
        code = module.code(launch, processor.description(), _compile)
        address = _addresses[identity] = load_object(code, "kernel")
    return address


def _compile(function: Callable[..., Any], key: Key) -> bytes:
    from opgen.runtime.cpu.compiler import compile_kernel

    return compile_kernel(function, key)
