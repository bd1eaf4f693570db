"""Everything that is timed, by name."""

from benchmarks.workloads import (
    activations,
    contractions,
    examples,
    graphs,
    layout,
    normalization,
    pointwise,
    reductions,
    training,
)

_MODULES = (
    *(pointwise, activations, reductions, normalization, layout, contractions, training),
    *(examples, graphs),
)
WORKLOADS = {workload.name: workload for module in _MODULES for workload in module.WORKLOADS}
GROUPS = tuple(dict.fromkeys(workload.group for workload in WORKLOADS.values()))
