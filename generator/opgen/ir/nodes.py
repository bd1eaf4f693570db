"""The nodes of the expression graph.

Nodes are interned: equal nodes are one object, so `is` compares graphs and a common subexpression
exists once. A node is a function of its named dimensions, `dims`, and has a value type, `type`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cache
from typing import Any, Self, dataclass_transform
from weakref import WeakValueDictionary

from opgen.core.dtypes import DType
from opgen.core.primitives import PRIMITIVES, Primitive
from opgen.core.signature import Number
from opgen.core.terms import Promoted, Term, promoted


class Fold(StrEnum):
    """How a reduction, scan or scatter combines values. On bools, MAX is `any` and MIN is `all`."""

    SUM = "sum"
    PROD = "prod"
    MAX = "max"
    MIN = "min"
    ARGMAX = "argmax"
    ARGMIN = "argmin"

    def result_term(self, operand: Term) -> Promoted:
        if self in (Fold.ARGMAX, Fold.ARGMIN):
            return promoted(DType.i64)
        return promoted(operand, DType.i64 if self in (Fold.SUM, Fold.PROD) else DType.bool)


_LIVE: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
class _Interned(type):
    """Makes each node class a frozen dataclass whose equal instances are one object."""

    def __init__(cls, *args: Any) -> None:
        super().__init__(*args)
        dataclass(frozen=True, eq=False, repr=False)(cls)  # type: ignore[arg-type]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        node = super().__call__(*args, **kwargs)
        # By their text, 0, 0.0, -0.0 and False differ, and NaN equals itself.
        key = (repr(node.value),) if isinstance(node, Const) else tuple(node.fields.values())
        return _LIVE.setdefault((cls, *key), node)


@cache
def _field_names(cls: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(cls) if each.init)


class Node(metaclass=_Interned):
    children: tuple[Node, ...] = field(init=False)
    dims: frozenset[str] = field(init=False)
    type: Promoted = field(init=False)
    uniform: bool = field(init=False)
    """Depends only on literals, sizes and attributes, so the host computes it once, in f64."""

    def __post_init__(self) -> None:
        held = (each for value in self.fields.values() for each in _elements(value))
        children = tuple(each for each in held if isinstance(each, Node))
        object.__setattr__(self, "children", children)
        object.__setattr__(self, "dims", self._dims())
        object.__setattr__(self, "type", promoted(self._type()))
        constant = isinstance(self, Const | Size | Attribute | Chosen | Apply | Cast)
        object.__setattr__(self, "uniform", constant and all(c.uniform for c in children))

    def __repr__(self) -> str:
        shown = (repr(v) for v in self.fields.values() if not isinstance(v, Node | tuple))
        return f"<{type(self).__name__} {' '.join(shown)}>"

    @property
    def fields(self) -> dict[str, Any]:
        """The arguments that make this node."""
        return {name: getattr(self, name) for name in _field_names(type(self))}

    @property
    def storage(self) -> Term:
        """The narrowest dtype known to hold the value; its limits are what `max` of nothing is."""
        return self.type

    def with_children(self, children: Sequence[Node]) -> Self:
        if tuple(children) == self.children:
            return self
        supply = iter(children)

        def swap(value: object) -> object:
            if isinstance(value, tuple):
                return tuple(map(swap, value))
            return next(supply) if isinstance(value, Node) else value

        return type(self)(*map(swap, self.fields.values()))

    def _dims(self) -> frozenset[str]:
        return frozenset().union(*(child.dims for child in self.children))

    def _type(self) -> Term:
        raise NotImplementedError


def _elements(value: object) -> tuple[object, ...]:
    return value if isinstance(value, tuple) else (value,)


class Const(Node):
    """A literal. An integer is within i64; a real keeps its f64 digits until it meets a value."""

    value: Number

    def _type(self) -> Term:
        dtypes = {bool: DType.bool, int: DType.i64, float: DType.f32, complex: DType.c64}
        return dtypes[type(self.value)]


class Size(Node):
    """A dimension's size; for `...`, the product of its axes."""

    dim: str

    def _type(self) -> Term:
        return DType.i64


class Attribute(Node):
    """A number parameter, or one element of a tuple parameter."""

    name: str
    dtype: Term
    element: int | None = None

    def _type(self) -> Term:
        return self.dtype


class Chosen(Node):
    """Whether a switch has this choice. A bool switch `s` is `Chosen("s", True)`."""

    name: str
    choice: bool | str

    def _type(self) -> Term:
        return DType.bool


class Input(Node):
    """A tensor parameter."""

    name: str
    dtype: Term
    shape: tuple[str, ...]

    @property
    def storage(self) -> Term:
        return self.dtype

    def _dims(self) -> frozenset[str]:
        return frozenset(self.shape)

    def _type(self) -> Term:
        return self.dtype


class Index(Node):
    """The position along a dimension; for `...`, the row-major position."""

    dim: str

    def _dims(self) -> frozenset[str]:
        return frozenset({self.dim})

    def _type(self) -> Term:
        return DType.i64


class Apply(Node):
    """A pointwise primitive."""

    primitive: Primitive
    arguments: tuple[Node, ...]

    def __repr__(self) -> str:
        return f"<Apply {self.primitive.name}>"

    def _type(self) -> Term:
        return self.primitive.result_term([argument.type for argument in self.arguments])


class Cast(Node):
    """Converts to a dtype.

    With `rounds` false it only widens, or wraps an integer, as at the output of an inlined op.
    """

    value: Node
    dtype: Term
    rounds: bool = True

    @property
    def storage(self) -> Term:
        return self.dtype

    def _type(self) -> Term:
        return self.dtype if self.rounds else promoted(self.dtype, self.value.type)


class Read(Node):
    """`value[along[0] = positions[0], ..., else fallback]`.

    With no fallback, a position outside its dimension is an IndexError if the read is `checked`,
    and otherwise gives an unspecified value without touching memory.
    """

    value: Node
    along: tuple[str, ...]
    positions: tuple[Node, ...]
    fallback: Node | None = None
    checked: bool = True
    inside: bool = False
    """Proved to be in bounds at every point of its dimensions, under no condition of a `where`."""

    @property
    def storage(self) -> Term:
        return self.type if self.fallback else self.value.storage

    def _dims(self) -> frozenset[str]:
        return (self.value.dims - set(self.along)).union(*(c.dims for c in self.children[1:]))

    def _type(self) -> Term:
        return promoted(self.value.type, self.fallback.type if self.fallback else DType.bool)


class Reduce(Node):
    """Folds `value` over dimensions, along which it is repeated if it lacks them."""

    fold: Fold
    value: Node
    over: tuple[str, ...]

    @property
    def storage(self) -> Term:
        return self.value.storage if self.fold in (Fold.MAX, Fold.MIN) else self.type

    def _dims(self) -> frozenset[str]:
        return self.value.dims - set(self.over)

    def _type(self) -> Term:
        return self.fold.result_term(self.value.type)


class Scan(Node):
    """The running fold along a dimension. With `decay`, a sum is `h = decay * h + value`."""

    fold: Fold
    value: Node
    along: str
    decay: Node | None = None

    def _dims(self) -> frozenset[str]:
        return super()._dims() | {self.along}

    def _type(self) -> Term:
        return self.fold.result_term(promoted(*(child.type for child in self.children)))


class Scatter(Node):
    """Folds `value` over dimensions, each element into position `position` of `into`.

    Neither operand has the dimension `into`, unless it is among `over`. A position outside it is
    an IndexError if the scatter is `checked`, and is otherwise dropped.
    """

    fold: Fold
    value: Node
    over: tuple[str, ...]
    into: str
    position: Node
    checked: bool = True

    def _dims(self) -> frozenset[str]:
        return (super()._dims() - set(self.over)) | {self.into}

    def _type(self) -> Term:
        return self.fold.result_term(self.value.type)


def apply(name: str, *arguments: Node | Number) -> Apply:
    """The primitive of this name, applied to nodes or literals."""
    nodes = tuple(each if isinstance(each, Node) else Const(each) for each in arguments)
    return Apply(PRIMITIVES[name], nodes)
