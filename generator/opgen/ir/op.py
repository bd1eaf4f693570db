"""A checked op: what the front end hands to the rest of the compiler."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from opgen.core.signature import Signature
from opgen.ir.marks import MARKS, unmarked
from opgen.ir.nodes import Node
from opgen.ir.walk import postorder


@dataclass(frozen=True)
class Default:
    """A computed default: one uniform node, or one for each element of a tuple parameter."""

    parameter: str
    values: tuple[Node, ...]


@dataclass(frozen=True)
class Define:
    """`dim P = size`: checked if an input has the dimension, and otherwise defined."""

    dim: str
    size: Node


@dataclass(frozen=True)
class Require:
    condition: Node
    """Uniform, except in a graph, where a tensor of rank 0 can stand for an attribute."""
    message: str
    """The spec's own message or, failing that, the condition's text."""


Step = Default | Define | Require


def nodes_of(step: Step) -> tuple[Node, ...]:
    if isinstance(step, Default):
        return step.values
    return (step.size if isinstance(step, Define) else step.condition,)


@dataclass(frozen=True)
class Example:
    """A known answer. Values are Python numbers, strings, None, tuples and nested lists."""

    arguments: Mapping[str, object]
    results: Mapping[str, object]


@dataclass(frozen=True)
class Op:
    signature: Signature
    steps: tuple[Step, ...]
    """What the host does before any kernel runs, each step after those whose results it uses."""
    outputs: Mapping[str, Node]
    """Unrounded. A node may lack some of its output's dimensions, and be of a narrower kind."""
    names: Mapping[Node, str] = field(default_factory=dict)
    """The names that the spec gives to values, for generated code to use. They may repeat."""
    gradients: Mapping[str, Node] = field(default_factory=dict)
    """The `x.grad =` statements. What arrives at output `y` is the `Input` named `y.grad`."""
    doc: str = ""
    reference: str | None = None
    examples: tuple[Example, ...] = ()
    source: str = ""
    """The op's text in its spec, with line feeds for line ends."""
    file: str = ""
    """The spec's path below the specs folder, with forward slashes."""
    marked: Mapping[str, Node] = field(default_factory=dict)
    """If they inline an op that states a gradient, the outputs with the nodes of `ir.marks`."""

    def __post_init__(self) -> None:
        """Leaves marks nowhere but in `marked`."""
        conditions = [step.condition for step in self.steps if isinstance(step, Require)]
        roots = [*self.outputs.values(), *self.gradients.values(), *self.names, *conditions]
        if not any(isinstance(node, MARKS) for node in postorder(roots)):
            return
        plain = unmarked(roots)
        outputs = {name: plain[node] for name, node in self.outputs.items()}
        vars(self).update(
            steps=tuple(
                replace(step, condition=plain[step.condition])
                if isinstance(step, Require)
                else step
                for step in self.steps
            ),
            outputs=outputs,
            names={plain[node]: name for node, name in self.names.items()},
            gradients={name: plain[node] for name, node in self.gradients.items()},
            marked={} if outputs == self.outputs else self.outputs,
        )

    @property
    def differentiable(self) -> Mapping[str, Node]:
        """The outputs, with all that their gradients depend on."""
        return self.marked or self.outputs
