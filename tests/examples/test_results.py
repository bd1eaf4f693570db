"""Each example passes its generated tests, on a few of the kernels that they would compile."""

import pytest
from benchmarks.workloads import examples

from opgen.check import load
from opgen.testing.battery import TARGETS

WORKLOADS = [each.name.removeprefix("examples.") for each in examples.WORKLOADS]


def test_every_example_has_its_evidence_and_a_workload(pytestconfig):
    ops = load([pytestconfig.rootpath / "examples" / "specs"])
    assert sorted(op.signature.name for op in ops) == sorted(WORKLOADS)
    assert [op.signature.name for op in ops if not (op.doc and op.reference and op.examples)] == []


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", WORKLOADS)
def test_battery(example_ops, short_battery, name, target):
    short_battery(example_ops, name, target)
