"""Each example passes its generated tests, on a few of the kernels that they would compile."""

from importlib import import_module

import pytest
from benchmarks.examples.workloads import WORKLOADS

from opgen.check import load
from opgen.testing import battery
from opgen.testing.plan import Budget

BUDGET = Budget(keys=0, shapes=4, elements=60_000)


def test_every_example_has_its_evidence_and_a_workload(pytestconfig):
    ops = load([pytestconfig.rootpath / "examples" / "specs"])
    assert sorted(op.signature.name for op in ops) == sorted(WORKLOADS)
    assert [op.signature.name for op in ops if not (op.doc and op.reference and op.examples)] == []


def trimmed(plan):
    """The calls that need only the kernels of one contiguous call and of one on views.

    A plan exceeds any budget to show each dtype and layout, which the standard ops' tests cover.
    The planner puts first the calls that show the most.
    """
    telling = [probe for probe in plan if probe.call.elements > 1 and not probe.call.empty]
    chosen = [next(p for p in telling if p.call.dense is dense) for dense in (True, False)]
    keys = chosen[0].keys | chosen[1].keys
    return [probe for probe in plan if probe.keys <= keys]


@pytest.mark.parametrize("target", battery.TARGETS)
@pytest.mark.parametrize("name", WORKLOADS)
def test_battery(example_ops, monkeypatch, name, target):
    generated = import_module(f"{example_ops.__name__}._{name}.test_{name}")
    monkeypatch.setattr(battery, "USUAL", BUDGET)
    plan = trimmed(generated.battery.plan(target))
    monkeypatch.setattr(generated.battery, "plan", lambda target: plan)
    for number in range(len(generated.spec.examples)):
        generated.test_example(number, target)
    generated.test_shapes(target)
    generated.test_layouts(target)
    generated.test_special_values(target)
