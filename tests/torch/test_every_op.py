"""torch's own checks, `gradcheck` and `opcheck`, on each standard op and each example."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from benchmarks.data import DTYPES
from benchmarks.doubling import growable
from benchmarks.workloads import examples
from torch.utils._python_dispatch import TorchDispatchMode

from opgen import ops
from opgen.core.dtypes import Kind
from opgen.core.signature import BATCH, builder_name, is_required
from opgen.core.terms import kinds
from opgen.integrations.torch.library import NAMESPACE


@dataclass(frozen=True)
class Data:
    shape: tuple[int, ...]
    low: float = -1
    high: float = 1
    dtype: str = "float64"


POSITIVE, FRACTION, IDS = Data((2, 3), 0.5, 2), Data((2, 3), -0.9, 0.9), Data((2, 3), 0, 4, "int64")
SPECIAL = {
    "acos": {"x": FRACTION},
    "acosh": {"x": Data((2, 3), 1.5, 3)},
    "adamw_step": {"exp_avg_sq": POSITIVE, "step": 3, "lr": 0.5},
    "arange": {"start": 1, "stop": 9, "step": 2, "device": torch.device("cpu")},
    "asin": {"x": FRACTION},
    "atanh": {"x": FRACTION},
    "avg_pool2d": {"kernel_size": 3, "stride": 2, "padding": 1},
    "batch_norm": {"running_var": Data((4,), 0.5, 2)},
    "bincount": {"ids": IDS, "length": 4},
    "cast": {"dtype": torch.complex128},
    "concat": {"axis": -1},
    "cross_entropy": {"target": torch.tensor([[0, -100, 3], [1, 2, 2]]), "label_smoothing": 0.25},
    "cumprod": {"axis": 1},
    "cumsum": {"axis": 1},
    "cumulative_prod": {"axis": 1, "include_initial": True},
    "cumulative_sum": {"axis": 1, "include_initial": True},
    "dequantize_int8": {"q": Data((2, 3, 4), -9, 9, "int8")},
    "dropout": {"seed": 1},
    "embedding": {"ids": IDS},
    "full": {"shape": (2, 3), "value": 1.5, "device": torch.device("cpu")},
    "group_norm": {"num_groups": 2},
    "imag": {"x": Data((2, 3), dtype="complex128")},
    "kl_div": {"target": POSITIVE},
    "max": {"axis": 1},
    "max_pool2d": {"kernel_size": 3, "stride": 2, "padding": 1},
    "one_hot": {"ids": IDS, "num_classes": 4},
    "pad": {"before": 2, "after": -1},
    "pow": {"x1": POSITIVE},
    "roll": {"shift": 3, "axis": 1},
    "rope": {"cos": Data((4, 2)), "sin": Data((4, 2))},
    "rsqrt": {"x": POSITIVE},
    "scatter_add": {"axis": -1, "index": Data((2, 3, 4), 0, 4, "int64")},
    "softplus": {"beta": 2.0, "threshold": 1.0},
    "sqrt": {"x": POSITIVE},
    **{name: {"x": POSITIVE} for name in ("log", "log1p", "log2", "log10")},
}
"""The arguments that `usual` would get wrong."""

SMALL = {"D": 5, "H": 3, "L": 3, "N": 3, "P": 4, "Q": 3, "C": 4, "W": 4, "X": 3, "Y": 4, "Z": 3}
"""The sizes of the examples' calls. Any other is 2."""

STANDARD = [name for name in ops.__all__ if name.islower() and not name.endswith("_grad")]
EXAMPLES = [each.name.replace("examples.", "example ") for each in examples.WORKLOADS]


def signature_of(package, name):
    return getattr(package, builder_name(name)).operator.signature


def one_of_each_kind(names):
    """Of the ops whose signatures look alike to torch, `make test` takes the first."""
    seen = set()
    for name in names:
        signature = signature_of(ops, name)
        kind = tuple(
            (type(each), getattr(each, "dims", ()), is_required(each))
            for each in (*signature.parameters, *signature.outputs)
        )
        look = kind, signature.has_gradient
        yield pytest.param(name, marks=[pytest.mark.full] * (look in seen))
        seen.add(look)


def usual(name):
    """All but the first input are broadcast, where they may be."""
    arguments = {}
    for at, x in enumerate(signature_of(ops, name).inputs):
        batch = (3,) if at and not x.exact else (2, 3)
        shape = tuple(size for dim in x.dims for size in (batch if dim == BATCH else (4,)))
        kind = max(kinds(x.dtype))
        dtype = {Kind.BOOL: "bool", Kind.INT: "int64"}.get(kind, "float64")
        arguments[x.name] = Data(shape, -2, 2, dtype)
    return arguments | SPECIAL.get(name, {})


def small(package, name):
    """The benchmark's call of an example, shrunk."""
    case, sizes = growable(f"examples.{name}", "tiny", 0)
    settings = {
        k: SMALL.get(k, 2) if k in (*sizes, "group") else v for k, v in case.settings.items()
    }
    case = replace(case, settings=settings)
    inputs = [Data(x.shape, x.low, x.high, DTYPES[x.dtype].name) for x in case.tensors.values()]
    names = (x.name for x in signature_of(package, name).inputs)
    return dict(zip(names, inputs, strict=True)) | case.attributes


def draw(data, rng, imaginary):
    if not isinstance(data, Data):
        return data
    if data.dtype == "bool":
        return torch.tensor(rng.random(data.shape) < 0.5)
    imaginary |= "complex" in data.dtype
    if "int" in data.dtype:
        return torch.tensor(rng.uniform(data.low, data.high, data.shape).astype(data.dtype))
    values = rng.uniform(data.low, data.high, data.shape)
    values = values + 1j * rng.random(data.shape) if imaginary else values
    return torch.tensor(values, requires_grad=True)


@pytest.fixture
def call_of(request):
    """An op's function, and small arguments for it by name."""

    def call(case, imaginary=False):
        name, rng = case.removeprefix("example "), np.random.default_rng(0)
        if name == case:
            package, arguments = ops, usual(name)
        else:
            package = request.getfixturevalue("example_ops")
            arguments = small(package, name)
        return getattr(package, name), {k: draw(v, rng, imaginary) for k, v in arguments.items()}

    return call


def gradcheck(function, arguments):
    names = [name for name, value in arguments.items() if getattr(value, "requires_grad", False)]

    def of_learnable(*values):
        results = function(**arguments | dict(zip(names, values, strict=True)))
        # gradcheck misplaces the results that follow one of integers.
        listed = results if type(results) is tuple else [results]
        return tuple(y for y in listed if y.is_floating_point() or y.is_complex())

    assert any(y.requires_grad for y in of_learnable(*(arguments[name] for name in names)))
    assert torch.autograd.gradcheck(of_learnable, [arguments[name] for name in names])


DIFFERENTIABLE = [name for name in STANDARD if signature_of(ops, name).has_gradient]
COMPLEX = [
    n for n in DIFFERENTIABLE if Kind.COMPLEX in kinds(signature_of(ops, n).inputs[-1].dtype)
]


@pytest.mark.parametrize(
    "case", [*one_of_each_kind(DIFFERENTIABLE), *(e for e in EXAMPLES if "histogram" not in e)]
)
def test_gradcheck(call_of, case):
    gradcheck(*call_of(case))


@pytest.mark.parametrize(
    "name",
    list(one_of_each_kind(COMPLEX)),
)
def test_gradcheck_of_complex_values(call_of, name):
    gradcheck(*call_of(name, imaginary=True))


class Catching(TorchDispatchMode):
    """Keeps the last call of an op of opgen's, as the dispatcher has it."""

    def __torch_dispatch__(self, overload, types, args=(), kwargs=None):
        if overload.namespace == NAMESPACE:
            self.call = overload, args
        return overload(*args, **kwargs or {})


@pytest.mark.parametrize("case", [*one_of_each_kind(STANDARD), *EXAMPLES])
def test_opcheck(call_of, case):
    function, arguments = call_of(case)
    if case == "quantize_int8":  # opcheck's loss has the dtype of the first result, so no gradient.
        arguments["x"] = arguments["x"].detach()
    with Catching() as caught:
        function(**arguments)
    assert set(torch.library.opcheck(*caught.call).values()) == {"SUCCESS"}
