"""Float instructions against rational arithmetic, bit for bit."""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from opgen.testing.emulator.values import TYPES, bits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
MODES = ("rn", "rz", "rm", "rp")
NAN, INF = math.nan, math.inf


def rounded(exact, type_, mode):
    info = ml_dtypes.finfo(TYPES[type_])
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > size
    unit = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    away = mode == ("rp" if exact > 0 else "rm")
    size = (round if mode == "rn" else math.ceil if away else math.floor)(size / unit) * unit
    if size > float(info.max):
        size = INF if away or mode == "rn" else info.max
    return -float(size) if exact < 0 else float(size)


def sample(type_, seed, count=300):
    """Any finite bits; ordinary values; and short ones, whose results often tie."""
    rng, dtype = np.random.default_rng(seed), TYPES[type_]
    wild = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    places = rng.integers(0, ml_dtypes.finfo(dtype).nmant + 2, count)
    short = (1 + 2.0**-places) * rng.choice([-3, -1, 1, 2.0**-24, 2.0**-53], count)
    tiny = rng.normal(size=count) * float(ml_dtypes.finfo(dtype).smallest_normal) ** 0.5
    values = np.concatenate(
        [wild, np.array([*rng.normal(size=count), *short, *tiny]).astype(dtype)]
    )
    return np.where(np.isfinite(values) & (values != 0), values, np.ones(1, dtype))


def assert_same(actual, expected):
    expected = np.array(expected).astype(actual.dtype)
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), ~is_number)
    np.testing.assert_array_equal(bits(actual)[is_number], bits(expected)[is_number])


def assert_rounded(actual, function, operands, type_, mode):
    rows = zip(*(operand.astype(np.float64).tolist() for operand in operands), strict=True)
    exact = [function(*map(Fraction, row)) for row in rows]
    zero = -0.0 if mode == "rm" else 0.0
    assert_same(actual, [rounded(value, type_, mode) if value else zero for value in exact])


FORMATS = [(t, m) for t in ("f32", "f64") for m in MODES] + [("f16", "rn"), ("bf16", "rn")]


@pytest.mark.parametrize(("type_", "mode"), FORMATS)
def test_arithmetic_is_rounded_once(evaluate, type_, mode):
    operands = sample(type_, 1), sample(type_, 2)
    functions = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
    if type_ in ("f32", "f64"):
        functions["div"] = operator.truediv
    for name, function in functions.items():
        actual = evaluate(f"{name}.{mode}.{type_}", type_, *operands)
        assert_rounded(actual, function, operands, type_, mode)


@pytest.mark.parametrize(("type_", "mode"), FORMATS)
def test_fma_is_rounded_once(evaluate, type_, mode):
    a, b = sample(type_, 3), sample(type_, 4)
    for c in (sample(type_, 5), np.where(np.isfinite(a * b), -(a * b), a)):
        actual = evaluate(f"fma.{mode}.{type_}", type_, a, b, c)
        assert_rounded(actual, lambda x, y, z: x * y + z, (a, b, c), type_, mode)


def test_fma_breaks_a_tie_that_f64_cannot_see(evaluate):
    a, c = np.float32([1 + 2**-12] * 2), np.float32([2**-80, -(2**-80)])
    assert_same(evaluate("fma.rn.f32", "f32", a, a, c), [1 + 2**-11 + 2**-23, 1 + 2**-11])


@pytest.mark.parametrize("type_", ["f32", "f64"])
def test_fma_of_special_values(evaluate, type_):
    big = np.finfo(TYPES[type_]).max
    rows = [(big, 2, -big, big), (big, big, -INF, -INF), (INF, 0, 1, NAN), (-0.0, 1, -0.0, -0.0)]
    rows += [(INF, 1, -INF, NAN), (0, big, 3, 3), (1, 1, NAN, NAN), (2, -1, 2, 0)]
    *operands, expected = np.array(rows, TYPES[type_]).T.copy()
    assert_same(evaluate(f"fma.rn.{type_}", type_, *operands), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("type_", ["f32", "f64"])
def test_root_and_reciprocal(evaluate, type_, mode):
    def root(x):
        scaled = int(x * 4**700)
        whole = math.isqrt(scaled)
        return Fraction(2 * whole + (whole**2 != scaled), 2**701)

    x = np.abs(sample(type_, 6))
    assert_rounded(evaluate(f"sqrt.{mode}.{type_}", type_, x), root, [x], type_, mode)
    assert_rounded(evaluate(f"rcp.{mode}.{type_}", type_, x), lambda v: 1 / v, [x], type_, mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("target", ["f32", "f16", "bf16"])
def test_narrowing(evaluate, target, mode):
    near = sample(target, 7).astype(np.float64)
    ties = near * (1 + 2.0 ** -(ml_dtypes.finfo(TYPES[target]).nmant + 1))
    doubles = np.concatenate([sample("f64", 8), ties, np.nextafter(ties, 0), ties * (1 + 2**-40)])
    sources = {"f64": doubles} | ({} if target == "f32" else {"f32": sample("f32", 9)})
    for source, x in sources.items():
        actual = evaluate(f"cvt.{mode}.{target}.{source}", target, x)
        assert_rounded(actual, lambda v: v, [x], target, mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", ["s32", "u32", "s64", "u64"])
def test_integer_to_float(evaluate, source, mode):
    info = np.iinfo(TYPES[source])
    ties = [2 ** (info.bits - 2) + 2**n + d for n in range(info.bits - 2) for d in (-1, 0, 1)]
    values = [info.min or 1, info.max, *ties, *(-v for v in ties if info.min)]
    for target in ("f16", "bf16", "f32", "f64"):
        actual = evaluate(f"cvt.{mode}.{target}.{source}", target, np.array(values, info.dtype))
        assert_same(actual, [rounded(Fraction(value), target, mode) for value in values])


@pytest.mark.parametrize("target", ["s8", "u8", "s16", "s32", "u32", "s64", "u64"])
@pytest.mark.parametrize("source", ["f32", "f64"])
def test_float_to_integer_saturates(evaluate, source, target):
    x = np.array([0.5, 1.5, -2.5, -0.3, 200.7, 2**31, -(2**31), 2**63, 2**64, -1e30], TYPES[source])
    info = np.iinfo(TYPES[target])
    for mode, whole in {"rni": round, "rzi": int, "rmi": math.floor, "rpi": math.ceil}.items():
        expected = [min(max(whole(value), info.min), info.max) for value in x.tolist()]
        assert evaluate(f"cvt.{mode}.{target}.{source}", target, x).tolist() == expected


@pytest.mark.parametrize(
    ("instruction", "result", "operands", "expected"),
    [
        ("min.f32", "f32", [[NAN, 1, 0.0, -0.0], [2, NAN, -0.0, 0.0]], [2, 1, -0.0, -0.0]),
        ("max.f32", "f32", [[NAN, NAN, 0.0, -0.0], [2, NAN, -0.0, 0.0]], [2, NAN, 0.0, 0.0]),
        ("max.NaN.f32", "f32", [[NAN, 1, 3], [2, NAN, 2]], [NAN, NAN, 3]),
        ("copysign.f32", "f32", [[-1, 0.0], [2, -3]], [-2, 3]),
        ("mul.ftz.f32", "f32", [[1e-40, -1e-20], [1e20, 1e-20]], [0.0, -0.0]),
        ("add.sat.f32", "f32", [[NAN, 2, -2, 0.25], [0, 0, 0, 0.25]], [0, 1, 0, 0.5]),
        ("mul.rm.f32", "f32", [[0.0, -0.0], [1, 1]], [0.0, -0.0]),
        ("div.approx.f32", "f32", [[2.0**127, 1], [2.0**127, 4]], [0, 0.25]),
        ("cvt.rni.f32.f32", "f32", [[2.5, -0.25, INF]], [2, -0.0, INF]),
        ("cvt.rpi.ftz.f32.f32", "f32", [[1e-40, 0.1]], [0, 1]),
        ("cvt.rn.relu.f16.f32", "f16", [[-1, NAN, 2]], [0, NAN, 2]),
        ("cvt.rn.satfinite.f16.f32", "f16", [[-1e9, INF]], [-65504, 65504]),
    ],
)
def test_edges(evaluate, instruction, result, operands, expected):
    assert_same(evaluate(instruction, result, *np.float32(operands)), expected)


def test_nan_has_the_bits_that_a_gpu_gives_it(evaluate):
    x = np.float32([INF])
    assert bits(evaluate("sub.f32", "f32", x, x)) == 0x7FFF_FFFF
    assert evaluate("cvt.rzi.s32.f32", "s32", x - x) == 0
    assert evaluate("cvt.rzi.s64.f32", "s64", x - x) == -(2**63)


@pytest.mark.parametrize("half", ["f16", "bf16"])
def test_pairs(evaluate, half):
    high, low = np.float32([1.5, -3]), np.float32([0.25, 7])
    pairs = evaluate(f"cvt.rn.{half}x2.f32", "b32", high, low)
    assert_same(pairs.view(TYPES[half]), [0.25, 1.5, 7, -3])
    squares = evaluate(f"mul.rn.{half}x2", "b32", pairs, pairs).view(TYPES[half])
    assert_same(evaluate(f"cvt.f32.{half}", "f32", squares), [0.0625, 2.25, 49, 9])


def test_comparisons(evaluate):
    a, b = np.float32([1, 2, 3, NAN]), np.float32([2, 2, 2, 2])
    ordered = {"eq": "010", "ne": "101", "lt": "100", "le": "110", "gt": "001", "ge": "011"}
    table = {name: row + "0" for name, row in ordered.items()} | {"num": "1110", "nan": "0001"}
    table |= {name + "u": row + "1" for name, row in ordered.items()}
    for name, row in table.items():
        assert evaluate(f"setp.{name}.f32", "pred", a, b).tolist() == [c == "1" for c in row], name
    assert evaluate("set.lt.u32.f32", "s32", a, b).tolist() == [-1, 0, 0, 0]


def test_classes(evaluate):
    x = np.float32([0, 1e-40, 1, INF, NAN])
    table = {"finite": "11100", "infinite": "00010", "number": "11110", "notanumber": "00001"}
    for name, row in (table | {"normal": "10100", "subnormal": "01000"}).items():
        assert evaluate(f"testp.{name}.f32", "pred", x).tolist() == [c == "1" for c in row], name
