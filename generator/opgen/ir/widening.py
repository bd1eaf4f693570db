"""Whether a value is of a given kind in every call, and how it is widened to one."""

from collections.abc import Mapping

from opgen.core.dtypes import DType, Kind, is_double
from opgen.core.terms import Promoted, Term, bindings, kinds, promoted, resolve, variables
from opgen.ir.nodes import Cast, Const, Node

NOUNS = ("a bool", "an integer", "real", "complex")


def members(term: Term) -> tuple[Term, ...]:
    return term.members if isinstance(term, Promoted) else (term,)


def excess(term: Term, target: Term) -> str | None:
    """Describes a call in which `term` is of a wider kind than `target`, if there is one.

    A member has at most one variable, so this need not try all of their combinations.
    """
    for member in sorted(members(term), key=lambda each: -min(kinds(each))):
        deciding = member if variables(member) else members(target)[0]
        for binding in bindings(deciding):
            kind = resolve(member, binding, DType.f32).kind
            if kind > max(_least_kind(each, binding) for each in members(target)):
                shown = [f" when {name} is {dtype.name}" for name, dtype in binding.items()]
                return NOUNS[kind] + "".join(shown if len(kinds(deciding)) > 1 else [])
    return None


def _least_kind(term: Term, binding: Mapping[str, DType]) -> Kind:
    if all(variable.name in binding for variable in variables(term)):
        return resolve(term, binding, DType.f32).kind
    return min(kinds(term))


def widened(node: Node, dtype: Term) -> Node:
    """The same value, of at least the kind of `dtype`."""
    if isinstance(dtype, DType) and is_double(dtype) and node.storage != dtype:
        return Cast(node, dtype, rounds=False)
    if not excess(dtype, node.type):
        return node
    if isinstance(node, Const) and kinds(dtype) == {Kind.REAL}:
        return Const(float(node.value.real))
    could_wrap = Kind.INT in kinds(dtype) and dtype is not DType.i64
    return Cast(node, promoted(dtype) if could_wrap else dtype, rounds=False)
