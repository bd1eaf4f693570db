"""Kernels that numba-cuda compiled, with libdevice's math, against NumPy and SciPy."""

import numpy as np
import pytest
from numba import cuda, float32, from_dtype, int32, types
from numba.cuda import libdevice
from scipy import special

from opgen.testing.emulator import FaultKind, KernelFault, parse

UNARY = {f.__name__: f for f in (np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p)}
UNARY |= {f.__name__: f for f in (np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh)}
UNARY |= {f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")}
UNARY |= {f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")}
UNARY |= {name: getattr(np, name) for name in ("sqrt", "cbrt", "floor", "ceil", "trunc", "rint")}
UNARY |= {"erf": special.erf, "erfc": special.erfc, "erfinv": special.erfinv}
UNARY |= {"rsqrt": lambda x: 1 / np.sqrt(x)}
BINARY = {"pow": np.power, "fmod": np.fmod, "hypot": np.hypot, "atan2": np.arctan2}


@pytest.fixture
def compile_(monkeypatch):
    # numba-cuda needs this name, which NumPy 2.5 lacks.
    monkeypatch.setattr(np, "row_stack", np.vstack, raising=False)

    def compile_(function, *dtypes):
        signature = types.void(*(types.CPointer(from_dtype(np.dtype(each))) for each in dtypes))
        ptx, _ = cuda.compile_ptx(function, signature, cc=(9, 0))
        return ptx, next(each.name for each in parse(ptx).functions.values() if each.is_entry)

    return compile_


def arguments(dtype, seed):
    """Ordinary values, values of every magnitude, which take the slow paths, and special ones."""
    rng = np.random.default_rng(seed)
    wild = np.frombuffer(rng.bytes(400 * np.dtype(dtype).itemsize), dtype)
    values = [*rng.normal(size=400), *rng.uniform(-20, 20, 217), *wild[np.isfinite(wild)]]
    values += [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan]
    return rng.permutation(np.resize(np.array(values, dtype), 1024))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", UNARY | BINARY)
def test_libdevice(compile_, launch, name, dtype):
    function = getattr(libdevice, name + "f" * (dtype is np.float32))

    def unary(a, b, y):
        i = cuda.grid(1)
        y[i] = function(a[i])

    def binary(a, b, y):
        i = cuda.grid(1)
        y[i] = function(a[i], b[i])

    a, b, y = arguments(dtype, 0), arguments(dtype, 1), np.empty(1024, dtype)
    kernel = compile_(unary if name in UNARY else binary, dtype, dtype, dtype)
    launch(*kernel, {"xa": a, "xb": b, "y": y}, 4, 256)
    with np.errstate(all="ignore"):
        wide = a.astype(np.float64), b.astype(np.float64)
        expected = (UNARY[name](wide[0]) if name in UNARY else BINARY[name](*wide)).astype(dtype)
    # SciPy's erfc squares its argument in f64, which costs it about x * x / 2 units.
    units = 300 if (name, dtype) == ("erfc", np.float64) else 4
    info = np.finfo(dtype)
    np.testing.assert_allclose(y, expected, units * info.eps, units * info.smallest_subnormal)


def row_sum(has_barrier):
    def kernel(x, y):
        partial = cuda.shared.array(8, float32)
        thread, total = cuda.threadIdx.x, float32(0)
        for column in range(thread, 1001, 256):
            total += x[cuda.blockIdx.x * 1001 + column]
        if thread < 8:
            partial[thread] = 0
        cuda.syncthreads()
        cuda.atomic.add(partial, thread // int32(32), total)
        if has_barrier:
            cuda.syncthreads()
        if thread == 0:
            total = float32(0)
            for warp in range(8):
                total += partial[warp]
            y[cuda.blockIdx.x] = total

    return kernel


def test_a_block_reduction_needs_its_barrier(compile_, launch):
    x = np.random.default_rng(0).integers(-99, 99, (70, 1001)).astype(np.float32)
    arrays = {"x": x, "y": np.empty(70, np.float32)}
    launch(*compile_(row_sum(True), "f4", "f4"), arrays, 70, 256)
    np.testing.assert_array_equal(arrays["y"], x.sum(axis=1))
    with pytest.raises(KernelFault) as caught:
        launch(*compile_(row_sum(False), "f4", "f4"), arrays, 70, 256)
    assert caught.value.kind is FaultKind.SHARED_RACE


def test_signed_division(compile_, launch):
    def kernel(a, b, y):
        i = cuda.grid(1)
        y[i] = a[i] // b[i] + a[i] % b[i] + a[i] // 7

    rng = np.random.default_rng(0)
    a, b = rng.integers(-(2**60), 2**60, (2, 512)) >> rng.integers(0, 60, (2, 512))
    b, y = b | 1, np.empty(512, np.int64)
    launch(*compile_(kernel, "i8", "i8", "i8"), {"xa": a, "xb": b, "y": y}, 2, 256)
    np.testing.assert_array_equal(y, a // b + a % b + a // 7)
