"""Checks the op in specs/ against NumPy, and times both. `make demo` builds it as `demo_ops`."""

import timeit
from functools import partial

import numpy as np
from demo_ops import gated_norm

import opgen

SHAPES = [(8, 128), (256, 1000), (2048, 4097)]


def with_numpy(x, gate, weight, eps=1e-6):
    normed = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + eps)
    return normed * weight * gate / (1 + np.exp(-gate))


def microseconds(function, arguments):
    timer = timeit.Timer(partial(function, *arguments))
    calls = max(1, int(0.05 / timer.timeit(1)))
    return min(timer.repeat(repeat=5, number=calls)) / calls * 1e6


def main():
    random = np.random.default_rng(0)
    print(f"\nfloat32; threads: opgen {opgen.get_num_threads()}, NumPy 1")
    print(f"{'shape':>14} {'max error':>10} {'NumPy, us':>11} {'opgen, us':>11} {'speed-up':>9}")
    for shape in SHAPES:
        arguments = [random.standard_normal(size, np.float32) for size in (shape, shape, shape[-1])]
        result = gated_norm(*arguments)
        exact = with_numpy(*(argument.astype(np.float64) for argument in arguments))
        np.testing.assert_allclose(result, exact, rtol=2e-6, atol=0)
        error = np.abs(result - exact).max()
        theirs, ours = (microseconds(function, arguments) for function in (with_numpy, gated_norm))
        print(f"{shape!s:>14} {error:10.1e} {theirs:11.1f} {ours:11.1f} {theirs / ours:8.1f}x")
    print("Every result agrees with NumPy's in float64.")


if __name__ == "__main__":
    main()
