"""Every primitive against the table's own definition, on awkward values and ordinary ones."""

import itertools

import mpmath
import numpy as np
import pytest

from opgen.core.dtypes import DType, Kind, is_double, real_of
from opgen.core.primitives import PRIMITIVES
from opgen.runtime.lanes.pointwise import apply

VALUE_TYPES = [DType.bool, DType.i64, DType.f32, DType.f64, DType.c64, DType.c128]
INTEGERS = [0, 1, -1, 2, -2, 3, 7, -7, 63, 64, -64, 65, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)]
REALS = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 50, 88.5, 100, 709.5, 1e5, 2**23 + 1, 1e22, np.inf]
PARTS = [0, 1e-3, 0.6, 0.8, 1, 2, 3.5, 30]
INEXACT = {"rsqrt", "fma", *(name for name, entry in PRIMITIVES.items() if entry.costly)} - {
    "sqrt",
    "floor_divide",
    "remainder",
}


def signed(values):
    return [*values, *(-float(value) for value in values)]


def awkward(dtype):
    if dtype.kind <= Kind.INT:
        return np.array(INTEGERS if dtype is DType.i64 else [False, True], dtype.numpy)
    if dtype.kind is Kind.COMPLEX:
        pairs = itertools.product(signed(PARTS), repeat=2)
        return np.array([complex(*pair) for pair in pairs], dtype.numpy)
    info = np.finfo(dtype.numpy)
    return np.array(
        [*signed([*REALS, info.smallest_subnormal, info.tiny, info.max]), np.nan]
    ).astype(dtype.numpy)


def operands(dtype):
    """A condition, every pair of awkward values, and a third value."""
    rng = np.random.default_rng(0)
    a, b = (grid.ravel() for grid in np.meshgrid(awkward(dtype), awkward(dtype)))
    if dtype.kind is Kind.COMPLEX:
        a, b = a[::7], b[::7]
    return [rng.random(len(a)) < 0.5, a, b, rng.choice(awkward(dtype)[:8], len(a))]


def accepting(dtype):
    return [entry for entry in PRIMITIVES.values() if dtype.kind <= entry.ceiling]


def arguments_of(entry, condition, *values):
    return [condition, *values[:2]] if entry.conditions else list(values[: entry.arity])


def every_primitive(dtype):
    return lambda *lanes: [apply(e.name, *arguments_of(e, *lanes)) for e in accepting(dtype)]


def evaluate(entry, arrays, work):
    return entry.evaluate(arrays, [DType(array.dtype.name) for array in arrays], work)


def fused(a, b, c, apart):
    """`a * b + c` with no rounding or overflow of the product, where that makes a difference."""
    with np.errstate(all="ignore"):
        finite = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
        exact = [
            float(mpmath.fadd(mpmath.fmul(x, y, exact=True), z, exact=True))
            for x, y, z in zip(a.tolist(), b.tolist(), c.tolist(), strict=True)
        ]
        return np.where(finite, np.array(exact, a.dtype), apart)


def assert_same_reals(name, got, want):
    limit = 5 if name in INEXACT else 0
    with np.errstate(all="ignore"):
        close = np.abs(got - want) <= limit * np.abs(want - np.nextafter(want, 0))
    same = np.where(np.isfinite(want) & (want != 0), close, got == want)
    if name not in ("minimum", "maximum"):  # NumPy leaves their zero's sign to the machine
        same &= np.signbit(got) == np.signbit(want)
    wrong = ~(same | np.isnan(got) & np.isnan(want))
    assert not wrong.any(), (name, np.flatnonzero(wrong)[:5], got[wrong][:5], want[wrong][:5])


@pytest.mark.parametrize("dtype", VALUE_TYPES[:4])
def test_primitives_have_the_tables_meaning(target, dtype):
    work = DType.f64 if is_double(dtype) else DType.f32
    arrays = operands(dtype)
    results = target.run(every_primitive(dtype), arrays, work, count=4)
    for entry, got in zip(accepting(dtype), results, strict=True):
        want = evaluate(entry, arguments_of(entry, *arrays), work)
        assert got.dtype == want.dtype, entry.name
        if entry.name == "fma" and dtype.kind is Kind.REAL:
            want = fused(*arrays[1:], want) if target.fuses else want
        if want.dtype.kind in "fc":
            assert_same_reals(entry.name, got.view(got.real.dtype), want.view(want.real.dtype))
        else:
            np.testing.assert_array_equal(got, want, entry.name)


@pytest.mark.parametrize("dtype", VALUE_TYPES[4:])
def test_complex_primitives_have_the_tables_meaning(target, dtype):
    arrays = operands(dtype)
    results = target.run(every_primitive(dtype), arrays, real_of(dtype), count=2)
    precise = [
        array.astype(np.complex128) if array.dtype.kind == "c" else array for array in arrays
    ]
    info = np.finfo(dtype.numpy)
    for entry, got in zip(accepting(dtype), results, strict=True):
        assert got.dtype == evaluate(entry, arguments_of(entry, *arrays), DType.f32).dtype
        want = evaluate(entry, arguments_of(entry, *precise), DType.f64)
        if want.dtype == bool:
            np.testing.assert_array_equal(got, want, entry.name)
            continue
        # What cancels is judged by the size of its terms; a power, by that of its exponent.
        _, a, b, c = map(np.abs, precise)
        size = {"fma": a * b + c, "power": np.abs(want) * (1 + 8 * b)}.get(entry.name, np.abs(want))
        held = np.abs(want) < info.max
        assert not np.isfinite(got[~np.isfinite(want)]).any(), entry.name
        wrong = ~(np.abs(got[held] - want[held]) <= 4 * info.eps * size[held] + info.tiny)
        assert not wrong.any(), (entry.name, arrays[1][held][wrong][:3], got[held][wrong][:3])


@pytest.mark.parametrize("dtype", VALUE_TYPES[4:])
def test_complex_functions_reach_the_ends_of_the_range(target, dtype):
    info = np.finfo(dtype.numpy)
    huge, tiny, edge = float(info.max) * 0.7, float(info.tiny), float(np.log(info.max)) + 0.3
    cases = {
        "abs": ([huge + huge * 1j, 3 * tiny + 4j * tiny], [huge * 2**0.5, 5 * tiny]),
        "sign": ([huge + huge * 1j, tiny * 1j], [(1 + 1j) / 2**0.5, 1j]),
        "sqrt": ([huge * 1j, -tiny], [(huge / 2) ** 0.5 * (1 + 1j), tiny**0.5 * 1j]),
        "log": ([huge + huge * 1j], [np.log(huge) + np.log(1 + 1j)]),
        "tanh": ([huge + 1j, -edge + 1j], [1, -1]),
    }
    for name, (given, want) in cases.items():
        (got,) = target.run(lambda z, name=name: [apply(name, z)], [np.array(given, dtype.numpy)])
        np.testing.assert_allclose(got, want, rtol=4 * info.eps, err_msg=name)

    z = np.array([edge + 0.785j], dtype.numpy)
    for name in ("exp", "cosh", "sinh"):
        (got,) = target.run(lambda z, name=name: [apply(name, z)], [z])
        want = getattr(np, name)(z.astype(np.clongdouble))
        np.testing.assert_allclose(got / want, 1, rtol=8 * info.eps, err_msg=name)

    top = np.array([huge + huge * 1j, tiny + tiny * 1j, 1 + 1j], dtype.numpy)
    bottom = np.array([huge - huge * 1j, tiny, 0], dtype.numpy)
    (got,) = target.run(lambda a, b: [a / b], [top, bottom])
    np.testing.assert_array_equal(got, [1j, 1 + 1j, complex(np.inf, np.inf)])


@pytest.mark.parametrize("name", ["abs", "sign", "sqrt", "exp", "log", "sinh", "cosh", "tanh"])
def test_complex_infinities_and_nans_follow_c(host, name):
    parts = [*signed([0, 1, np.inf]), np.nan]
    z = np.array([complex(*pair) for pair in itertools.product(parts, repeat=2)])
    (got,) = host.run(lambda z: [apply(name, z)], [z])
    want = evaluate(PRIMITIVES[name], [z], DType.f64)
    # C leaves the signs of many of these open.
    for part in (np.real, np.imag):
        np.testing.assert_allclose(np.abs(part(got)), np.abs(part(want)), rtol=1e-15)


def test_a_branch_cut_follows_the_sign_of_zero(host):
    z = np.array([complex(-4, 0.0), complex(-4, -0.0)])
    root, logarithm = host.run(lambda z: [apply("sqrt", z), apply("log", z)], [z])
    np.testing.assert_array_equal(root, [2j, -2j])
    np.testing.assert_allclose(logarithm.imag, [np.pi, -np.pi], rtol=1e-15)


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
def test_negative_zero_is_the_lesser(target, dtype):
    a, b = np.array([[0.0, -0.0], [-0.0, 0.0]], dtype.numpy)
    low, high = target.run(lambda a, b: [apply("minimum", a, b), apply("maximum", a, b)], [a, b])
    assert np.signbit(low).all() and not np.signbit(high).any()


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64])
def test_no_lane_depends_on_its_neighbours_or_on_the_count(host, dtype):
    arrays = operands(dtype)
    order = np.random.default_rng(1).permutation(len(arrays[0]))
    alone = host.run(every_primitive(dtype), arrays, count=1)
    together = host.run(every_primitive(dtype), [array[order] for array in arrays], count=32)
    for entry, one, many in zip(accepting(dtype), alone, together, strict=True):
        np.testing.assert_array_equal(one[order], many, entry.name)


def test_fma_rounds_once_and_nothing_else_is_fused(target):
    a, c = np.float32([1 + 2**-12, np.inf, 3]), np.float32([-1 - 2**-11, -np.inf, 1])
    fused, apart = target.run(lambda a, c: [apply("fma", a, a, c), a * a + c], [a, c])
    np.testing.assert_array_equal(apart, [0, np.nan, 10])
    np.testing.assert_array_equal(fused, [2**-24 if target.fuses else 0, np.nan, 10])


def test_fma_keeps_the_type_of_its_product(host):
    arrays = [np.float32([1 + 2**-12]), np.int64([2**32]), np.float64([0])]
    single, whole = host.run(
        lambda x, n, zero: [apply("fma", x, x, zero), apply("fma", n, n, zero)], arrays
    )
    assert (single[0], whole[0]) == (1 + 2**-11, 0)


def test_a_real_factor_leaves_an_infinite_part_to_itself(host):
    z = np.array([complex(np.inf, 1)])
    results = host.run(lambda z: [z * 2.0, 2 * z, z / 0.5], [z])
    np.testing.assert_array_equal(results, [[complex(np.inf, 2)]] * 3)


def test_a_power_that_can_be_exact_is(target):
    base, exponent = (grid.ravel() for grid in np.meshgrid(np.arange(-10, 11), np.arange(8)))
    for dtype in (np.float32, np.float64):
        (got,) = target.run(lambda a, b: [a**b], [base.astype(dtype), exponent.astype(dtype)])
        np.testing.assert_array_equal(got, base**exponent)


def test_an_operand_of_the_wrong_kind_is_refused(host):
    with pytest.raises(TypeError, match=r"bitwise_and does not take \(f32, i64\)"):
        host.run(lambda x: [x & 1], [np.float32([1])])


@pytest.mark.parametrize("dtype", [DType.i64, DType.f32, DType.f64, DType.c64])
def test_every_primitive_compiles_for_aarch64(other_cpu, dtype):
    arm = other_cpu("neon fp-armv8", "aarch64-unknown-linux-gnu")
    text = arm.assembly(every_primitive(dtype), [DType.bool, dtype, dtype, dtype], count=4)
    assert "fmla" in text and "\tbl\t__" not in text


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("dtype", VALUE_TYPES)
def test_every_primitive_compiles_for_cuda_with_no_fusable_product(gpu, dtype, count):
    text = gpu.assembly(every_primitive(dtype), [DType.bool, dtype, dtype, dtype], count=count)
    assert "mul.rn.f" in text and "mul.f" not in text and ".extern" not in text


def test_f32_on_cuda_uses_f64_only_to_reduce_huge_angles(gpu):
    def others(*lanes):
        entries = [e for e in accepting(DType.f32) if e.name not in ("sin", "cos", "tan")]
        return [apply(e.name, *arguments_of(e, *lanes)) * 0.1 for e in entries]

    assert ".f64" not in gpu.assembly(others, [DType.bool, *[DType.f32] * 3])


def test_cuda_fuses_what_it_is_told_to(gpu):
    fused = gpu.assembly(lambda a, b, c: [apply("fma", a, b, c)], [DType.f32] * 3)
    apart = gpu.assembly(lambda a, b, c: [a * b + c], [DType.f32] * 3)
    assert "fma.rn.f32" in fused and "mul.rn.f32" not in fused
    assert "mul.rn.f32" in apart and "fma" not in apart
