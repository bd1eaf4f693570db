"""Seeded test data, in several styles."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from opgen.core.arithmetic import Array, make_complex
from opgen.core.dtypes import DType, Kind, limits, real_of
from opgen.core.primitives import Result
from opgen.ir.nodes import Apply, Fold, Index, Input, Node, Read, Reduce, Scatter
from opgen.ir.op import Op
from opgen.ir.walk import postorder

ATTEMPTS = 5
"""At positions that are all in bounds."""

_BULK, _EDGE, _CORNER = 3.0, 4.0, 4.5


@dataclass(frozen=True)
class Style:
    """Makes values out of scores, which are normal but for the outliers that `_scores` plants."""

    name: str
    real: Callable[[Array], Array]
    true_above: float = 0.0
    moderate: bool = True
    """Whether any sound `reference` can be expected to agree with the spec on such values."""
    specials: Callable[[int], float] = lambda longest: 0.0
    """The share of special values, given the length of the op's longest fold."""


def _near_one(scores: Array) -> Array:
    """So near that the product of them all stays in range."""
    return np.asarray(np.sign(scores) * np.exp((np.abs(scores) - 0.8) * min(0.3, 20 / scores.size)))


SIGNED = Style("signed", lambda z: 1.5 * z)
POSITIVE = Style("positive", lambda z: np.exp(z / 2), -_BULK)
NEGATIVE = Style("negative", lambda z: -np.exp(z / 2), _BULK)
WIDE = Style("wide", lambda z: np.sign(z) * 10 ** (3 * np.abs(z) - 3), moderate=False)
FRACTIONS = Style("fractions", lambda z: z / (_CORNER + 0.1))
PROBABILITIES = Style("probabilities", lambda z: 0.5 + z / (2 * _CORNER + 0.2))
NEAR_ONE = Style("near 1 and -1", _near_one)
WHOLE = Style("whole", np.rint)
"""Sums and products of these are exact, and ties are common."""
HALF_ZEROS = Style("half zeros", lambda z: np.where(z > 0, 1 + z, 0), moderate=False)
MANY_ZEROS = Style("many zeros", lambda z: np.where(np.abs(z) > _BULK, z, 0), _BULK, False)
FEW_ZEROS = Style("few zeros", lambda z: np.where(np.abs(z) > _BULK, 0, 4 + z), -_BULK, False)
"""An op that asks which numbers are 0 is a constant on all other data."""
MANY_SPECIALS = Style("many special values", SIGNED.real, 0, False, lambda longest: 0.4)
FEW_SPECIALS = Style("few special values", SIGNED.real, 0, False, lambda longest: 0.5 / longest)
WHOLE_AND_SPECIAL = replace(FEW_SPECIALS, name="whole and special", real=WHOLE.real)

OPENINGS = (SIGNED, SIGNED, NEGATIVE, SIGNED, POSITIVE, SIGNED, WIDE)
"""Cases take these in turn. Data of one sign finds a maximum that is padded with zeros."""
FALLBACKS = (
    *(SIGNED, POSITIVE, FRACTIONS, PROBABILITIES, NEAR_ONE, WIDE),
    *(HALF_ZEROS, MANY_ZEROS, FEW_ZEROS),
)
"""Tried in order, where a case's first style says little about the op."""


def draw(
    rng: np.random.Generator, shape: tuple[int, ...], dtype: DType, style: Style, longest: int
) -> Array:
    if math.prod(shape) == 0:
        return np.zeros(shape, dtype.numpy)
    if dtype.kind is Kind.COMPLEX:
        return make_complex(*(draw(rng, shape, real_of(dtype), style, longest) for _ in range(2)))
    scores = _scores(rng, shape)
    if dtype.kind is Kind.BOOL:
        return np.asarray(scores > style.true_above)
    low, high = limits(dtype)
    values = style.real(scores)
    specials = [np.nan, np.inf, -np.inf, 0.0, -0.0]
    if dtype.kind is Kind.INT:
        whole = np.rint(values * rng.choice([1.5, 15])).astype(np.int64)
        values = (whole if low else np.abs(whole)).clip(low, high)
        specials = [low, high, 0, 1, max(low, -1)]
    chosen = rng.random(shape) < style.specials(longest)
    with np.errstate(over="ignore"):
        return np.where(chosen, rng.choice(specials, shape), values).astype(dtype.numpy)


def _scores(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Half of all lines end in an outlier, or else a maximum that drops its tail would pass."""
    scores = np.asarray(np.clip(rng.standard_normal(shape), -_BULK, _BULK))
    for axis in (axis for axis, size in enumerate(shape) if size > 3):
        ends = np.moveaxis(scores, axis, 0)[-1:]
        outliers = rng.choice([-1, 1], ends.shape) * rng.uniform(_BULK + 0.2, _EDGE, ends.shape)
        np.copyto(ends, outliers, where=rng.random(ends.shape) < 0.5)
    if scores.size > 3:
        scores.flat[-1] = rng.choice([-_CORNER, _CORNER])
    return scores


@dataclass(frozen=True)
class Aim:
    """An input's values are positions along a dimension."""

    dim: str
    may_miss: bool
    """Whether the spec says what a position outside the dimension gives."""


def aims(op: Op) -> dict[str, list[Aim]]:
    """The inputs that positions are computed from, or that are compared with an index."""
    found: dict[str, list[Aim]] = {}

    def note(position: Node, aim: Aim) -> None:
        for node in postorder([position], _sources):
            if isinstance(node, Input):
                found.setdefault(node.name, []).append(aim)

    for node in postorder(op.outputs.values()):
        if isinstance(node, Read):
            for dim, position in zip(node.along, node.positions, strict=True):
                note(position, Aim(dim, node.fallback is not None))
        elif isinstance(node, Scatter):
            note(node.position, Aim(node.into, not node.checked))
        elif isinstance(node, Apply) and node.primitive.result is Result.BOOL:
            for index in (each for each in node.children if isinstance(each, Index)):
                note(node, Aim(index.dim, False))
    return found


def _sources(node: Node) -> tuple[Node, ...]:
    """What decides how large a position is, as opposed to which one is taken."""
    if isinstance(node, Reduce) and node.fold in (Fold.ARGMAX, Fold.ARGMIN):
        return ()
    if isinstance(node, Read):
        return (node.value,)
    return node.children[node.primitive.conditions :] if isinstance(node, Apply) else node.children


def span(size: int, may_miss: bool, attempt: int) -> tuple[int, int]:
    """The range to draw positions from. Each attempt is likelier to cause no IndexError."""
    first = (-2, size + 2) if may_miss else (0, size)
    return (first, (0, size), (0, size // 2), (0, 2), (0, 1))[attempt]


def positions(
    rng: np.random.Generator, shape: tuple[int, ...], dtype: DType, span: tuple[int, int]
) -> Array:
    low, high = limits(dtype)
    first = max(span[0], low)
    last = max(min(span[1] - 1, high), first)
    values = np.asarray(rng.uniform(first, last + (dtype.kind <= Kind.INT), shape))
    values.flat[-1:] = last
    return (np.floor(values) if dtype.kind <= Kind.INT else values).astype(dtype.numpy)
