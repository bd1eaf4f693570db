"""What the reverse pass knows of an op's dimensions, and the ones that it adds."""

from collections.abc import Collection

from opgen.ir.nodes import Node
from opgen.ir.op import Define, Op
from opgen.passes.simplify.facts import Facts


class Dimensions:
    def __init__(self, op: Op) -> None:
        self.of_outputs = frozenset(dim for y in op.signature.outputs for dim in y.dims)
        declared = self.of_outputs.union(*(x.dims for x in op.signature.inputs))
        self.facts = Facts(op.steps, declared)
        self._taken = {*declared, *(step.dim for step in op.steps if isinstance(step, Define))}
        self._added: dict[tuple[str, Node], str] = {}

    def add(self, hint: str, size: Node) -> str:
        if (hint, size) not in self._added:
            name = hint
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._added[hint, size] = name
        return self._added[hint, size]

    def definitions(self, nodes: Collection[Node]) -> list[Define]:
        """Of the added dimensions that these nodes have."""
        used = frozenset[str]().union(*(node.dims for node in nodes))
        return [Define(name, size) for (_, size), name in self._added.items() if name in used]
