"""Moves to the kernels each `require` that depends on a tensor's data, as one in a graph can."""

from dataclasses import replace

from opgen.ir.nodes import Const, Read, apply
from opgen.ir.op import Define, Op, Require, Step


def check_in_kernels(op: Op) -> tuple[Op, dict[str, str]]:
    """Each becomes a read along a dimension of size 1, which is outside it where the check fails.

    Also gives the message for a fault in each such dimension.
    """
    used = {dim for tensor in op.signature.inputs for dim in tensor.dims}
    used |= {step.dim for step in op.steps if isinstance(step, Define)}
    steps: list[Step] = []
    outputs = dict(op.outputs)
    messages: dict[str, str] = {}
    for step in op.steps:
        if not isinstance(step, Require) or step.condition.uniform:
            steps.append(step)
            continue
        dim = f"condition_{len(messages)}"
        while dim in used:
            dim += "_"
        messages[dim] = step.message
        steps.append(Define(dim, Const(1)))
        position = apply("where", step.condition, 0, 1)
        outputs = {name: Read(node, (dim,), (position,)) for name, node in outputs.items()}
    return replace(op, steps=tuple(steps), outputs=outputs), messages
