"""Prints a Markdown table of the speed of `sum(a * b, K)` on the CPU, beside NumPy's BLAS."""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.building import build
from benchmarks.command import head, microseconds, parse, row
from benchmarks.contenders import Contender
from benchmarks.race import race

_PACKAGE = "matmul_ops"
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
"""These can hold OpenBLAS to the kernels of an older processor."""


@dataclass(frozen=True)
class Product:
    m: int
    k: int
    n: int
    transposed: bool = False
    """Whether `b` is the transpose of a row-major array, as a linear layer's weights are."""

    def inputs(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        a = rng.standard_normal((self.m, self.k), np.float32)
        b = rng.standard_normal((self.k, self.n), np.float32)
        return a, np.asfortranarray(b) if self.transposed else b

    def check(self, result: np.ndarray) -> None:
        a, b = (each.astype(np.float64) for each in self.inputs())
        np.testing.assert_allclose(result, a @ b, rtol=2e-5, atol=1e-5 * self.k**0.5)
        assert result.dtype == np.float32


PRODUCTS = {
    "square": Product(512, 512, 512),
    "odd": Product(500, 333, 777),
    "transposed": Product(512, 768, 1024, transposed=True),
    "large": Product(2048, 2048, 2048),
}


def _opgen(product: Product) -> Callable[[], np.ndarray]:
    return partial(import_module(_PACKAGE).matmul, *product.inputs())


def _numpy(product: Product) -> Callable[[], np.ndarray]:
    return partial(np.matmul, *product.inputs())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.matmul", description=__doc__)
    options = parse(parser, PRODUCTS)
    build(Path(__file__).with_suffix(".opspec"), _PACKAGE)
    for name in _BLAS_OVERRIDES:
        os.environ.pop(name, None)
    contenders = Contender("opgen", _opgen), Contender("NumPy", _numpy)
    products = [PRODUCTS[name] for name in options.names]
    results = race(contenders, products, options.threads, options.rounds, options.seconds)

    print(f"float32, {options.threads} threads.\n")
    titles = [f"{each.name}, {unit}" for unit in ("µs", "GFLOP/s") for each in contenders]
    head(["case", "M x K x N"], [*titles, "speed-up"])
    for name, (p, times) in zip(options.names, results, strict=True):
        rates = (f"{2e-9 * p.m * p.k * p.n / time:.0f}" for time in times.values())
        ratio = f"{times['NumPy'] / times['opgen']:.2f}"
        row([name, f"{p.m} x {p.k} x {p.n}", *map(microseconds, times.values()), *rates, ratio])


if __name__ == "__main__":
    main()
