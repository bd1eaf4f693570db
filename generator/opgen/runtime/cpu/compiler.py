"""Compiles a generated kernel for this processor."""

from collections.abc import Callable
from typing import Any

from numba.core import types

from opgen.runtime.cpu import processor
from opgen.runtime.cpu.toolchain import compile_object
from opgen.runtime.kernel.frame import frame_type
from opgen.runtime.lanes.context import Setting
from opgen.runtime.tiling.key import Key


def compile_kernel(function: Callable[..., Any], key: Key) -> bytes:
    """Object code for `void kernel(int64 *cells, int64 *words, int64 block, begin, stop)`."""
    setting = Setting(cuda=False, work=key.work, features=processor.features())
    return compile_object(function, types.none(frame_type(key, setting)), "kernel")
