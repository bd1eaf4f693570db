"""The errors of the vector math, in units in the last place. Run with -s to see them."""

import os
from functools import cache

import mpmath
import numpy as np
import pytest
import scipy.special

from opgen.core.dtypes import DType
from opgen.core.primitives import PRIMITIVES
from opgen.runtime.lanes.pointwise import apply

DENSITY = int(os.environ.get("OPGEN_ACCURACY_DENSITY", "1"))
LIMITS = {
    **dict.fromkeys(["exp", "exp2", "log", "log2", "log1p", "sin", "cos", "rsqrt"], 2),
    **dict.fromkeys(["acos", "atan", "power"], 2),
    **dict.fromkeys(["expm1", "log10", "tan", "asin", "atan2", "sinh", "cosh", "tanh"], 4),
    **dict.fromkeys(["asinh", "acosh", "atanh", "erf", "erfc"], 4),
}
IN_MPMATH = {
    "log2": lambda x: mpmath.log(x, 2),
    "exp2": lambda x: 2**x,
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
}


def draw(dtype, size, rng):
    """Any bits at all; ranges that end where some function does; and the hardest angles."""
    bits = np.frombuffer(rng.bytes(size * dtype.itemsize), dtype.numpy)
    spans = [rng.uniform(-end, end, size) for end in (0.1, 1, 2, 4, 11, 28, 105, 746, 2e5)]
    angles = np.rint(2 ** rng.uniform(0, 32, size)) * (np.pi / 2)
    near_one = 1 + rng.uniform(-1, 1, size) ** 9
    return np.concatenate([bits[np.isfinite(bits)], *spans, angles, near_one]).astype(dtype.numpy)


def exactly(name, *point):
    """A value in f64 and what is left of it, or NaN where it is not a real that f64 holds."""
    if name.startswith("erf") and abs(point[0]) > 30:
        return getattr(scipy.special, name)(*point), 0
    with mpmath.workprec(100):
        value = (IN_MPMATH.get(name) or getattr(mpmath, name))(*map(mpmath.mpf, point))
        return float(value), float(value - float(value))


@cache
def cases(name, dtype):
    """Arguments at which the result is finite, and the result as the sum of two f64."""
    rng = np.random.default_rng(0)
    x = draw(dtype, DENSITY * (10_000 if dtype is DType.f32 else 120), rng)
    with np.errstate(all="ignore"):
        arguments = [x, rng.permutation(x)][: PRIMITIVES[name].arity]
        if name == "power":
            reach = np.log(np.finfo(x.dtype).max) * rng.uniform(-1, 1, len(x))
            arguments = [np.abs(x), (reach / np.log(np.abs(x))).astype(x.dtype)]
        function = getattr(scipy.special, name) if "erf" in name else PRIMITIVES[name].numpy
        rough = function(*(argument.astype(np.float64) for argument in arguments))
        finite = np.isfinite(rough.astype(x.dtype)) & np.isfinite(arguments[-1])
    arguments = [argument[finite] for argument in arguments]
    if dtype is DType.f32:
        return arguments, rough[finite], 0
    points = zip(*(argument.tolist() for argument in arguments), strict=True)
    return arguments, *np.array([exactly(name, *point) for point in points]).T


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
@pytest.mark.parametrize("name", LIMITS)
def test_error_is_within_its_limit(target, name, dtype, request):
    arguments, high, low = cases(name, dtype)
    (got,) = target.run(lambda *lanes: [apply(name, *lanes)], arguments, count=2)
    errors = np.abs(got - high - low) / np.spacing(np.abs(high).astype(dtype.numpy))
    worst = errors.argmax()
    print(f"\n{request.node.callspec.id}: {errors[worst]:.2f} at {[x[worst] for x in arguments]}")
    assert errors[worst] <= LIMITS[name]


def test_every_elementary_function_has_a_limit():
    costly = {name for name, entry in PRIMITIVES.items() if entry.costly}
    assert costly - LIMITS.keys() == {"sqrt", "floor_divide", "remainder"}  # which are exact


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
def test_bounded_functions_stay_in_bounds(target, dtype):
    x = np.linspace(-10 * np.pi, 10 * np.pi, 60_001, dtype=dtype.numpy)
    *odd, erfc = target.run(
        lambda x: [apply(f, x) for f in ("sin", "cos", "tanh", "erf", "erfc")], [x]
    )
    assert np.abs(odd).max(axis=1).tolist() == [1] * 4
    assert (erfc.min(), erfc.max()) == (0, 2)


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
def test_exp_overflows_and_vanishes_however_far_out(target, dtype):
    x = np.geomspace(1100, np.finfo(dtype.numpy).max / 1.01, 20_000).astype(dtype.numpy)
    results = target.run(lambda x: [apply(f, y) for y in (x, -x) for f in ("exp", "exp2")], [x])
    assert [np.unique(result).tolist() for result in results] == [[np.inf]] * 2 + [[0]] * 2


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
def test_the_values_that_everyone_knows_are_exact(target, dtype):
    zero, n = np.zeros(200, dtype.numpy), np.arange(-100, 100, dtype=dtype.numpy)
    *ones, powers, exponents = target.run(
        lambda zero, n: [
            *(apply(f, zero) for f in ("exp", "cos", "cosh", "erfc")),
            apply("exp2", n),
            apply("log2", apply("exp2", n)),
        ],
        [zero, n],
    )
    np.testing.assert_array_equal(ones, 1)
    np.testing.assert_array_equal(powers, np.ldexp(1.0, n.astype(int)))
    np.testing.assert_array_equal(exponents, n)


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
def test_real_quotients_and_remainders_are_numpys(cpu, dtype):
    rng = np.random.default_rng(0)
    b = draw(dtype, 2000, rng)
    with np.errstate(all="ignore"):
        multiples = b * np.rint(2 ** rng.uniform(0, 56, len(b))).astype(b.dtype)
        a = np.concatenate([rng.permutation(b), multiples, np.nextafter(multiples, 0)])
        expected = np.divmod(a, b := np.tile(b, 3))
    found = cpu.run(lambda a, b: [apply(f, a, b) for f in ("floor_divide", "remainder")], [a, b])
    np.testing.assert_array_equal(found, expected)


def test_sin_and_cos_of_one_angle_share_their_work(other_cpu):
    def count(*names):
        machine = other_cpu("sse2 avx avx2 fma", "x86_64-unknown-linux-gnu")
        module, _ = machine.compile(
            lambda x: [apply(f, x) for f in names], [DType.f32], DType.f32, 8
        )
        return str(module.get_function("kernel")).count("@llvm.fma")

    assert count("sin", "cos") == count("sin") > 0
