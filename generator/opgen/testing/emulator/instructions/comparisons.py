"""Comparisons and selection."""

from collections.abc import Callable

import numpy as np

from opgen.testing.emulator.decoder import FLOATS, INTEGERS, UNTYPED, Decoder, Handler
from opgen.testing.emulator.instructions.floats import flush
from opgen.testing.emulator.machine import Machine, Step
from opgen.testing.emulator.syntax import Group
from opgen.testing.emulator.values import TYPES, Array, is_float

_Relations = dict[str, Callable[[Array, Array], Array]]

_EQUALITY: _Relations = {"eq": np.equal, "ne": np.not_equal}
_SIGNED: _Relations = _EQUALITY | {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED: _Relations = _SIGNED | {
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
}
_FLOAT: _Relations = _SIGNED | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
_COMBINERS: _Relations = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_COMPARABLE = (*UNTYPED, *INTEGERS, *FLOATS)


def _relation(decoder: Decoder, type_: str) -> Callable[[Array, Array], Array]:
    table = _FLOAT if is_float(type_) else {"b": _EQUALITY, "s": _SIGNED, "u": _UNSIGNED}[type_[0]]
    relation = table[decoder.require(table)]
    if is_float(type_) and decoder.flag("ftz"):
        return lambda a, b: relation(flush(a), flush(b))
    return relation


def _set_predicate(decoder: Decoder) -> Step:
    type_ = decoder.require(_COMPARABLE)
    relation = _relation(decoder, type_)
    combiner = decoder.take(*_COMBINERS)
    target, left, right, *rest = decoder.operands(4 if combiner else 3)
    if not combiner and not isinstance(target, Group):
        return decoder.apply(relation, "pred", (type_, type_))
    targets = target.items if isinstance(target, Group) else (target,)
    writers = [decoder.writer(each, "pred") for each in targets]
    a, b = decoder.reader(left, type_), decoder.reader(right, type_)
    others = [decoder.reader(each, "pred") for each in rest]

    def step(machine: Machine) -> None:
        holds = relation(a(machine), b(machine))
        results = [holds, ~holds]
        if combiner:
            results = [_COMBINERS[combiner](each, others[0](machine)) for each in results]
        for write, result in zip(writers, results, strict=False):
            write(machine, result)

    return step


def _set(decoder: Decoder) -> Step:
    result = decoder.require(_COMPARABLE)
    type_ = decoder.require(_COMPARABLE)
    relation = _relation(decoder, type_)
    true, false = np.array([[1 if is_float(result) else -1], [0]]).astype(TYPES[result])
    return decoder.apply(lambda a, b: _choose(true, false, relation(a, b)), result, (type_, type_))


def _choose(a: Array, b: Array, condition: Array) -> Array:
    if len(condition) == 1:
        return a if condition[0] else b
    return np.where(condition, a, b)


def _select(decoder: Decoder) -> Step:
    type_ = decoder.require((*UNTYPED, *INTEGERS, "f32", "f64"))
    return decoder.apply(_choose, type_, (type_, type_, "pred"))


HANDLERS: dict[str, Handler] = {"setp": _set_predicate, "set": _set, "selp": _select}
