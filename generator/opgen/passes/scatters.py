"""Frees an output that is a scatter from all else, so that the scatter can go straight into it."""

from dataclasses import replace

from opgen.core.signature import Signature
from opgen.ir.nodes import Apply, Chosen, Node, Scatter, Size, apply
from opgen.passes.graph import Graph
from opgen.passes.reads import computed_with


def has_scatter(value: Node) -> bool:
    return any(isinstance(node, Scatter) for node in computed_with([value]))


def free_scatters(graph: Graph, signature: Signature) -> Graph:
    """Its fault is then found in a loop of its own, which must know if the output is empty."""
    wishes = [Chosen(wish.name, True) for wish in signature.wishes]
    outputs, faults = dict(graph.outputs), dict(graph.faults)
    for output in signature.outputs:
        value = outputs[output.name]
        # A gradient that is not wanted is not written, so only its fault needs the switch.
        if isinstance(value, Apply) and value.primitive.conditions and value.children[0] in wishes:
            value = outputs[output.name] = value.children[1]
        if output.name in faults and has_scatter(value):
            for dim in (each for each in output.dims if each not in faults[output.name].dims):
                faults[output.name] = apply(
                    "where", apply("greater", Size(dim), 0), faults[output.name], 0
                )
    return replace(graph, outputs=outputs, faults=faults)
