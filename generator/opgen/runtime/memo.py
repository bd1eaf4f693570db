"""An op's plans by their keys, and the keys of calls that have had a closer look."""

from collections.abc import Hashable, Sequence
from typing import Any

from opgen.core.signature import Numeric, Signature
from opgen.runtime.arrays.intake import Held
from opgen.runtime.geometry import Geometry
from opgen.runtime.keys import ATTRIBUTES, UNKEYABLE, keep, types_of
from opgen.runtime.layout import Argument, Layout
from opgen.runtime.plan import Plan, Recipe
from opgen.runtime.request import Request
from opgen.runtime.targets import Emulation

Key = tuple[object, ...]
"""Ends in one part for each attribute."""


class Memo:
    """Attributes are plain here."""

    def __init__(self, signature: Signature) -> None:
        self.plans: dict[Hashable, Plan] = {}
        self._recipes: dict[Hashable, Recipe] = {}
        self._numbers = number_places(signature)
        self._count = len(signature.attributes)

    def add(self, key: Key, recipe: Recipe) -> None:
        keep(self.plans, key, recipe.plan)
        if self._numbers:
            keep(self._recipes, self._loosened(key, recipe.call.attributes), recipe)

    def renumber(self, key: Key, attributes: Sequence[object]) -> tuple[Plan, Recipe] | None:
        """From an earlier call with other numbers, such as a learning rate, if its plan fits."""
        recipe = self._recipes.get(self._loosened(key, attributes)) if self._numbers else None
        if recipe and (plan := recipe.renumbered(attributes)):
            return keep(self.plans, key, plan), recipe
        return None

    def _loosened(self, key: Key, attributes: Sequence[object]) -> Key:
        parts = list(key)
        for at in self._numbers:
            parts[at - self._count] = types_of(attributes[at])
        return tuple(parts)


def number_places(signature: Signature) -> list[int]:
    return [at for at, each in enumerate(signature.attributes) if isinstance(each, Numeric)]


def key_tells_all(request: Request, keepdims: Any, device: Any) -> bool:
    """Whether the plan for this request is right for every call with the same quick key."""
    means_current_gpu = getattr(device, "type", None) == "cuda" and device.index is None
    # A quick key lacks a NumPy array's alignment, which the emulator needs.
    emulated = isinstance(request.target, Emulation)
    return type(keepdims) is bool and not (request.copied or emulated or means_current_gpu)


def full_key(
    request: Request, inputs: Sequence[Argument], outs: Sequence[Layout], keepdims: Any
) -> Key | None:
    """A key for any call, from what a closer look has found. None if it is a bad one."""
    try:
        attributes = [ATTRIBUTES[type(each)](each) for each in (keepdims, *request.attributes)]
    except UNKEYABLE:
        return None
    arrays = (*request.inputs, *(request.outs or ()))
    kinds: list[object] = [
        each.library if isinstance(each, Held) else type(each) for each in arrays
    ]
    return (
        request.target,
        request.places,
        tuple(kinds),
        tuple([each for each in (*inputs, *outs) if isinstance(each, Layout)]),
        *attributes,
    )


def geometry_key(geometry: Geometry) -> Hashable:
    operands = [
        (each.dtype, each.aligned, None if each.strides is None else tuple(each.strides.items()))
        for each in geometry.operands.values()
    ]
    mappings = (
        geometry.dtypes,
        geometry.axes,
        geometry.scalars,
        geometry.switches,
        geometry.integers,
    )
    return (*operands, *[tuple(mapping.items()) for mapping in mappings])
