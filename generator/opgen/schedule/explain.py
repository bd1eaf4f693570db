"""Says in words what each kernel does, and why each value that is stored has to be."""

from collections.abc import Iterator, Sequence

from opgen.schedule.frame import Scope
from opgen.schedule.lower import Kernel
from opgen.schedule.names import suggest
from opgen.schedule.stages import Group, listed


def explain(groups: Sequence[Group], kernels: Sequence[Kernel], scope: Scope) -> str:
    pairs = zip(groups, kernels, strict=True)
    return "\n".join(line for group, kernel in pairs for line in _lines(group, kernel, scope))


def _lines(group: Group, kernel: Kernel, scope: Scope) -> Iterator[str]:
    nest = kernel.nest
    sweeps = "".join(f", sweeping [{', '.join(loop.dims)}]" for loop in nest.loops)
    optional = "" if group.serves is None else ", if the sizes of the call make it pay"
    yield f"{nest.kernel}: over [{', '.join(nest.outer)}]{sweeps}{optional}"
    stored = {sink.value for sink in group.sinks}
    if kept := [suggest(each, scope.names) for each in reversed(group.local) if each not in stored]:
        yield f"    keeps {', '.join(kept)} out of memory"
    for sink in group.sinks:
        if sink.output:
            yield f"    writes {sink.output}"
        elif not sink.fault:
            lacked = listed((group.serves or sink.dims) - sink.dims or ["..."])
            repeats = f"it is costly, and would be computed again at each position in {lacked}"
            reason = group.reasons.get(sink.value, repeats)
            yield f"    stores {suggest(sink.value, scope.names)}: {reason}"
