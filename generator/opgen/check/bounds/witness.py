"""Finds small sizes at which a position is outside its dimension, and confirms them."""

from collections.abc import Mapping, Sequence
from typing import Any

from opgen.check.bounds.facts import Facts, conditions
from opgen.check.bounds.points import Leaf, all_of, indexed_dim, leaves, negated, within
from opgen.check.bounds.smt import Script
from opgen.check.values import quoted
from opgen.core.dtypes import DType, Kind
from opgen.core.signature import BATCH, Numeric, Signature, Switch
from opgen.ir.interpreter import Interpreter
from opgen.ir.nodes import Attribute, Chosen, Node, Size
from opgen.ir.op import Op

_REALS = (0.5, 2.0)
"""Tried for the real attributes that have no default, of which the solver knows nothing."""


def counterexample(op: Op, facts: Facts, used: Node, dim: str, position: Node) -> str | None:
    """Says what the position is in a call that certainly fails: "it is 1 when N = 1"."""
    goal = all_of(used, negated(within(dim, position)))
    script = Script([*facts.all, goal], facts.switches, wraps=False)
    order = sorted(script.variables, key=lambda leaf: _rank(op.signature, leaf))
    solution = facts.solver.smallest(script.text, tuple(script.variables[leaf] for leaf in order))
    if solution is None or not all(-(2**63) <= value < 2**63 for value in solution.values()):
        return None
    values = {leaf: solution[script.variables[leaf]] for leaf in order}
    for real in _REALS:
        call = _call(op, values, real)
        if all(call.value(condition).array for condition in (*conditions(op), goal)):
            shown = _relevant(facts, values, used, [Size(dim), position])
            settings = dict.fromkeys(_setting(call, leaf) for leaf in order if leaf in shown)
            return f"it is {int(call.value(position).array)} when {', '.join(settings)}"
    return None


def _rank(signature: Signature, leaf: Leaf) -> tuple[int, int]:
    """The inputs' sizes, the attributes, the sizes that follow from those, and then the rest."""
    given = [dim for x in signature.inputs for dim in x.dims]
    names = [parameter.name for parameter in signature.attributes]
    if isinstance(leaf, Size):
        return (0, given.index(leaf.dim)) if leaf.dim in given else (2, 0)
    return (1, names.index(leaf.name)) if leaf.name in names else (3, 0)


def _call(op: Op, values: Mapping[Leaf, int], real: float) -> Interpreter:
    """A call with these values, and plausible ones for whatever the solver did not see."""
    sizes = {leaf.dim: 1 for leaf in leaves(*conditions(op)) if isinstance(leaf, Size)}
    sizes |= {leaf.dim: value for leaf, value in values.items() if isinstance(leaf, Size)}
    numbers = {(x.name, x.element): v for x, v in values.items() if isinstance(x, Attribute)}
    chosen = {leaf.name: value for leaf, value in values.items() if isinstance(leaf, Chosen)}
    attributes: dict[str, Any] = {name: value for (name, _), value in numbers.items()}
    for p in op.signature.attributes:
        if isinstance(p, Switch):
            attributes[p.name] = p.choices[chosen.get(p.name, 0)]
        elif isinstance(p, Numeric):
            default = p.default[0] if isinstance(p.default, tuple) else p.default
            usual = real if default is None else default
            elements = [numbers.get((p.name, at), usual) for at in range(p.length or 0)]
            attributes[p.name] = elements or numbers.get((p.name, None), usual)
    dtypes = {
        variable.name: max(variable.choices, key=lambda d: (d.kind is Kind.INT, d.itemsize))
        for variable in op.signature.variables
    }
    return Interpreter(sizes, {}, attributes, dtypes, DType.f64)


def _relevant(
    facts: Facts, values: Mapping[Leaf, int], used: Node, subjects: Sequence[Node]
) -> set[Leaf]:
    """What a reader needs: a size that the use only needs to be 1 goes without saying."""
    named = leaves(*subjects)
    named += [Size(dim) for leaf in named if (dim := indexed_dim(leaf))]
    named += [leaf for leaf in leaves(used) if not isinstance(leaf, Size) or values[leaf] != 1]
    return {
        leaf
        for leaf in leaves(*named, *facts.bearing_on(named))
        if not isinstance(leaf, Attribute) or leaf.name.isidentifier()
    }


def _setting(call: Interpreter, leaf: Leaf) -> str:
    if isinstance(leaf, Size):
        name = "the size of `...`" if leaf.dim == BATCH else leaf.dim
        return f"{name} = {call.space.sizes[leaf.dim]}"
    value = call.attributes[leaf.name]
    if isinstance(leaf, Chosen):
        return f"{leaf.name} = {quoted(value) if isinstance(value, str) else str(value).lower()}"
    if leaf.element is None:
        return f"{leaf.name} = {value}"
    return f"{leaf.name}[{leaf.element}] = {value[leaf.element]}"
