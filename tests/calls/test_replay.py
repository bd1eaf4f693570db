"""New numbers give the cells that binding the call afresh would give."""

import itertools

import numpy as np
import pytest

from opgen import DTypeError, ShapeError, ops
from opgen.core.dtypes import DType
from opgen.core.signature import Numeric, Signature, Switch, Tensor
from opgen.runtime.binding.replay import Replay
from opgen.runtime.op import Operator
from opgen.runtime.scalars import exp

X = np.ones((2, 3), np.float32)


def derive_defaults(call):
    n = call.attribute("n")
    call.default("scale", exp(n))
    call.default("pair", n + 1, n * 2)
    call.default("odd", n % 2 == 1)
    call.default("bias", call.attribute("scale") / 3)
    call.specialize("odd", call.chosen("odd"))
    call.locate("shift", n // 4)
    call.send("sum", call.attribute("pair", 0) - call.cast(call.attribute("pair", 1), DType.u8))


DEFAULTS = Operator(
    ops.AddOp.operator.package,
    Signature(
        "defaults",
        (),
        (
            Tensor("bias", DType.f32, (), computed=True),
            Numeric("n", DType.i64),
            Numeric("scale", DType.f32, computed=True),
            Numeric("pair", DType.i64, length=2, computed=True),
            Switch("odd", (False, True), computed=True),
        ),
        (Tensor("y", DType.f32, ()),),
    ),
    derive_defaults,
    lambda tiler: None,
)

CASES = {
    "adamw_step": (
        ops.AdamwStepOp.operator,
        (X,) * 4,
        ([1, 2, 0, 900, 2**70], [0.1, -0.0], [(0.9, 0.99), (0.0, 0.5), (0.5, 1.0)], [1e-8], [None]),
    ),
    "one number for two": (
        ops.AdamwStepOp.operator,
        (X,) * 4,
        ([3], [0.1], [0.9, 0.5, 2.0], [None], [0.0, 0.5]),
    ),
    "dropout": (ops.DropoutOp.operator, (X,), ([0, -1, 2**63 - 1], [0.5, 0.0, 1.0, np.nan])),
    "defaults": (DEFAULTS, (None,), ([200, 202, 201, 204, 2**70], [None], [None], [None])),
}


@pytest.mark.parametrize("name", CASES)
def test_a_replay_agrees_with_a_fresh_call(name):
    operator, tensors, pools = CASES[name]

    def afresh(attributes):
        call = operator.inspect(tensors, attributes, False)
        return call, call.geometry(call.outputs())

    choices = list(itertools.product(*pools))
    first, geometry = afresh(choices[0])
    replay, fitted = Replay(first), 0
    for attributes in choices * 2:
        try:
            call, other = afresh(attributes)
        except (DTypeError, ShapeError):
            other = None
        expected = tuple(cell.value for cell in call.cells()) if other == geometry else None
        assert repr(replay.cells(attributes)) == repr(expected), attributes
        fitted += expected is not None
    assert 2 < fitted < 2 * len(choices)
