"""The host's arithmetic is the language's."""

import itertools
import math

import numpy as np
import pytest

from opgen.core.dtypes import DType
from opgen.core.primitives import PRIMITIVES
from opgen.runtime import scalars
from opgen.runtime.scalars import convert, lift

VALUES = [
    True,
    0,
    2,
    -7,
    2**62 + 1,
    -(2**63),
    -0.0,
    2.5,
    2.0**62,
    1e308,
    math.inf,
    math.nan,
    1 - 2j,
]


def function_of(primitive):
    if primitive.symbol in (None, "**"):  # Generated code spells a power as a call.
        return getattr(scalars, primitive.name)
    return eval(
        f"lambda a: {primitive.symbol}a"
        if primitive.arity == 1
        else f"lambda a, b: a {primitive.symbol} b"
    )


@pytest.mark.parametrize("primitive", PRIMITIVES.values(), ids=PRIMITIVES)
def test_each_primitive_gives_what_the_table_gives_in_f64(primitive):
    function = function_of(primitive)
    fitting = [value for value in VALUES if lift(value).type.kind <= primitive.ceiling]
    pools = [[False, True]] * primitive.conditions
    pools += [fitting] * (primitive.arity - primitive.conditions)
    for values in itertools.product(*pools):
        types = [lift(value).type for value in values]
        expected = primitive.evaluate(list(map(np.asarray, values)), types, DType.f64).item()
        # With a literal first, an operator goes through its reflection.
        result = function(*values[:-1], lift(values[-1]))
        assert repr(result.value) == repr(expected), values
        assert result.type is primitive.result_type(types, DType.f32)


def test_a_cast_rounds_and_a_widening_does_not():
    assert convert(lift(1 / 7), DType.f16, rounds=True).value == 0.142822265625
    assert convert(lift(1 / 7), DType.f16, rounds=False).value == 1 / 7
    assert convert(lift(300), DType.u8, rounds=False).value == 44
    assert convert(lift(1e30), DType.i8, rounds=True).value == 127
    assert repr(convert(lift(3), DType.f64, rounds=False)) == "Scalar(3.0, 'float64')"


def test_a_scalar_has_no_truth_value():
    with pytest.raises(TypeError, match="no truth value"):
        bool(lift(1) > 0)
