"""What arrives at a value in the reverse pass: a product, and where it counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

from opgen.ir.nodes import Const, Fold, Node, Reduce, Size, apply

ZERO, ONE = Const(0.0), Const(1.0)

_MOST_FACTORS = 8
"""A longer product is multiplied out, so that a chain of ops takes linear time."""


class Factor(NamedTuple):
    node: Node
    divides: bool = False


@dataclass(frozen=True)
class Cotangent:
    """Its factors stay apart, so that those which a sum does not vary can be taken out of it.

    It is exactly 0 where it is not `live`, whatever the factors are there. Masking only at the
    `where` that did not choose a branch would leave the branch's own slopes to make 0 * NaN.
    """

    factors: tuple[Factor, ...]
    live: Node | None = None
    """None for everywhere."""
    masked: bool = False
    """Whether the product is itself 0 where it is not live."""
    negated: bool = False

    @classmethod
    def of(cls, value: Node, live: Node | None = None) -> Cotangent:
        """From a value that is 0 where it is not live."""
        return cls((Factor(value),), live, masked=True)

    @cached_property
    def product(self) -> Node:
        product = _multiplied(self.factors)
        return apply("negative", product) if self.negated else product

    @cached_property
    def value(self) -> Node:
        if self.live is None or self.masked:
            return self.product
        return apply("where", self.live, self.product, ZERO)

    def times(self, node: Node, *, divides: bool = False) -> Cotangent:
        long = len(self.factors) >= _MOST_FACTORS
        factors = (Factor(_multiplied(self.factors)),) if long else self.factors
        return replace(self, factors=(*factors, Factor(node, divides)), masked=False)

    def negative(self) -> Cotangent:
        return replace(self, negated=not self.negated)

    def where(self, condition: Node) -> Cotangent:
        live = condition if self.live is None else apply("bitwise_and", self.live, condition)
        return replace(self, live=live, masked=False)

    def replaced(self, product: Node) -> Cotangent:
        return Cotangent((Factor(product),), self.live)

    def summed(self, dims: Iterable[str]) -> Cotangent:
        over = frozenset(dims)
        if not over:
            return self
        if self.live is not None and self.live.dims & over:
            anywhere = Reduce(Fold.MAX, self.live, tuple(sorted(self.live.dims & over)))
            return Cotangent(_sum(self.value, over), anywhere, masked=True)
        varying = [factor for factor in self.factors if factor.node.dims & over]
        steady = [factor for factor in self.factors if factor not in varying]
        total = _sum(_multiplied(varying), over) if varying else _sizes(over)
        return replace(self, factors=(*total, *steady))


Message = tuple[Node, Cotangent, frozenset[str]]
"""A value, what is sent to it, and the dimensions at each point of which that is sent."""


def total(parts: Sequence[Cotangent]) -> Cotangent:
    """Of what a value's users send it."""
    terms = [part if n == 1 else part.times(Const(float(n))) for part, n in Counter(parts).items()]
    if len(terms) == 1:
        return terms[0]
    value = terms[0].value
    for term in terms[1:]:
        name, size = ("subtract", term.negative()) if term.negated else ("add", term)
        value = apply(name, value, size.value)
    lives = [term.live for term in terms if term.live is not None]
    anywhere = len(lives) < len(terms)
    return Cotangent.of(value, None if anywhere else reduce(partial(apply, "bitwise_or"), lives))


def _multiplied(factors: Sequence[Factor]) -> Node:
    first, *others = (Factor(ONE), *factors) if factors[0].divides else factors
    product = first.node
    for node, divides in others:
        product = apply("divide" if divides else "multiply", product, node)
    return product


def _sum(value: Node, over: frozenset[str]) -> tuple[Factor, ...]:
    along = tuple(sorted(over & value.dims))
    return Factor(Reduce(Fold.SUM, value, along) if along else value), *_sizes(over - value.dims)


def _sizes(dims: frozenset[str]) -> tuple[Factor, ...]:
    return tuple(Factor(Size(dim)) for dim in sorted(dims))
