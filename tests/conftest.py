"""What the tests of built packages share."""

import contextlib
import subprocess
import sys
from importlib import import_module

import pytest

import opgen


@pytest.fixture(params=["cpu", "emulator"])
def target(request):
    """Runs the test once with each target's kernels."""
    with opgen.emulate_cuda() if request.param == "emulator" else contextlib.nullcontext():
        yield request.param


@pytest.fixture(scope="session")
def build_package(tmp_path_factory):
    """Runs `opgen build` into a folder outside the repository, and imports the result."""

    def build(specs, name):
        folder = tmp_path_factory.mktemp(name)
        command = [sys.executable, "-m", "opgen", "build", specs, "-o", name]
        subprocess.run(command, cwd=folder, check=True)
        patch.syspath_prepend(folder)
        return import_module(name)

    with pytest.MonkeyPatch.context() as patch:
        yield build


@pytest.fixture(scope="session")
def example_ops(build_package, pytestconfig):
    return build_package(pytestconfig.rootpath / "examples" / "specs", "example_ops")


def trimmed(plan):
    """The calls that need only the kernels of one contiguous call and of one on views.

    Even a brief plan shows each loop form, which the standard ops' tests cover.
    The planner puts first the calls that show the most.
    """
    telling = [probe for probe in plan if probe.call.elements > 1 and not probe.call.empty]
    chosen = [next(p for p in telling if p.call.dense is dense) for dense in (True, False)]
    keys = chosen[0].keys | chosen[1].keys
    return [probe for probe in plan if probe.keys <= keys]


@pytest.fixture
def short_battery(monkeypatch):
    """Runs an op's generated tests, on a few of the kernels that they would compile."""

    def run(package, name, target):
        generated = import_module(f"{package.__name__}._{name}.test_{name}")
        monkeypatch.setenv("OPGEN_TEST_BRIEF", "1")
        plan = trimmed(generated.battery.plan(target))
        monkeypatch.setattr(generated.battery, "plan", lambda target: plan)
        for number in range(len(generated.spec.examples)):
            generated.test_example(number, target)
        generated.test_shapes(target)
        generated.test_layouts(target)
        generated.test_special_values(target)

    return run
