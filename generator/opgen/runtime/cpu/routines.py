"""The addresses of the runtime's own native functions, which are cached as kernels are."""

import importlib
import inspect

from opgen.runtime import cache
from opgen.runtime.cpu import processor
from opgen.runtime.cpu.loader import load_object


def load_routine(module: str, name: str) -> int:
    """Loads the function `name` of a module in `native`. It takes words, and gives one or None."""

    def build() -> bytes:
        from numba import types

        from opgen.runtime.cpu.toolchain import compile_object

        function = getattr(importlib.import_module(f"{__package__}.native.{module}"), name)
        declared = inspect.signature(function)
        result = types.void if declared.return_annotation is None else types.int64
        return compile_object(function, result(*[types.int64] * len(declared.parameters)), name)

    with cache.lock:
        return load_object(cache.fetch((module, name, processor.description()), build), name)
