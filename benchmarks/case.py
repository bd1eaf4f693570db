"""One call that is timed. Its label says all that there is to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from types import SimpleNamespace
from typing import Any

from benchmarks.data import DTYPES, LAYOUTS, Data
from benchmarks.workload import Workload
from benchmarks.workloads import WORKLOADS

SIZES = ("tiny", "cache", "large")
DIRECTIONS = ("forward", "backward")
INPUTS = ("numpy", "torch")
_CHOICES = {
    "size": SIZES,
    "dtype": DTYPES,
    "inputs": INPUTS,
    "layout": LAYOUTS,
    "direction": DIRECTIONS,
}


@dataclass(frozen=True)
class Case:
    name: str
    settings: Mapping[str, int | str]
    size: str = "cache"
    dtype: str = "f32"
    inputs: str = "numpy"
    """Whose arrays opgen is given. Each peer gets its own."""
    layout: str = "contiguous"
    """Of the first input."""
    direction: str = "forward"
    """`backward` is both passes, as a step of training makes them."""

    def __str__(self) -> str:
        settings = ",".join(f"{name}={value}" for name, value in self.settings.items())
        rare = (each for each in (self.layout, self.direction) if each not in _USUAL)
        return ":".join([self.name, self.size, self.dtype, self.inputs, settings, *rare])

    @classmethod
    def parse(cls, label: str) -> "Case":
        name, *parts = label.split(":")
        if name not in WORKLOADS:
            raise ValueError(f"there is no workload {name!r}")
        settings, fields = {}, {}
        for part in parts:
            if "=" in part:
                pairs = (each.split("=") for each in part.split(","))
                settings |= {k: int(v) if v.lstrip("-").isdigit() else v for k, v in pairs}
            elif found := {field: part for field, known in _CHOICES.items() if part in known}:
                fields |= found
            else:
                raise ValueError(f"{part!r} is no size class, dtype, input, layout or direction")
        return cls(name, settings, **fields)

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.name]

    @property
    def backward(self) -> bool:
        return self.direction == "backward"

    @cached_property
    def arguments(self) -> dict[str, Any]:
        arguments, layout = self.workload.arguments(self._namespace), self.layout
        for name, x in arguments.items():
            if isinstance(x, Data):
                laid = layout if len(x.shape) > 1 else "contiguous"
                arguments[name] = replace(x, dtype=x.dtype or self.dtype, layout=laid)
                layout = "contiguous"
        return arguments

    @property
    def tensors(self) -> dict[str, Data]:
        return {name: x for name, x in self.arguments.items() if isinstance(x, Data)}

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: x for name, x in self.arguments.items() if not isinstance(x, Data)}

    @property
    def footprint(self) -> int:
        """About the bytes of its inputs and its result."""
        held = [x.nbytes for x in self.tensors.values()]
        result = self.workload.result
        return sum(held) + (
            result(self._namespace) * DTYPES[self.dtype].itemsize if result else max(held)
        )

    @property
    def work(self) -> int:
        work, result = self.workload.work, self.workload.result
        if work:
            return work(self._namespace)
        held = [prod(x.shape) for x in self.tensors.values()]
        return max([*held, result(self._namespace) if result else 0])

    def scaled(self, setting: str, factor: int) -> "Case":
        return replace(self, settings={**self.settings, setting: factor * self.settings[setting]})

    @property
    def _namespace(self) -> SimpleNamespace:
        return SimpleNamespace(**self.settings, dtype=self.dtype)


_USUAL = (Case.layout, Case.direction)
