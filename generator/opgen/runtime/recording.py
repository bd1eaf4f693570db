"""How a call of an op goes into a graph instead of running."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import get_ident
from typing import Any


class Recorder(ABC):
    @abstractmethod
    def append(
        self, operator: Any, tensors: Sequence[Any], attributes: Sequence[Any], keepdims: Any
    ) -> Any:
        """Adds the call to the graph, and gives what stands for its results."""


class Symbolic:
    """What stands for an argument in a graph, and has no data."""

    builder: Recorder


TRACING: dict[int, Recorder] = {}
"""By thread. A plain call need only see that it is empty, which is quicker than a ContextVar."""


@contextmanager
def tracing(recorder: Recorder) -> Iterator[None]:
    """Inside, every op that this thread calls goes to the recorder, whatever its arguments."""
    thread = get_ident()
    outer, TRACING[thread] = TRACING.get(thread), recorder
    try:
        yield
    finally:
        if outer is None:
            del TRACING[thread]
        else:
            TRACING[thread] = outer


def symbolic_parts(argument: object) -> Iterator[Symbolic]:
    """The argument itself, or those among its elements."""
    if isinstance(argument, Symbolic):
        yield argument
    elif isinstance(argument, tuple | list):
        for each in argument:
            yield from symbolic_parts(each)


def recorder_for(
    tensors: Sequence[object] = (), attributes: tuple[object, ...] = ()
) -> Recorder | None:
    """The graph that a call with these arguments belongs to, if any."""
    arguments = (*tensors, *symbolic_parts(attributes))
    found = (each.builder for each in arguments if isinstance(each, Symbolic))
    return TRACING.get(get_ident()) or next(found, None)


def check_has_no_out(out: object, name: str) -> None:
    if out is not None:
        raise TypeError(f"{name}: in a graph there is nowhere to write, so leave out `out`")
