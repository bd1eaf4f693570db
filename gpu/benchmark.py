"""Prints a Markdown table of the standard ops' times on a GPU, beside torch's and a copy's."""

import argparse
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from benchmarks.cases import WORKLOADS
from benchmarks.command import head, microseconds, parse, row
from benchmarks.contenders import Contender
from benchmarks.race import race

import opgen

SMALL, LARGE = (8, 128), (8192, 8192)
AWKWARD = ((65_536, 1001), (2048, 50_257), (1 << 22, 10))
"""Like `LARGE`, each is several times the size of a GPU's cache."""
_AT_AWKWARD_SHAPES = ("subtract-row", "sum-rows", "sum-columns", "softmax", "layer_norm")
_IN_BF16 = ("add", "gelu", "sum-rows", "softmax", "layer_norm", "rms_norm")
_TOLERANCES = {"float32": 1e-4, "bfloat16": 2e-2}


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, int]
    dtype: str = "float32"
    device: str = "cuda"

    @property
    def in_torch(self) -> Callable[..., Any]:
        return WORKLOADS[self.name].torch(torch)

    def inputs(self) -> list[torch.Tensor]:
        """The same in every process."""
        torch.manual_seed(0)
        shapes = {"M": self.shape, "R": self.shape[1:]}
        options = {"dtype": getattr(torch, self.dtype), "device": self.device}
        return [torch.randn(shapes[each], **options) for each in WORKLOADS[self.name].inputs]

    def check(self, result: torch.Tensor) -> None:
        """Guards against timing the wrong computation. The ops' own tests judge their accuracy."""
        expected = self.in_torch(*(each.double() for each in self.inputs()))
        tolerance, typical = _TOLERANCES[self.dtype], expected.flatten()[:4096].abs().median()
        torch.testing.assert_close(
            result,
            expected,
            rtol=tolerance,
            atol=tolerance * typical.item(),
            equal_nan=True,
            check_dtype=False,
        )

    def traffic(self) -> float:
        """The fewest bytes that the op can move, over those that copying its first input moves."""
        inputs = replace(self, device="meta").inputs()
        return sum(each.nbytes for each in (*inputs, self.in_torch(*inputs))) / 2 / inputs[0].nbytes


def cases(name: str) -> list[Case]:
    shapes = (SMALL, LARGE, *(AWKWARD if name in _AT_AWKWARD_SHAPES else ()))
    halves = [Case(name, shape, "bfloat16") for shape in shapes[1:3] if name in _IN_BF16]
    return [*(Case(name, shape) for shape in shapes), *halves]


def _opgen(case: Case) -> Callable[[], Any]:
    workload = WORKLOADS[case.name]
    call = partial(getattr(opgen.ops, workload.op), *case.inputs(), **workload.keywords)
    return call if case.device == "cuda" else opgen.emulate_cuda()(call)


def _eager(case: Case) -> Callable[[], Any]:
    return partial(case.in_torch, *case.inputs())


def _compiled(case: Case) -> Callable[[], Any]:
    torch.compiler.reset()  # After a few recompilations of one function, torch runs it eagerly.
    function, backend = case.in_torch, "inductor" if case.device == "cuda" else "aot_eager"
    compiled = torch.compile(lambda *x: function(*x), dynamic=False, backend=backend)
    return partial(compiled, *case.inputs())


def _copy(case: Case) -> Callable[[], Any]:
    source = case.inputs()[0]
    return partial(source.clone().copy_, source)


def _compile_ahead(case: Case) -> None:
    """Fills both compilers' caches, which the race would do on one core."""
    _compiled(case)()
    _opgen(case)()


def _as_it_is(result: torch.Tensor) -> torch.Tensor:
    return result


def main() -> None:
    parser = argparse.ArgumentParser("python -m gpu.benchmark", description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="processes that compile")
    parser.add_argument("--rehearse", action="store_true", help="on the emulator, with few rows")
    options = parse(parser, WORKLOADS)
    chosen = [case for name in options.names for case in cases(name)]
    if options.rehearse:
        chosen = [replace(case, shape=(3, case.shape[1]), device="cpu") for case in chosen]

    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_compile_ahead, chosen))

    wait = None if options.rehearse else torch.cuda.synchronize
    racers = {"opgen": _opgen, "eager": _eager, "compiled": _compiled}
    contenders = [Contender(name, prepare, _as_it_is, wait) for name, prepare in racers.items()]
    contenders.append(Contender("copy", _copy, None, wait))
    where = "The emulator, whose times say nothing of a GPU"
    print(f"{where if options.rehearse else torch.cuda.get_device_name()}. Microseconds a call.\n")
    ratios = ["of a copy's rate", "speed-up: eager", "speed-up: compiled"]
    head(["op", "dtype", "shape"], [*(each.name for each in contenders), *ratios])
    for case, times in race(contenders, chosen, options.threads, options.rounds, options.seconds):
        rate = case.traffic() * times["copy"] / times["opgen"]
        speedups = (f"{times[peer] / times['opgen']:.2f}" for peer in ("eager", "compiled"))
        shown = [*map(microseconds, times.values()), f"{rate:.0%}", *speedups]
        row([case.name, case.dtype, str(list(case.shape)), *shown])


if __name__ == "__main__":
    main()
