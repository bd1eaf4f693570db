"""What the passes work on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from opgen.ir.nodes import Node
from opgen.ir.op import Step
from opgen.ir.walk import rewrite


@dataclass(frozen=True)
class Graph:
    outputs: Mapping[str, Node]
    names: Mapping[Node, str]
    faults: Mapping[str, Node] = field(default_factory=dict)
    """For an output that can raise IndexError, a value that is positive where it does."""
    checked: tuple[str, ...] = ()
    """The dimensions that faults name, by their numbers from 1."""
    steps: tuple[Step, ...] = ()
    """What the host has checked and defined by the time that a kernel runs."""
    tensor_dims: frozenset[str] = frozenset()
    """The dimensions of the inputs and outputs."""

    @property
    def roots(self) -> list[Node]:
        return [*self.outputs.values(), *self.faults.values()]

    def rewritten(self, rule: Callable[[Node, Node], Node]) -> "Graph":
        """See `opgen.ir.walk.rewrite`. Names follow their values."""
        done = rewrite(self.roots, rule)
        return replace(
            self,
            outputs={name: done[node] for name, node in self.outputs.items()},
            faults={name: done[node] for name, node in self.faults.items()},
            names={done[node]: name for node, name in self.names.items() if node in done},
        )
