"""What holds of the standard ops as a whole: their page, their gradients and their brief tests."""

import runpy
from importlib import import_module
from pathlib import Path

import pytest

from opgen import ops
from opgen.core.dtypes import DType
from opgen.core.signature import builder_name
from opgen.differentiate import gradient_of
from opgen.runtime.tiling import key
from opgen.testing.battery import Battery
from opgen.testing.differences import stated_inputs
from opgen.testing.gradients import GradientBattery
from opgen.testing.memory import Layout

NAMES = [name for name in ops.__all__ if name.islower() and not name.endswith("_grad")]
SPECS = {name: import_module(f"opgen.ops._{name}.test_{name}").spec for name in NAMES}


def accesses_of(tiling):
    entries = (entry for launch in tiling.launches for _, entry in launch.key.entries)
    return {entry.layout for entry in entries if isinstance(entry, key.Access)}


def test_the_manual_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/document_ops.py"))
    hint = "run: python scripts/document_ops.py"
    assert script["TARGET"].read_text(encoding="utf-8") == script["page"](), hint


@pytest.mark.parametrize("name", [name for name, op in SPECS.items() if stated_inputs(op)])
def test_a_stated_gradient_is_the_true_one(name):
    op = SPECS[name]
    GradientBattery(op, gradient_of(op), None, None).check_formula(stated=True)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_brief_plans_between_them_show_every_form_layout_and_dtype(device, monkeypatch):
    monkeypatch.delenv("OPGEN_TEST_FULL", raising=False)
    monkeypatch.setenv("OPGEN_TEST_BRIEF", "1")
    shown = set()
    for name, op in SPECS.items():
        plan = Battery(op, None, getattr(ops, builder_name(name))).plan(device)
        for probe in (each for each in plan if each.call.elements > 1 and not each.call.empty):
            shown |= {(name, "dense" if probe.call.dense else "views")}
            for side in ("inputs", "outputs"):
                for slot in getattr(probe.call, side).values():
                    shown |= {(side, slot.dtype), (side, slot.layout)}
            shown |= {("access", layout) for layout in accesses_of(probe.tiling)}
            for launch in probe.tiling.launches:
                form, cuts = launch.key.form, (launch.outer, *launch.inner)
                shown |= {(form, "views" * (not probe.call.dense)), launch.key.index_bits}
                if any(cut.tail for cut in cuts):
                    shown |= {(name, "tail"), (form, "tail")}
                if launch.parts > 1:
                    shown.add("split reduction")

    # Only CUDA has aligned accesses. Dilated ones are too rare to draw: `tests/tiling` has them.
    accesses = set(key.Layout) - {key.Layout.DILATED, device == "cpu" and key.Layout.ALIGNED}
    wanted = {
        *((name, trait) for name in NAMES for trait in ("dense", "views", "tail")),
        *((form, trait) for form in key.Form for trait in ("", "views", "tail")),
        *((side, each) for side in ("inputs", "outputs") for each in (*DType, *Layout)),
        *(("access", layout) for layout in accesses),
        *((64,) if device == "cpu" else (32, 64)),
        "split reduction",
    }
    assert wanted - shown == {("outputs", Layout.BROADCAST)}, "only an output cannot be broadcast"
