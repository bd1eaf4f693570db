"""Builds a spec, and compares its kernels on both targets with the interpreter."""

import sys
from collections import Counter
from contextlib import contextmanager
from importlib import import_module
from itertools import count, product
from math import inf

import pytest

from opgen.cli.output import update
from opgen.core.signature import builder_name
from opgen.differentiate import gradient_of
from opgen.emit.package import MARK, render
from opgen.runtime.tiling import blocked, cpu, distance, strips, tiler
from opgen.runtime.tiling.device import Cpu, Cuda
from opgen.testing import data
from opgen.testing.battery import Battery, raise_any
from opgen.testing.gradients import gradient_call, slopes
from opgen.testing.plan import Probe
from opgen.testing.trials import Trials

MINIATURE = (
    (strips, "CACHED_BYTES", {Cpu: 256, Cuda: 256}),
    (strips, "USUAL_STRIPS", 5),
    (strips, "LARGEST_BYTES", 256),
    (blocked, "NEAR_PANEL_BYTES", 512),
    (tiler, "CHEAP_HOIST_REPEATS", 6),
    (tiler, "HOIST_ELEMENTS", {Cpu: 8, Cuda: 8}),
    (cpu, "BLOCK_COST", 10),
    (cpu, "PART", 32),
    (cpu, "TILE", 128),
    (cpu, "KEPT_BYTES", 1024),
    (distance, "NEAR_CACHES", 256),
    (distance, "FAR", 64),
    (distance, "STREAMED_BYTES", 256),
    (distance, "STRETCH_BYTES", 128),
)
"""Thresholds at which small calls get strips, hoisted kernels, threads, parts and streams."""

_numbers = count()


@contextmanager
def built(op, folder, miniature=False, vector_bytes=64):
    """Gives the package, under a tiling that is changed in these ways."""
    name = f"drawn_{next(_numbers)}"
    update(folder / name / name, render([op]), MARK)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / name)
        patch.setattr("opgen.runtime.targets.vector_bytes", lambda: vector_bytes)
        for change in MINIATURE if miniature else ():
            patch.setattr(*change)
        yield import_module(name)
    for module in [each for each in sys.modules if each.partition(".")[0] == name]:
        del sys.modules[module]


def compare(op, package, calls, targets=("cpu", "cuda")):
    """Compiles kernels for the first call alone, and makes each other call that they serve."""
    name, trials, seen, keys = op.signature.name, Trials(op, None), Counter(), {}
    battery = Battery(op, getattr(package, name), getattr(package, builder_name(name)))
    for call in calls:
        probes = {target: Probe(call, battery.tiling(call, target)) for target in targets}
        served = [t for t, probe in probes.items() if probe.keys <= keys.setdefault(t, probe.keys)]
        made = [trials.single(call, data.WHOLE)] if served else []
        if call is calls[0]:
            made += [trials.single(call, data.WHOLE_AND_SPECIAL), *trials.faulty(call)]
        for trial, target in product(made, served):
            battery.check(
                trial,
                probes[target].tiling,
                target,
                every_way=trial is made[0] and call is calls[0],
            )
            seen.update(f"{target}: {each}" for each in traits(trial, probes[target].tiling))
        seen.update(each for trial in made for each in sharpness(trial))
    return seen


def compare_gradient(op, package, calls, unwanted=(), targets=("cpu", "cuda")):
    """Its graph with differences, on the smallest call that has elements, and then its kernels."""
    gradient = gradient_of(op)
    smallest = min(calls, key=lambda call: (call.empty, call.elements))
    measured = slopes(op, gradient, gradient_call(gradient, smallest), data.SIGNED)
    raise_any([str(each) for each in measured if each.wrong], str(smallest))
    seen = compare(
        gradient, package, [gradient_call(gradient, c, unwanted) for c in calls], targets
    )
    return seen + Counter("slopes" if each.derived else "slopes of 0" for each in measured)


def sharpness(trial):
    """How many outputs are compared with no allowance, within a bound, and in part not at all."""
    for expected in trial.expected[0].values() if trial.expected else ():
        worst = expected.bound.max(initial=0)
        yield "outputs " + ("exact" if worst == 0 else "bounded" if worst < inf else "in doubt")


def traits(trial, tiling):
    """What a call has exercised."""
    launches = tiling.launches
    flags = {
        "calls": True,
        "IndexError": not trial.expected,
        "empty": trial.call.empty,
        "several blocks": any(each.blocks > 1 for each in launches),
        "split": any(each.parts > 1 for each in launches),
        "strips": len({(each.kernel, each.key.phase) for each in launches}) < len(launches),
    }
    return {str(each.key.form) for each in launches} | {name for name in flags if flags[name]}
