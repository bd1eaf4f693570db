"""Keys under which a call finds its plan, made as quickly as Python allows.

Two calls have equal keys only if one plan is right for both. Where that cannot be told at a glance,
making the key raises, and the call takes the careful path.
"""

import struct
import sys
from collections.abc import Callable, Hashable
from operator import attrgetter
from types import NoneType
from typing import Any, TypeVar

import numpy as np

from opgen.core.dtypes import DType

Describe = Callable[[Any], Hashable]

T = TypeVar("T")

CACHE_ENTRIES = 1024
"""How many entries each of an op's caches holds before it drops half of them."""

UNKEYABLE = (LookupError, TypeError, RuntimeError)
"""torch raises the last when it is asked for the memory of a tensor that has none."""


def keep(cache: dict[Hashable, T], key: Hashable, value: T) -> T:
    if len(cache) >= CACHE_ENTRIES:
        # Not the oldest, or a cycle through a few more keys than fit would miss every time.
        for dropped in list(cache)[::2]:
            cache.pop(dropped, None)
    cache[key] = value
    return value


def _refuse(value: object) -> Hashable:
    raise LookupError


def _library_key(cls: type) -> Describe:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and cls in (torch.Tensor, torch.nn.Parameter):
        from opgen.runtime.arrays.torch import quick_key

        return quick_key
    if cupy and cls is cupy.ndarray:
        from opgen.runtime.arrays import cupy as arrays

        return arrays.quick_key
    return _refuse


class _ArrayKeys(dict[type, Describe]):
    """For each type, the function that describes its instances."""

    def __missing__(self, cls: type) -> Describe:
        describe = self[cls] = _library_key(cls)
        return describe


class _AttributeKeys(dict[type, Describe]):
    def __missing__(self, cls: type) -> Describe:
        torch = sys.modules.get("torch")
        if torch and cls is torch.Size:
            self[cls] = _sequence_key
        elif issubclass(cls, np.dtype) or (torch and cls is torch.dtype):
            self[cls] = _typed_key
        else:
            self[cls] = _refuse
        return self[cls]


def device_key(device: Any) -> Hashable:
    """An op with no tensor input learns only from its `device` that torch may be tracing it."""
    if (torch := sys.modules.get("torch")) and isinstance(device, torch.device):
        from opgen.runtime.arrays.torch import is_watched

        if is_watched():
            raise LookupError
    return device  # type: ignore[no-any-return]


def is_attribute(cls: type) -> bool:
    """Whether values of this type have keys in `ATTRIBUTES`, provided that their elements do."""
    return ATTRIBUTES[cls] is not _refuse


def types_of(value: object) -> object:
    """An attribute's type, or for a tuple, those of its elements."""
    return tuple(map(types_of, value)) if type(value) is tuple else type(value)


def _sequence_key(values: Any) -> Hashable:
    return tuple([ATTRIBUTES[type(value)](value) for value in values])


def _typed_key(value: Hashable) -> Hashable:
    return type(value), value


def _outs_key(outs: tuple[object, ...]) -> Hashable:
    return tuple([OUTS[type(out)](out) for out in outs])


_pack = struct.Struct("d").pack

# A number's value stays out of the key: the plan checks it and passes it on at each call.
INPUTS = _ArrayKeys(
    (cls, type) for cls in (NoneType, bool, int, float, complex, np.float32, np.float64)
)
INPUTS[np.ndarray] = attrgetter("dtype", "shape", "strides")

OUTS = _ArrayKeys({tuple: _outs_key})
OUTS[np.ndarray] = attrgetter("dtype", "shape", "strides", "flags.writeable")

# 1, True and 1.0 are equal, as are 0.0 and -0.0, and NaN is not itself: so only an int is its key.
ATTRIBUTES = _AttributeKeys(
    {
        NoneType: repr,
        bool: repr,
        int: int,
        np.int64: int,
        float: _pack,
        np.float64: _pack,
        complex: repr,
        str: repr,
        tuple: _sequence_key,
        list: _sequence_key,
        type: _typed_key,
        DType: _typed_key,
    }
)
