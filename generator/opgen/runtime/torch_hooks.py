"""Where calls meet PyTorch's machinery. None of it is imported before the caller needs it."""

from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

CALLEES: WeakValueDictionary[str, Any] = WeakValueDictionary()
"""By token, since a graph of TorchDynamo's can hold a string but not an object."""

_numbers = count()


def new_token(callee: object, name: str) -> str:
    token = f"{name}#{next(_numbers)}"
    CALLEES[token] = callee
    return token


def is_compiling() -> bool:
    """True where TorchDynamo reads the call. Unlike torch's function, this needs no import."""
    return False


is_compiling._torchdynamo_inline = lambda: True  # type: ignore[attr-defined]


def compile_call(token: str, /, *arguments: Any, **named: Any) -> Any:
    """What TorchDynamo is given to read in place of a callee's own code."""
    from opgen.integrations.torch.dynamo import call

    return call(token, arguments, named)


@cache
def torch_router() -> Callable[..., Any]:
    from opgen.integrations.torch.routing import route

    return route
