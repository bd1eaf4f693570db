"""An op's module of kernels, which is read as text and run only when a kernel must be compiled."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cached_property
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from opgen.runtime import cache
from opgen.runtime.cuda.requirements import import_extra
from opgen.runtime.tiling.key import Key
from opgen.runtime.tiling.record import Launch

Target = Literal["cpu", "cuda"]


class KernelModule:
    """The text of `<package>.<target>` at one moment.

    Both the cache's address and the compiled function come from this text, so they agree whatever
    happens to the file, and whatever was imported under its name before.
    """

    def __init__(self, package: ModuleSpec, target: Target) -> None:
        self.package = package
        self._target = target
        self._name = f"{package.name}.{target}"
        self._path = Path(str(package.origin)).with_name(f"{target}.py")
        self._text = self._path.read_text(encoding="utf-8")

    def code(
        self, launch: Launch, machine: str, build: Callable[[Callable[..., Any], Key], bytes]
    ) -> bytes:
        """The launch's kernel as `build` compiles it for `machine`."""
        return cache.fetch(
            (self._text, launch.kernel, repr(launch.key), machine),
            lambda: build(getattr(self._module, launch.kernel), launch.key),
        )

    @cached_property
    def _module(self) -> ModuleType:
        if self._target == "cuda":
            import_extra("numba_cuda")
        module = importlib.util.module_from_spec(
            ModuleSpec(self._name, None, origin=str(self._path))
        )
        # numba finds a function's globals by the name of its module.
        sys.modules[self._name] = module
        exec(compile(self._text, self._path, "exec"), vars(module))
        return module


_modules: dict[tuple[str, Target], KernelModule] = {}


def kernel_module(package: str, target: Target) -> KernelModule:
    """The module as it was at the first such call since `package` was imported or reloaded."""
    spec = (sys.modules.get(package) or importlib.import_module(package)).__spec__
    assert spec is not None
    known = _modules.get((package, target))
    if known is None or known.package is not spec:
        known = _modules[package, target] = KernelModule(spec, target)
    return known
