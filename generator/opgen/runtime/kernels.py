"""An op's files, kept as text. A module of kernels is run only when one must be compiled."""

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from opgen.runtime import cache
from opgen.runtime.cuda.requirements import import_extra
from opgen.runtime.package import fitting
from opgen.runtime.tiling.key import Key
from opgen.runtime.tiling.record import Launch

Target = Literal["cpu", "cuda"]

IR_FILE = "ir.json"
GRADIENT_PACKAGE = "grad"
"""Within an op's own package."""


class Package:
    """The kernels and the IR of one op at one moment.

    An operator holds one from the time that its host code is loaded, so that a later build cannot
    pair that code with other kernels.
    """

    def __init__(self, name: str, folder: Path, files: Mapping[str, bytes]) -> None:
        self.name = name
        self.folder = folder
        self._files = files
        self._modules: dict[Target, KernelModule] = {}

    @classmethod
    def read(cls, name: str) -> "Package":
        """A file that is missing is an error only for the calls that need it."""
        folder, files = Path(str(_spec(name).origin)).parent, {}
        for file in ("cpu.py", "cuda.py", IR_FILE):
            with contextlib.suppress(FileNotFoundError):
                files[file] = (folder / file).read_bytes()
        return cls(name, folder, files)

    def text(self, file: str) -> str:
        if file not in self._files:
            raise FileNotFoundError(f"{self.folder / file} is missing: run `opgen build`")
        return self._files[file].decode()

    def kernels(self, target: Target) -> "KernelModule":
        known = self._modules.get(target)
        return known or self._modules.setdefault(target, KernelModule(self, target))


class KernelModule:
    """The text of `<package>.<target>`.

    Both the cache's address and the compiled function come from this text, so they agree whatever
    happens to the file, and whatever was imported under its name before.
    """

    def __init__(self, package: Package, target: Target) -> None:
        self._target = target
        self._name = f"{package.name}.{target}"
        self._path = package.folder / f"{target}.py"
        self._text = package.text(self._path.name)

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
        with fitting(self._name):
            exec(compile(self._text, self._path, "exec"), vars(module))
        return module


_named: dict[str, tuple[ModuleSpec, Package]] = {}


def kernel_module(package: Package | str, target: Target) -> KernelModule:
    """A name stands for the package as it was at the first such call since it was last imported."""
    if isinstance(package, str):
        spec = _spec(package)
        if package not in _named or _named[package][0] is not spec:
            _named[package] = spec, Package.read(package)
        package = _named[package][1]
    return package.kernels(target)


def _spec(package: str) -> ModuleSpec:
    spec = (sys.modules.get(package) or importlib.import_module(package)).__spec__
    assert spec is not None
    return spec
