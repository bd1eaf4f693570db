"""The shapes that most workloads draw from, and the short way to write a workload."""

from collections.abc import Callable, Mapping
from math import prod
from random import Random
from typing import Any

from benchmarks.data import DTYPES, Data
from benchmarks.workload import Kind, Span, Workload

_LIBRARIES = {
    **{name: name for name in ("numpy", "numexpr", "torch", "jax", "opgen", "reference")},
    "onnx": "onnxruntime",
    "compiled": "torch.compile",
}
Settings = Callable[[Random], dict[str, Any]]


def family(group: str, kind: Kind, settings: Settings | None = None, **defaults: Any) -> Any:
    """Gives a maker of workloads, among whose keywords a library's name gives its own formula.

    `choices` are more settings, each drawn from a list in which a value may be repeated.
    """

    def workload(name: str, arguments: Any, formula: str | None, **stated: Any) -> Workload:
        fields = {"kind": kind, "settings": settings, **defaults, **stated}
        formulas = {_LIBRARIES[k]: fields.pop(k) for k in list(fields) if k in _LIBRARIES}
        sizes, choices = fields.pop("settings"), fields.pop("choices", {})

        def drawn(rng: Random) -> dict[str, Any]:
            found = dict(sizes) if isinstance(sizes, Mapping) else sizes(rng)
            return found | {key: rng.choice(values) for key, values in choices.items()}

        fields |= {"settings": drawn, "arguments": arguments, "formula": formula}
        return Workload(name, group, formulas=formulas, **fields)

    return workload


def rows(rng: Random) -> dict[str, Any]:
    """R rows of C elements, at times in B batches: mostly as in models, but some short or long."""
    roll = rng.random()
    if roll < 0.12:
        return {"R": Span(2, 1 << 26), "C": rng.choice([2, 3, 4, 5, 8, 10, 12, 16, 21])}
    if roll < 0.24:
        return {"R": rng.choice([1, 2, 3, 4, 8]), "C": Span(16, 1 << 27)}
    if roll < 0.44:
        return {"B": Span(2, 256), "R": Span(2, 1 << 14), "C": Span(16, 1 << 14)}
    return {"R": Span(2, 1 << 20), "C": Span(32, 1 << 15)}


def along(last: int = 7, other: int = 3, every: int = 0) -> Settings:
    """`rows` and an axis, with these weights for the last, for another, and for all at once."""

    def settings(rng: Random) -> dict[str, Any]:
        sizes = rows(rng)
        axes = [-1, rng.randrange(len(sizes) - 1), "all"]
        return sizes | {"axis": rng.choices(axes, [last, other, every])[0]}

    return settings


def shape(s: Any) -> tuple[int, ...]:
    return (s.B, s.R, s.C) if hasattr(s, "B") else (s.R, s.C)


def elements(s: Any) -> int:
    return prod(shape(s))


def axis(s: Any) -> int | None:
    return None if s.axis == "all" else s.axis


def without_axis(s: Any) -> tuple[int, ...]:
    sizes = list(shape(s))
    del sizes[s.axis]
    return tuple(sizes)


def block(s: Any, low: float = -3, high: float = 3, sizes: Any = None, **more: Any) -> Data:
    """An input of the case's shape. Integers get a range that is wider, and leaves out 0."""
    if DTYPES[more.get("dtype", s.dtype)].kind in "iu":
        low, high = 1, 30 * max(high, 1)
    return Data(shape(s) if sizes is None else sizes, low, high, **more)


def blocks(*names: str, low: float = -3, high: float = 3, **attributes: Any) -> Any:
    """The arguments of an op whose tensors all have the case's shape."""
    return lambda s: dict.fromkeys(names, block(s, low, high)) | attributes
