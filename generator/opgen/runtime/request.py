"""Brings a call's arguments into the forms that binding and plans take."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from opgen.core.errors import DeviceError, DTypeError
from opgen.core.signature import Signature
from opgen.runtime.arrays.intake import Held, Listed, Taken, adopt, plain, requested_place
from opgen.runtime.arrays.library import Place
from opgen.runtime.arrays.numpy import HOST, NUMPY
from opgen.runtime.binding.call import evidence
from opgen.runtime.binding.dtypes import bind_dtypes, storage
from opgen.runtime.layout import Argument, Layout, dense
from opgen.runtime.overlap import Footprint, overlap, overlaps_itself
from opgen.runtime.targets import EMULATION, Host, Target, target_for
from opgen.runtime.tensor_type import TensorType, as_dtype


@dataclass(frozen=True)
class Request:
    """A call that is fit to run, if it fits the signature: kernels can read each input as it is."""

    inputs: list[Taken]
    attributes: tuple[object, ...]
    outs: list[Held] | None
    places: tuple[Place, ...]
    """Each once. The first is where results are allocated."""
    target: Target
    copied: bool
    """Whether some input is a copy of what the caller gave."""

    @property
    def strict(self) -> bool:
        """Whether addresses must be aligned."""
        return not isinstance(self.target, Host)


def prepare(
    signature: Signature, tensors: Sequence[Any], attributes: Sequence[Any], out: Any, device: Any
) -> Request:
    names = [tensor.name for tensor in signature.inputs]
    inputs = list(map(adopt, tensors, names))
    outs = None if out is None else _adopt_outs(signature, out)
    located = []
    if device is not None:
        located.append(("device", requested_place(device, emulated=EMULATION.get() is not None)))
    for name, value, written in (
        *((name, value, False) for name, value in zip(names, inputs, strict=True)),
        *(("out", value, True) for value in outs or ()),
    ):
        if isinstance(value, TensorType):
            raise DTypeError(f"`{name}` is a TensorType, which only `infer` and `tiling` take")
        if isinstance(value, Held):
            value.library.check(value.array, name, written)
            located.append((name, value.library.place(value.array)))
    places = _agreed(located)
    target = target_for(places[0])
    attributes = plain_attributes(signature, attributes)
    inputs = settle_lists(signature, inputs, attributes, places[0])
    direct = list(map(as_direct, inputs, names, [not isinstance(target, Host)] * len(names)))
    copied = any(a is not b for a, b in zip(inputs, direct, strict=True))
    return Request(direct, attributes, outs, places, target, copied)


def plain_attributes(signature: Signature, attributes: Sequence[Any]) -> tuple[object, ...]:
    return tuple(map(plain, attributes, [parameter.name for parameter in signature.attributes]))


def settle_lists(
    signature: Signature, inputs: list[Taken], attributes: Sequence[object], place: Place
) -> list[Taken]:
    """Turns each list into an array of the dtype that the call gives it."""
    if not any(isinstance(value, Listed) for value in inputs):
        return inputs
    pairs = list(zip(signature.inputs, inputs, strict=True))
    known = [
        value.kind if isinstance(value, Listed) else evidence(describe(value, tensor.name))
        for tensor, value in pairs
    ]
    dtypes = bind_dtypes(signature, known, attributes)
    settled: list[Taken] = []
    for tensor, value in pairs:
        if isinstance(value, Listed):
            array = value.to_array(storage(tensor.dtype, dtypes), tensor.name)
            value = adopt(place.library.upload(array, place), tensor.name)
        settled.append(value)
    return settled


def as_direct(value: Taken, name: str, strict: bool) -> Taken:
    if not isinstance(value, Held):
        return value
    library, array = value
    as_dtype(array.dtype, name)  # refuses any other before its item size is used
    return value if library.is_direct(array, strict) else Held(library, library.copy(array, name))


def describe(value: Taken, name: str, strict: bool = False) -> Argument:
    """Unless `strict`, alignment is left out, so that it tells no two plans apart."""
    assert not isinstance(value, Listed)
    if isinstance(value, Held):
        return layout_of(value, name, strict)
    if isinstance(value, TensorType):
        return dense(value.dtype, value.shape)
    if isinstance(value, np.generic):
        return Layout(as_dtype(value.dtype, name), (), None)
    return value


def layout_of(held: Held, name: str, strict: bool) -> Layout:
    layout = held.library.layout(held.array, name)
    return layout if strict or layout.aligned else layout._replace(aligned=True)


def footprint_of(held: Held) -> Footprint:
    library, array = held
    return Footprint(as_dtype(array.dtype, "out"), tuple(array.shape), library.byte_strides(array))


def check_apart(outs: Sequence[Held]) -> None:
    """No two elements of the outs may share a byte, since no result would then be right."""
    found = [(footprint_of(out), out.library.address(out.array)) for out in outs]
    if any(overlaps_itself(*each) for each in found):
        raise ValueError("`out` has elements that share memory, as a broadcast array does")
    for (i, a), (j, b) in combinations(enumerate(found), 2):
        if overlap(*a, *b, exact=True):
            raise ValueError(f"`out[{i}]` and `out[{j}]` share memory")


def _adopt_outs(signature: Signature, out: Any) -> list[Held]:
    count = len(signature.outputs)
    given = out if isinstance(out, tuple) else (out,)
    outs = [None if isinstance(each, list) else adopt(each, "out") for each in given]
    held = [each for each in outs if isinstance(each, Held)]
    if not len(held) == len(outs) == count:
        expected = "an array" if count == 1 else f"a tuple of {count} arrays"
        types = ", ".join(type(each).__name__ for each in given)
        came = f"is a tuple of ({types})" if isinstance(out, tuple) else f"has type {types}"
        raise DTypeError(f"`out` must be {expected}, but {came}")
    return held


def _agreed(located: Sequence[tuple[str, Place]]) -> tuple[Place, ...]:
    """The places, all on one device. Any other library comes before NumPy."""
    for name, place in located[1:]:
        first_name, first = located[0]
        if place.device != first.device:
            raise DeviceError(f"`{name}` is on {place}, but `{first_name}` is on {first}")
    places = dict.fromkeys([place for _, place in located if place.library is not NUMPY])
    return tuple(places) or (HOST,)
