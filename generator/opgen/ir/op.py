"""A checked op: what the front end hands to the rest of the compiler."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opgen.core.signature import Signature
from opgen.ir.nodes import Node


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
