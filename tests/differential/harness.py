"""Builds a spec, and compares its kernels on both targets with the interpreter."""

import sys
from collections import Counter
from contextlib import contextmanager
from importlib import import_module
from itertools import count
from math import inf

import pytest

from opgen.cli.output import update
from opgen.core.signature import builder_name
from opgen.emit.package import MARK, render
from opgen.runtime.tiling import cpu, strips, tiler
from opgen.runtime.tiling.device import Cpu, Cuda
from opgen.testing import data
from opgen.testing.battery import Battery
from opgen.testing.plan import Probe
from opgen.testing.trials import Trials

MINIATURE = (
    (strips, "CACHED_BYTES", {Cpu: 256, Cuda: 256}),
    (strips, "USUAL_STRIPS", 5),
    (tiler, "HOIST_ELEMENTS", {Cpu: 8, Cuda: 8}),
    (cpu, "BLOCK_COST", 10),
    (cpu, "PART", 32),
    (cpu, "TILE", 128),
    (cpu, "KEPT_BYTES", 1024),
)
"""Thresholds at which small calls get strips, hoisted kernels, threads and split reductions."""

_numbers = count()


@contextmanager
def built(op, folder, miniature=False, vector_bytes=64):
    name = f"drawn_{next(_numbers)}"
    update(folder / name / name, render([op]), MARK)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / name)
        patch.setattr("opgen.runtime.targets.vector_bytes", lambda: vector_bytes)
        for change in MINIATURE if miniature else ():
            patch.setattr(*change)
        yield Comparison(op, import_module(name))
    for module in [each for each in sys.modules if each.partition(".")[0] == name]:
        del sys.modules[module]


class Comparison:
    def __init__(self, op, package):
        name = op.signature.name
        self.op, self.trials = op, Trials(op, None)
        self.battery = Battery(op, getattr(package, name), getattr(package, builder_name(name)))
        self.seen = Counter()

    def check(self, calls, targets=("cpu", "cuda")):
        """Compiles kernels for the first call alone, and makes each other call that they serve."""
        keys = {}
        for call in calls:
            probes = {t: Probe(call, self.battery.tiling(call, t)) for t in targets}
            served = [t for t, p in probes.items() if p.keys <= keys.setdefault(t, p.keys)]
            for trial in self.trials_of(call, call is calls[0]) if served else ():
                self.seen.update(sharpness(trial))
                for target in served:
                    tiling = probes[target].tiling
                    self.battery.check(trial, tiling, target, every_way=call is calls[0])
                    self.seen.update(f"{target}: {each}" for each in traits(trial, tiling))

    def trials_of(self, call, thorough):
        yield self.trials.single(call, data.WHOLE)
        if thorough:
            yield self.trials.single(call, data.WHOLE_AND_SPECIAL)
            yield from self.trials.faulty(call)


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
