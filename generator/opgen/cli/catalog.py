"""Finds built ops by name: a project's own, and behind those the standard ones."""

import hashlib
import importlib.util
import os
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from opgen.cli.errors import CommandError, UsageError
from opgen.cli.words import suggestion
from opgen.core.signature import builder_name
from opgen.graph.definitions import definition
from opgen.ir.op import Op
from opgen.runtime.op import Operator


@dataclass(frozen=True)
class Built:
    package: ModuleType
    name: str

    @property
    def operator(self) -> Operator:
        operator: Operator = getattr(self.package, builder_name(self.name)).operator
        return operator

    @property
    def op(self) -> Op:
        return definition(self.operator)

    @property
    def forward(self) -> "Built":
        """Itself or, for a gradient, the op that it is the gradient of."""
        is_gradient = self.operator.signature.cotangents
        return Built(self.package, self.name.removesuffix("_grad")) if is_gradient else self


class Catalog:
    def __init__(self, out: Path, *, required: bool) -> None:
        """Unless the package in `out` is `required`, the standard ops alone will do."""
        self._out = out
        built = (out / "__init__.py").is_file()
        if required and not built:
            raise UsageError(f"there is no generated package in {out}", "run `opgen build` first")
        self._own = _contents(_import(out)) if built else {}
        self._standard = _contents(import_module("opgen.ops"))

    def find(self, name: str) -> Built:
        known = self._standard | self._own
        if name not in known:
            where = f"{self._out} or " if self._own else ""
            raise UsageError(
                f"there is no op named {name!r} in {where}the standard ops",
                suggestion(name, known) or "if its spec is new, run `opgen build`",
            )
        return known[name]

    def everything(self) -> list[Built]:
        """The project's ops if it has any, and otherwise the standard ones. No gradients."""
        return [each for each in (self._own or self._standard).values() if each.forward == each]


def _contents(package: ModuleType) -> dict[str, Built]:
    names = getattr(package, "__all__", ())
    return {name: Built(package, name) for name in names if builder_name(name) in names}


def _import(folder: Path) -> ModuleType:
    """Under a name of its own, since the folder's may be no identifier, or that of a library."""
    folder = folder.resolve()
    name = f"opgen_project_{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules[name] = package = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(package)
    except ImportError as error:
        raise CommandError(str(error).replace(name, folder.name)) from None
    return package
