"""A Python float that a program is given at each call, and arithmetic on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from opgen.core.primitives import PRIMITIVES
from opgen.ir.nodes import Apply, Attribute, Const, Node
from opgen.ir.walk import postorder
from opgen.runtime import formulas
from opgen.runtime.recording import Symbolic

if TYPE_CHECKING:
    from opgen.graph.builder import Builder


class NotKnownYet(TypeError):
    """Python asked for the value of a `Real`, which follows from these parameters."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"`{names[0]}` has no value until its program runs")
        self.names = names


def _arithmetic(name: str, reflected: bool = False) -> Callable[..., Real]:
    primitive = PRIMITIVES[name]

    def method(self: Real, *others: Any) -> Real:
        if any(isinstance(each, complex) for each in others):
            self.refuse()
        if not all(isinstance(each, Real | int | float) for each in others):
            return NotImplemented  # type: ignore[no-any-return]
        operands = (*others, self) if reflected else (self, *others)
        self.builder.check_own(operands)
        nodes = tuple(e.node if isinstance(e, Real) else Const(float(e)) for e in operands)
        return Real(self.builder, Apply(primitive, nodes))

    return method


def _binary(name: str) -> tuple[Callable[..., Real], Callable[..., Real]]:
    return _arithmetic(name), _arithmetic(name, reflected=True)


@dataclass(frozen=True, eq=False, repr=False)
class Real(Symbolic):
    """Like the float that it stands for, it takes the dtype of the tensors that it meets."""

    builder: Builder
    node: Node
    """Uniform, so the host computes it, in f64 as Python would."""

    def __repr__(self) -> str:
        return formulas.spell(self.formula)

    @property
    def formula(self) -> formulas.Formula:
        done: dict[Node, Any] = {}
        for node in postorder([self.node]):
            if isinstance(node, Apply):
                done[node] = formulas.apply(node.primitive, [done[c] for c in node.children])
            elif isinstance(node, Attribute):
                done[node] = formulas.symbol(node.name)
            else:
                done[node] = node.fields["value"]
        formula: formulas.Formula = done[self.node]
        return formula

    @property
    def parameters(self) -> list[str]:
        return [node.name for node in postorder([self.node]) if isinstance(node, Attribute)]

    def refuse(self, *_: object, **__: object) -> NoReturn:
        raise NotKnownYet(self.parameters)

    def _compare(self, other: object) -> Any:
        """A tensor on the other side makes it an op."""
        if isinstance(other, Real) or not isinstance(other, Symbolic):
            self.refuse()
        return NotImplemented

    __add__, __radd__ = _binary("add")
    __sub__, __rsub__ = _binary("subtract")
    __mul__, __rmul__ = _binary("multiply")
    __truediv__, __rtruediv__ = _binary("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide")
    __mod__, __rmod__ = _binary("remainder")
    __pow__, __rpow__ = _binary("power")
    __neg__ = _arithmetic("negative")
    __abs__ = _arithmetic("abs")
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare
    __bool__ = __float__ = __int__ = __trunc__ = __round__ = __array__ = refuse
    __hash__ = __format__ = refuse

    def __pos__(self) -> Real:
        return self
