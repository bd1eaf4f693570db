"""The node cases of the installed `onnx`, for each operator that has a counterpart."""

import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

from opgen.core.dtypes import DType

from .onnx_adapters import ADAPTERS, LeftOut, lacks

DOCS = Path(__file__).parents[2] / "docs/accuracy.md"
DTYPES = {dtype.numpy for dtype in DType}


def cases():
    with warnings.catch_warnings(action="ignore"):  # Some overflow on purpose.
        found = collect_testcases()
    alone = (case for case in found if len(case.model.graph.node) == 1)
    # An expanded case repeats another, as the graph that defines its operator.
    own = (case for case in alone if "_expanded" not in case.name)
    return [case for case in own if case.model.graph.node[0].op_type in ADAPTERS]


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if isinstance(value, np.generic):
        return np.asarray(value)
    return value.decode() if isinstance(value, bytes) else value


def run(case):
    (node,), ((given, expected),) = case.model.graph.node, case.data_sets
    given, expected = list(map(plain, given)), plain(expected[0])
    lacks("a dtype that opgen does not have", {x.dtype for x in (*given, expected)} - DTYPES)
    inputs = [given.pop(0) if name else None for name in node.input]
    attributes = {
        each.name: plain(onnx.helper.get_attribute_value(each)) for each in node.attribute
    }
    found = ADAPTERS[node.op_type](*inputs, **attributes)
    Runner.assert_similar_outputs([expected], [found], case.rtol, case.atol)
    return "Pass" if len(node.output) == 1 else "Pass, on the first of several outputs"


def documented():
    section = DOCS.read_text().partition("## ONNX")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (.+?) \| (\d+) \|", section, re.MULTILINE)
    return {outcome: int(count) for outcome, count in rows}


def test_every_case_passes_or_is_left_out_as_the_docs_say():
    outcomes, failures = Counter(), {}
    for case in cases():
        try:
            outcomes[run(case)] += 1
        except LeftOut as feature:
            outcomes[f"Need {feature}"] += 1
        except Exception as error:
            failures[case.name] = error
    assert not failures, "\n".join(f"{name}: {error!r}" for name, error in failures.items())
    assert outcomes == documented()
    assert outcomes["Pass"] >= 400
