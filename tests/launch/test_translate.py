"""Native code means what the same Python does, on words that do not overflow."""

import ctypes
from itertools import product
from typing import NamedTuple

import pytest

from opgen.runtime.cpu.loader import load_object
from opgen.runtime.cpu.routines import compile_routines, pack

LIMIT = 5


def native(function, arity):
    address = load_object(compile_routines({"f": function}), "f")
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + arity))(address)


def arithmetic(a, b):
    a, b = b, a
    a *= 3
    return (a - b * 2 + -a + (a >> 1)) ^ (b << 2 | a & 6)


def logic(a, b):
    chosen = 8 if (a > 0 and b != 0) or not a else 0
    return chosen + (a in (1, -2, LIMIT)) + 2 * (a <= b) + 4 * (a >= b or b == 3)


def loops(a, b):
    total = 0
    for i in range(a, b):
        step = i
        while step < LIMIT:
            step += 2
            if step == 1:
                break
            total += step
        if total > 12:
            return -total
    return total


def recursive(a, b):
    return b if a <= 0 else recursive(a - 1, b + arithmetic(a, b))


@pytest.mark.parametrize("function", [arithmetic, logic, loops, recursive])
def test_results_are_those_of_python(function):
    pairs = list(product(range(-6, 7), repeat=2))
    compiled = native(function, 2)
    assert [compiled(*pair) for pair in pairs] == [function(*pair) for pair in pairs]


class Item(NamedTuple):
    weight: int
    counts: list[int]


class Basket(NamedTuple):
    tare: int
    items: list[Item]


def weigh(basket: Basket):
    total = basket.tare if basket and basket.tare else 0
    for item in basket.items:
        total += item.weight * item.counts[1]
    return total


def test_packed_records_read_as_they_were_made():
    basket = Basket(7, [Item(2, [0, 3]), Item(-5, [9, 4])])
    packed = pack(basket)
    assert native(weigh, 1)(packed.address) == weigh(basket) == -7


def chained(a):
    return 0 < a < 9


def test_what_is_outside_the_subset_is_refused():
    with pytest.raises(SyntaxError, match="chained cannot be native: 0 < a < 9"):
        native(chained, 1)
