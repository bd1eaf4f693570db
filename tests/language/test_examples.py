"""The checked graphs mean what their specs say: every `example` holds on the interpreter."""

import re
from pathlib import Path

import numpy as np
import pytest

from opgen.check import check_text, load
from opgen.core.dtypes import DType, Kind, working_precision
from opgen.core.signature import BATCH, DTypeChoice, Numeric, Shape, inferred_dtype
from opgen.core.terms import resolve
from opgen.ir.interpreter import Interpreter, evaluate
from opgen.ir.op import Default, Define

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
MANUAL = re.findall(r"```opspec\n(.*?)```", (ROOT / "docs/language.md").read_text("utf-8"), re.S)
OPS = [
    *(
        op
        for folder in (ROOT / "specs", HERE / "programs", HERE / "corners")
        for op in load([folder])
    ),
    *check_text("\n".join(MANUAL), "language.md"),
]


def bind_dtypes(signature, given):
    """Each variable's widest choice that suits the example's data."""
    dtypes = {}
    for variable in signature.variables:
        data = [given[x.name] for x in signature.inputs if x.dtype == variable]
        data = [each for each in data if each is not None]
        kind = DType(np.result_type(*map(np.asarray, data)).name).kind if data else Kind.BOOL
        dtypes[variable.name] = min(
            variable.choices, key=lambda d: (d.kind < kind, d.kind, -d.itemsize)
        )
    for parameter in signature.attributes:
        if isinstance(parameter, DTypeChoice):
            numbers = (given[each.name] for each in signature.attributes)
            dtypes[parameter.variable.name] = DType(
                given[parameter.name] or inferred_dtype(signature, numbers)
            )
    return dtypes


def place_axis(array, axis):
    """The array with the axes that `axis` names last, as one."""
    axes = range(array.ndim) if axis is None else np.atleast_1d(axis)
    moved = np.moveaxis(array, list(axes), range(-len(axes), 0))
    return moved.reshape(*moved.shape[: array.ndim - len(axes)], -1)


def is_placed(tensor, signature):
    return signature.axis and len(tensor.dims) == 2 and tensor.dims[0] == BATCH


def bind_inputs(signature, given, dtypes):
    """The sizes, and the inputs with `...` as one axis."""
    sizes, inputs, batches = {}, {}, {}
    for x in signature.inputs:
        if given[x.name] is None:
            continue
        array = np.asarray(given[x.name], resolve(x.dtype, dtypes, DType.f64).numpy)
        if array.ndim and is_placed(x, signature):
            array = place_axis(array, given[signature.axis.name])
        if array.ndim:
            shape = list(array.shape)
            if BATCH in x.dims:
                at, rank = x.dims.index(BATCH), array.ndim - len(x.dims) + 1
                batches[x.name] = (at, array.shape[at : at + rank])
                del shape[at : at + rank]
            named = zip((dim for dim in x.dims if dim != BATCH), shape, strict=True)
            sizes |= {dim: size for dim, size in named if dim not in x.repeatable}
        inputs[x.name] = array
    shapes = [given[p.name] for p in signature.attributes if isinstance(p, Shape)]
    batch = np.broadcast_shapes(*shapes, *(shape for _, shape in batches.values()))
    for name, (at, own) in batches.items():
        before, after = inputs[name].shape[:at], inputs[name].shape[at + len(own) :]
        padded = inputs[name].reshape(*before, *[1] * (len(batch) - len(own)), *own, *after)
        inputs[name] = np.broadcast_to(padded, before + batch + after).reshape(*before, -1, *after)
    return sizes | {BATCH: int(np.prod(batch))}, inputs


def run(op, arguments):
    signature = op.signature
    given = {p.name: arguments.get(p.name, p.default) for p in signature.parameters}
    dtypes = bind_dtypes(signature, given)
    sizes, inputs = bind_inputs(signature, given, dtypes)
    for p in signature.attributes:
        if isinstance(p, Numeric) and p.length and isinstance(given[p.name], int):
            given[p.name] = (given[p.name],) * p.length
    work = working_precision(
        (resolve(x.dtype, dtypes, DType.f32) for x in signature.inputs),
        (resolve(y.dtype, dtypes, DType.f32) for y in signature.outputs),
    )

    def number(node):
        return Interpreter(sizes, inputs, given, dtypes, work).value(node).array.item()

    for step in op.steps:
        if isinstance(step, Define):
            assert sizes.setdefault(step.dim, number(step.size)) == number(step.size)
        elif not isinstance(step, Default):
            assert number(step.condition), step.message
        elif given[step.parameter] is None:
            values = [number(node) for node in step.values]
            given[step.parameter] = values if len(values) > 1 else values[0]
            inputs[step.parameter] = np.asarray(given[step.parameter])
    return evaluate(op, sizes, inputs, given, dtypes, work), given


@pytest.mark.parametrize(
    ("op", "example"),
    [
        pytest.param(op, example, id=f"{Path(op.file).stem}-{op.signature.name}-{at}")
        for op in OPS
        for at, example in enumerate(op.examples)
    ],
)
def test_example(op, example):
    results, given = run(op, example.arguments)
    for y in op.signature.outputs:
        if y.name in example.results:
            expected = np.asarray(example.results[y.name])
            if is_placed(y, op.signature):
                expected = place_axis(expected, given[op.signature.axis.name])
            np.testing.assert_allclose(results[y.name].ravel(), expected.ravel(), rtol=1e-12)


def test_each_standard_op_has_its_evidence():
    for op in load([ROOT / "specs"]):
        assert op.doc and op.reference and op.examples, op.signature.name


def test_each_corner_has_an_example():
    assert all(op.examples for op in load([HERE / "corners"]))
