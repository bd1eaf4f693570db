"""An op's parameters and outputs, as the checker finds them and generated code declares them.

A `default` of None means that there is none or, if the parameter is `computed`, that it is an
expression over sizes and other attributes, which the op's `derive` function evaluates.
"""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from opgen.core.dtypes import DType, Kind
from opgen.core.terms import Term, Variable, kinds

BATCH = "..."
"""The dimension that stands for any number of axes."""

Number = bool | int | float | complex


@dataclass(frozen=True)
class Tensor:
    """`x: T[B, ..., N]`."""

    name: str
    dtype: Term
    dims: tuple[str, ...]
    repeatable: tuple[str, ...] = ()
    """The dimensions marked `?`."""
    exact: bool = False
    """Whether `...` is marked `!`."""
    default: Number | None = None
    computed: bool = False
    like: str | None = None
    """In a gradient, whose shape it has: an input that of an output of the op, and the reverse."""


@dataclass(frozen=True)
class Numeric:
    """`k: int` (i64), `eps: float` (f32: a real that does not insist on f64), `value: T`."""

    name: str
    dtype: Term
    length: int | None = None
    """The length of a tuple such as `int[2]`."""
    default: Number | tuple[Number, ...] | None = None
    computed: bool = False


@dataclass(frozen=True)
class Switch:
    """`causal: bool`, whose choices are (False, True), or `mode: "a" | "b"`."""

    name: str
    choices: tuple[bool, ...] | tuple[str, ...]
    default: bool | str | None = None
    computed: bool = False


@dataclass(frozen=True)
class Axis:
    """`axis: axis` or, with `several`, `axis: axes`."""

    name: str
    several: bool = False
    default: int | tuple[int, ...] | None = None
    """Here None is `all`, unless the parameter is `required`."""
    required: bool = False


@dataclass(frozen=True)
class Shape:
    """`shape: shape`, which gives `...`."""

    name: str
    default: tuple[int, ...] | None = None


@dataclass(frozen=True)
class DTypeChoice:
    """`dtype: dtype[T]`, which binds a variable."""

    name: str
    variable: Variable
    default: DType | None = None
    computed: bool = False
    """Whether it is `inferred` by default: see `inferred_dtype`."""


Attribute = Numeric | Switch | Axis | Shape | DTypeChoice
Parameter = Tensor | Attribute


def is_required(parameter: Parameter) -> bool:
    if isinstance(parameter, Axis):
        return parameter.required
    computed = not isinstance(parameter, Shape) and parameter.computed
    return parameter.default is None and not computed


@dataclass(frozen=True)
class Signature:
    name: str
    variables: tuple[Variable, ...]
    parameters: tuple[Parameter, ...]
    outputs: tuple[Tensor, ...]
    work: DType | None = None
    """A graph's working precision. That of a spec follows from the dtypes of each call."""

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(p for p in self.parameters if isinstance(p, Tensor))

    @cached_property
    def attributes(self) -> tuple[Attribute, ...]:
        return tuple(p for p in self.parameters if not isinstance(p, Tensor))

    @cached_property
    def axis(self) -> Axis | None:
        """An op has at most one."""
        return next((p for p in self.parameters if isinstance(p, Axis)), None)

    @cached_property
    def cotangents(self) -> tuple[Tensor, ...]:
        """In a gradient, the first inputs: what arrives at each output of the op."""
        return tuple(x for x in self.inputs if x.like)

    @property
    def wishes(self) -> tuple[Attribute, ...]:
        """In a gradient, the last parameters: whether each of its outputs is wanted."""
        return self.attributes[-len(self.outputs) :] if self.cotangents else ()

    @property
    def uses(self) -> tuple[Attribute, ...]:
        """Before those, if there are several cotangents: whether anything arrives in each."""
        count = len(self.cotangents)
        return self.attributes[: -len(self.outputs)][-count:] if count > 1 else ()

    @property
    def has_gradient(self) -> bool:
        sides = (self.inputs, self.outputs)
        return not self.cotangents and all(any(map(carries_gradient, side)) for side in sides)

    @property
    def takes_keepdims(self) -> bool:
        results = self.cotangents or self.outputs
        return self.axis is not None and any(y.dims == (BATCH,) for y in results)

    @property
    def takes_shape(self) -> bool:
        return any(isinstance(each, Shape) for each in self.parameters)

    @property
    def takes_device(self) -> bool:
        return not self.inputs


def carries_gradient(tensor: Tensor) -> bool:
    """Whether it is real or complex in some call."""
    return max(kinds(tensor.dtype)) >= Kind.REAL


def inferred_dtype(signature: Signature, attributes: Iterable[object]) -> DType:
    """What a `dtype` that is `inferred` comes to, given the value or None for each attribute."""
    for parameter, given in zip(signature.attributes, attributes, strict=True):
        value = parameter.default if given is None else given
        numbers = value if isinstance(value, tuple | list) else (value,)
        if any(isinstance(each, float) for each in numbers):
            return DType.f32
    return DType.i64


def repeats_dim(gradient: str) -> str:
    """The dimension that stands for all the axes along which this gradient's input is repeated."""
    return f"{gradient}.repeats"


def builder_name(op: str) -> str:
    """The name of an op's builder class: `LayerNormOp` for `layer_norm`."""
    joined = "".join(word[:1].upper() + word[1:] for word in op.split("_"))
    return unicodedata.normalize("NFKC", f"{joined}Op")  # as Python will read it
