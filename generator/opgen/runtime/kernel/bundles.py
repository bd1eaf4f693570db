"""Several rows' values at once, which is how the blocked form keeps many sums in registers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Bundle:
    """A value, a position or a reduction, for each of the rows that a thread takes together."""

    members: tuple[Any, ...]


def first(value: Any) -> Any:
    return value.members[0] if isinstance(value, Bundle) else value


def each(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the function for each row, or once if the rows share all its arguments."""
    counts = {len(argument.members) for argument in arguments if isinstance(argument, Bundle)}
    if not counts:
        return function(*arguments)
    (count,) = counts
    columns = (a.members if isinstance(a, Bundle) else (a,) * count for a in arguments)
    results = tuple(map(function, *columns))
    return None if results[0] is None else Bundle(results)
