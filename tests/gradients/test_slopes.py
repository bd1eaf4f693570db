"""Each primitive's derivative, on the interpreter, against central differences."""

import numpy as np
import pytest

from opgen.core.dtypes import DType, Kind
from opgen.core.primitives import PRIMITIVES, Result
from opgen.core.signature import Signature, Tensor
from opgen.differentiate import gradient_of
from opgen.differentiate.slopes import FLAT, SLOPES
from opgen.ir.interpreter import evaluate
from opgen.ir.nodes import Input, apply
from opgen.ir.op import Op

POINTS, STEP = 200, 1e-6
GIVES_REALS = [
    p for p in PRIMITIVES.values() if p.ceiling >= Kind.REAL and p.result is not Result.BOOL
]
CASES = [
    pytest.param(p, dtypes, id="-".join([p.name, *(each.name for each in dtypes)]))
    for p in GIVES_REALS
    for count in [p.arity - p.conditions]
    for dtypes in dict.fromkeys(
        [(DType.f64,) * count, (DType.c128,) * count, (DType.f64, DType.c128, DType.f64)[:count]]
    )
    if max(each.kind for each in dtypes) <= p.ceiling and p.name != "detach"
]


def test_each_primitive_has_a_slope_or_is_flat():
    assert sorted([*SLOPES, *FLAT]) == sorted(p.name for p in GIVES_REALS)


def drawn(rng, dtype):
    if dtype is DType.bool:
        return rng.random(POINTS) < 0.5
    # Next to a pole at 0, it is the differences that are wrong.
    real, imag = rng.uniform(0.05, 2, (2, POINTS)) * rng.choice([-1, 1], (2, POINTS))
    return real + 1j * imag if dtype is DType.c128 else real


@pytest.mark.parametrize(("primitive", "dtypes"), CASES)
def test_a_slope(primitive, dtypes):
    dtypes = (DType.bool,) * primitive.conditions + dtypes
    inputs = tuple(Tensor(name, dtype, ("N",)) for name, dtype in zip("abc", dtypes, strict=False))
    node = apply(primitive.name, *(Input(x.name, x.dtype, x.dims) for x in inputs))
    y = Tensor("y", primitive.result_type(dtypes, DType.f64), ("N",))
    op = Op(Signature("f", (), inputs, (y,)), (), {"y": node})
    rng = np.random.default_rng(0)
    data = {x.name: drawn(rng, x.dtype) for x in inputs} | {"y_grad": drawn(rng, y.dtype)}

    def slope(name, step):
        ends = (data | {name: data[name] + side * step} for side in (1, -1))
        high, low = (evaluate(op, {"N": POINTS}, end, {}, {}, DType.f64)["y"] for end in ends)
        return ((high - low) * data["y_grad"].conj()).real / (2 * STEP)

    gradients = evaluate(gradient_of(op), {"N": POINTS}, data, {}, {}, DType.f64)
    for x in inputs[primitive.conditions :]:
        expected = slope(x.name, STEP)
        if x.dtype is DType.c128:
            expected = expected + 1j * slope(x.name, 1j * STEP)
        defined = np.isfinite(expected)
        assert defined.sum() > POINTS / 8
        got = gradients[f"{x.name}_grad"]
        np.testing.assert_allclose(got[defined], expected[defined], rtol=1e-5, atol=1e-7)
