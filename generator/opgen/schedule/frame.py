"""Collects what one kernel finds in its frame, as lowering comes to need it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from opgen.core.terms import Term
from opgen.ir.nodes import Const, Node, Scatter
from opgen.passes.affine import Block
from opgen.passes.reads import Load, operands
from opgen.runtime.tiling.nest import (
    Counts,
    Kept,
    Loop,
    Reads,
    Running,
    Shift,
    Temporary,
    View,
    Writes,
)
from opgen.schedule.names import Namer, dim_name, term_name
from opgen.schedule.stages import Dims


@dataclass(frozen=True)
class Scope:
    """What all of an op's kernels share."""

    order: Sequence[str]
    """Its dimensions, in the order in which temporaries hold them."""
    names: Mapping[Node, str]
    sent: Mapping[Node, str]
    """The uniform values that the host computes."""
    located: Mapping[Node, str]
    """The integers that it computes for tiling."""
    tensors: dict[str, str]
    """The name in kernels of each input, output and temporary."""
    temporaries: dict[Node, str]
    namer: Namer
    selective: bool
    """Whether a call can do without some of the outputs."""
    tensor_dims: Dims
    """Those of the inputs and outputs."""
    dilated: Mapping[Node, tuple[str, ...]]
    """The dimensions of stages that are read at divided positions, best when they come last."""

    def ordered(self, dims: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(dims, key=self.order.index))

    def add_temporary(
        self, hint: str, dtype: Term, dims: Dims, last: Sequence[str] = ()
    ) -> Temporary:
        name = self.namer.claim(hint)
        while name in self.tensors:  # A parameter's name in kernels may differ from its own.
            name = self.namer.claim(hint)
        self.tensors[name] = name
        return Temporary(name, dtype, (*self.ordered(dims.difference(last)), *last))


class Declarations:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.namer = Namer(scope.namer.taken)
        self.loops: dict[Dims, Loop] = {}
        self.views: dict[View, View] = {}
        self.running: list[Running] = []
        self.kept: list[Kept] = []
        self.dtypes: dict[Term, str] = {}

    def loop(self, dims: Dims) -> str:
        if dims not in self.loops:
            ordered = self._scope.ordered(dims)
            hint = "_".join(["along", *map(dim_name, ordered)])
            self.loops[dims] = Loop(self.namer.claim(hint), ordered)
        return self.loops[dims].name

    def view(self, kind: type[View], source: str, loop: Dims | None) -> str:
        return self._declare(kind("", source), loop)

    def scattered_view(self, source: str, loop: Dims, scatter: Scatter) -> str:
        varies = self._scope.ordered(scatter.position.dims)
        return self._declare(Writes("", source, gathered=(scatter.into,), varies=varies), loop)

    def moved_view(self, source: str, loop: Dims | None, load: Load) -> str:
        def coefficient(node: Node) -> int | str:
            return int(node.value.real) if isinstance(node, Const) else self._scope.located[node]

        def shift(term: tuple[str, str | Block | None], amount: Node) -> Shift:
            dim, index = term
            if isinstance(index, Block):
                return Shift(dim, coefficient(amount), index.dim, coefficient(index.size))
            return Shift(dim, coefficient(amount), index)

        shifts = tuple(map(shift, load.terms, load.coefficients))
        divisors = tuple(zip(load.divided, map(coefficient, load.divisors), strict=True))
        inside = load.inside and bool(load.gathered)
        padded = len(operands(load)) > len(load.positions)
        varies = self._scope.ordered({dim for each in load.positions for dim in each.dims})
        view = Reads("", source, None, load.gathered, shifts, inside, padded, varies)
        return self._declare(replace(view, divisors=divisors), loop)

    def _declare(self, view: View, loop: Dims | None) -> str:
        """The first view of a tensor has the tensor's own name."""
        view = replace(view, loop=None if loop is None else self.loop(loop))
        if view not in self.views:
            if isinstance(view, Counts):
                name = self.namer.claim(f"index_{dim_name(view.source)}")
            elif view.shifts:
                name = self.namer.claim(f"{view.source}_shifted")
            elif any(each.name == self._scope.tensors[view.source] for each in self.views.values()):
                name = self.namer.claim(f"{view.source}_at" if view.gathered else view.source)
            else:
                name = self._scope.tensors[view.source]
            self.views[view] = replace(view, name=name)
        return self.views[view].name

    def dtype(self, term: Term) -> str:
        if term not in self.dtypes:
            self.dtypes[term] = self.namer.claim(term_name(term))
        return self.dtypes[term]
