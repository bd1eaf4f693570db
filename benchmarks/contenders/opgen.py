"""opgen, through its public functions, with their checks and allocation."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import opgen
from benchmarks.case import Case
from benchmarks.contenders.numpy import arrays
from benchmarks.data import cotangent
from benchmarks.formulas import as_tuple, formula_of, function
from benchmarks.worker import ROOT
from opgen.core.signature import builder_name

_BUILT, _EXAMPLES = ROOT / "build" / "benchmarks", "example_ops"


def build_examples() -> None:
    """With the generator as it is now."""
    command = [sys.executable, "-m", "opgen", "build", "examples/specs", "-o", _BUILT / _EXAMPLES]
    subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


def prepare(case: Case, device: str = "cpu") -> Callable[[], Any]:
    if case.inputs == "numpy":
        return partial(_function(case), *arrays(case))
    from benchmarks.contenders.torch import call, torch

    placed = {} if case.tensors else {"device": torch.device(device)}
    return call(case, _function(case, placed), device)


def tiling(case: Case, device: Any = "cpu") -> Any:
    """Of the forward call."""
    if case.name.startswith("fused."):
        return _function(case).tiling(*arrays(case), device=device)
    package, name = _place(case)
    method = getattr(package, builder_name(name)).tiling
    return _calling(case, method, {"device": device})(*arrays(case))


def gradient(case: Case) -> Callable[[], Any]:
    """The op's `_grad` function alone, on NumPy arrays."""
    package, name = _place(case)
    inputs = arrays(case)
    infer = _calling(case, getattr(package, builder_name(name)).infer, {})
    types = (y for y in as_tuple(infer(*inputs)) if y.dtype.numpy.kind not in "biu")
    made = (cotangent(at, y.shape, y.dtype.numpy.name) for at, y in enumerate(types))
    op = partial(getattr(package, f"{name}_grad"), *(x.stored(seed) for x, seed in made))
    return partial(_calling(case, op, {}), *inputs)


def _function(case: Case, keywords: dict[str, Any] | None = None) -> Callable[..., Any]:
    if case.name.startswith("fused."):
        return opgen.fuse(function(case, formula_of(case, "opgen"), [opgen.ops]))
    return _calling(case, getattr(*_place(case)), keywords or {})


def _calling(case: Case, op: Callable[..., Any], keywords: dict[str, Any]) -> Callable[..., Any]:
    """Through a formula, so that it pays for one Python call more, as each peer does."""
    names = [*case.arguments, *keywords]
    leading = next((at for at, name in enumerate(names) if name not in case.tensors), len(names))
    passed = [*names[:leading], *(f"{name}={name}" for name in names[leading:])]
    return function(case, f"op({', '.join(passed)})", [SimpleNamespace(op=op)], constants=keywords)


def _place(case: Case) -> tuple[ModuleType, str]:
    package, _, name = case.name.rpartition(".")
    if not package:
        return opgen.ops, name
    if str(_BUILT) not in sys.path:
        sys.path.append(str(_BUILT))
    return import_module(_EXAMPLES), name
