"""An op's parameters as the arguments of an operator in torch's dispatcher."""

from collections.abc import Sequence
from typing import Any, assert_never

import torch

from opgen.core.signature import Attribute, Axis, DTypeChoice, Numeric, Shape, Signature, Switch
from opgen.runtime.tensor_type import as_dtype

Parts = tuple[tuple[Any, ...], tuple[Any, ...], bool, Any]
"""A call's tensors, attributes, `keepdims` and `device`."""


class Schema:
    """The inputs, the attributes, `keepdims` and `device`; then a second place for each parameter.

    A dispatcher's argument has one type, but an input may be a number and an attribute a tensor.
    Such a value goes in the second place, and leaves None in the first.
    """

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._inputs = len(signature.inputs)
        self._count = len(signature.parameters)
        self._defaults: tuple[Any, ...] = (False, None, *[None] * self._count)

    def __str__(self) -> str:
        """Names are numbered, since those of a spec may be words that torch reserves."""
        inputs, attributes = range(self._inputs), list(enumerate(self._signature.attributes))
        arguments = [
            *(f"Tensor? input_{at}" for at in inputs),
            *(f"{_type(each)}? attribute_{at}" for at, each in attributes),
            "bool keepdims=False",
            "Device? device=None",
            *(f"Scalar? input_{at}_number=None" for at in inputs),
            *(f"Tensor? attribute_{at}_tensor=None" for at, _ in attributes),
        ]
        results = ", ".join(["Tensor"] * len(self._signature.outputs))
        return f"({', '.join(arguments)}) -> ({results})"

    def pack(
        self, tensors: Sequence[Any], attributes: Sequence[Any], keepdims: bool, device: Any
    ) -> list[Any]:
        """Of a call that has been checked, and whose inputs are tensors, numbers or None."""
        first = [*tensors, *map(_argument, self._signature.attributes, attributes)]
        second: list[Any] = [None] * self._count
        for at, value in enumerate(first):
            if isinstance(value, torch.Tensor) != (at < self._inputs):
                first[at], second[at] = None, value
        return [*first, keepdims, device, *second]

    def unpack(self, arguments: tuple[Any, ...]) -> Parts:
        """The dispatcher leaves out the last arguments, where they have their defaults."""
        values, given = arguments[: self._count], arguments[self._count :]
        keepdims, device, *second = given + self._defaults[len(given) :]
        if len(given) > 2:
            pairs = zip(values, second, strict=True)
            values = tuple([other if value is None else value for value, other in pairs])
        return values[: self._inputs], values[self._inputs :], keepdims, device


def _type(parameter: Attribute) -> str:
    match parameter:
        case Numeric():
            return "Scalar" if parameter.length is None else "Scalar[]"
        case Switch():
            return "bool" if isinstance(parameter.choices[0], bool) else "str"
        case Axis():
            return "int[]" if parameter.several else "int"
        case Shape():
            return "SymInt[]"
        case DTypeChoice():
            return "ScalarType"
        case _:
            assert_never(parameter)


def _argument(parameter: Attribute, value: Any) -> Any:
    if value is None or isinstance(value, torch.Tensor):
        return value
    if isinstance(parameter, DTypeChoice):
        return getattr(torch, as_dtype(value, parameter.name))
    if _type(parameter).endswith("[]") and not isinstance(value, list | tuple):
        return [value] * ((isinstance(parameter, Numeric) and parameter.length) or 1)
    return value
