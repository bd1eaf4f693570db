"""Derives an op's gradient as another op, which is then scheduled like any."""

from dataclasses import replace
from itertools import zip_longest

from opgen.core.signature import Signature, Switch, Tensor, carries_gradient
from opgen.differentiate.cotangent import ZERO, Cotangent
from opgen.differentiate.dimensions import Dimensions
from opgen.differentiate.reverse import propagate
from opgen.ir.marks import unmarked
from opgen.ir.nodes import Chosen, Input, Node, Read, Scatter, apply
from opgen.ir.op import Op
from opgen.ir.walk import postorder, rewrite


def gradient_of(op: Op) -> Op:
    """Takes a cotangent for each output and then the op's parameters; gives each input's."""
    signature = _signature(op.signature)
    arriving = {str(y.like): Input(y.name, y.dtype, y.dims) for y in signature.cotangents}
    seeds = []
    for (y, node), use in zip_longest(arriving.items(), signature.uses):
        g = Cotangent.of(node).where(Chosen(use.name, True)) if use else Cotangent.of(node)
        seeds.append((op.differentiable[y], g, node.dims))
    dimensions = Dimensions(op)
    cotangents = propagate(seeds, dimensions)

    def stated(old: Node, new: Node) -> Node:
        if isinstance(old, Input) and old.name.endswith(".grad"):
            return arriving[old.name.removesuffix(".grad")]
        return new

    outputs = {}
    for gradient, wanted in zip(signature.outputs, signature.wishes, strict=True):
        x = Input(str(gradient.like), gradient.dtype, gradient.dims)
        if x.name in op.gradients:
            node = rewrite([op.gradients[x.name]], stated)[op.gradients[x.name]]
        else:
            node = cotangents[x].value if x in cotangents else ZERO
        node = unmarked([node])[node]
        # A gradient that is not wanted raises nothing.
        quiet = apply("where", Chosen(wanted.name, True), node, ZERO)
        outputs[gradient.name] = quiet if _may_raise(node) else node

    named = ((cotangents[n].value, name) for n, name in op.names.items() if n in cotangents)
    names = {node: f"{name}_grad" for node, name in named if node.children} | dict(op.names)
    used = set(postorder(outputs.values()))
    return Op(
        signature,
        (*op.steps, *dimensions.definitions(used)),
        outputs,
        {node: name for node, name in names.items() if node in used},
        doc=_doc(signature, op.signature.name),
        source=op.source,
        file=op.file,
    )


def _signature(forward: Signature) -> Signature:
    taken = {each.name for each in (*forward.parameters, *forward.outputs)}

    def claim(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    def like(tensor: Tensor) -> Tensor:
        return Tensor(claim(f"{tensor.name}_grad"), tensor.dtype, tensor.dims, like=tensor.name)

    cotangents = [like(y) for y in forward.outputs if carries_gradient(y)]
    gradients = [like(x) for x in forward.inputs if carries_gradient(x)]
    wishes = [Switch(claim(f"{x.like}_wanted"), (False, True), True) for x in gradients]
    several = cotangents if len(cotangents) > 1 else []
    uses = [Switch(claim(f"{y.like}_used"), (False, True), True) for y in several]
    return replace(
        forward,
        name=f"{forward.name}_grad",
        parameters=(*cotangents, *forward.parameters, *uses, *wishes),
        outputs=tuple(gradients),
    )


def _may_raise(root: Node) -> bool:
    return any(isinstance(node, Read | Scatter) and node.checked for node in postorder([root]))


def _doc(signature: Signature, forward: str) -> str:
    inputs = ", ".join(f"`{each.like}`" for each in signature.outputs)
    return (
        f"The gradient of `{forward}` with respect to {inputs}.\n\n"
        "One that is not wanted, or whose input is not a real or complex array, has shape (0,)."
    )
