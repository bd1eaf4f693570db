"""Dtypes that are known only at the call, as terms over an op's type variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Literal, assert_never

from opgen.core.dtypes import DType, Kind, complex_of, is_double, promote, real_of, wide_of


@dataclass(frozen=True)
class Variable:
    """The `T` of `<T: f32 | f64>`."""

    name: str
    choices: tuple[DType, ...]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Mapped:
    """`complex(T)`, `real(T)` or `wide(T)`."""

    function: Literal["complex", "real", "wide"]
    argument: Term

    def __str__(self) -> str:
        return f"{self.function}({spell(self.argument)})"


@dataclass(frozen=True)
class Promoted:
    """The value type in which the members meet. Build one with `promoted`."""

    members: tuple[Term, ...]

    def __str__(self) -> str:
        return f"promoted({', '.join(map(spell, self.members))})"


Term = DType | Variable | Mapped | Promoted

_FUNCTIONS = {"complex": complex_of, "real": real_of, "wide": wide_of}


def spell(term: Term) -> str:
    """The term as a spec writes it."""
    return term.name if isinstance(term, DType) else str(term)


def resolve(term: Term, dtypes: Mapping[str, DType], work: DType) -> DType:
    """The dtype in a call that binds the variables to `dtypes` and works in precision `work`."""
    match term:
        case DType():
            return term
        case Variable():
            return dtypes[term.name]
        case Mapped():
            return _FUNCTIONS[term.function](resolve(term.argument, dtypes, work))
        case Promoted():
            return promote(work, *(resolve(member, dtypes, work) for member in term.members))
        case _:
            assert_never(term)


def variables(*terms: Term) -> tuple[Variable, ...]:
    """The variables that the terms mention, in order of first appearance."""

    def walk(term: Term) -> Iterator[Variable]:
        if isinstance(term, Variable):
            yield term
        elif isinstance(term, Mapped):
            yield from walk(term.argument)
        elif isinstance(term, Promoted):
            for member in term.members:
                yield from walk(member)

    return tuple(dict.fromkeys(variable for term in terms for variable in walk(term)))


def bindings(*terms: Term) -> Iterator[dict[str, DType]]:
    """Every way to bind the variables of the terms."""
    free = variables(*terms)
    for choice in product(*(variable.choices for variable in free)):
        yield {variable.name: dtype for variable, dtype in zip(free, choice, strict=True)}


@cache
def kinds(term: Term) -> frozenset[Kind]:
    """Every kind that the term can have in some call."""
    if isinstance(term, Promoted):
        possible = [kinds(member) for member in term.members]
        least = max(map(min, possible))
        return frozenset(kind for each in possible for kind in each if kind >= least)
    return frozenset(resolve(term, dtypes, DType.f32).kind for dtypes in bindings(term))


def mapped(function: Literal["complex", "real", "wide"], term: Term) -> Term:
    """`function(term)`, in its simplest form."""
    if isinstance(term, DType):
        return _FUNCTIONS[function](term)
    if function == "complex":
        return promoted(term, DType.c64) if isinstance(term, Promoted) else Mapped(function, term)
    if isinstance(term, Promoted):
        return promoted(*(mapped(function, member) for member in term.members))
    changed = {Kind.COMPLEX} if function == "real" else {Kind.BOOL, Kind.INT}
    return Mapped(function, term) if kinds(term) & changed else term


@cache
def promoted(*terms: Term) -> Promoted:
    """The value type in which the terms meet, in a normal form, so that most equal types are ==."""
    flat = {m for term in terms for m in (term.members if isinstance(term, Promoted) else (term,))}
    fixed = [member for member in flat if isinstance(member, DType)]
    members = sorted((member for member in flat if not isinstance(member, DType)), key=spell)
    if not fixed:
        return Promoted(tuple(members))
    floor = promote(DType.f32, *fixed)
    implied = not is_double(floor) and any(min(kinds(member)) >= floor.kind for member in members)
    return Promoted(tuple(members) if implied else (*members, floor))
