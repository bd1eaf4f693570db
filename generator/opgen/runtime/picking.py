"""Takes chosen items from a sequence, in one call that runs no Python."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any


def picker(places: Sequence[int]) -> Callable[[Sequence[Any]], Any]:
    """As `itemgetter`, but it gives a tuple's items as a tuple even if they are one or none."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
