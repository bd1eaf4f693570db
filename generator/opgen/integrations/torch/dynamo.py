"""What TorchDynamo traces in place of a call. Only it imports this module.

It puts the call in its graph unopened. The later stages of compiling run that with fake tensors,
as `torch.export` does, and so the call reaches the dispatcher.
"""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from opgen.runtime.torch_hooks import CALLEES


def call(token: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    for value in tree_leaves((arguments, named)):
        if isinstance(value, torch.Tensor | torch.device):
            return opgen_call(token, *arguments, **named)
    return _outside_the_graph(token, *arguments, **named)


def _call(token: str, /, *arguments: Any, **named: Any) -> Any:
    callee = CALLEES[token]
    return (callee if callable(callee) else callee.call)(*arguments, **named)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def opgen_call(token: str, /, *arguments: Any, **named: Any) -> Any:
    return _call(token, *arguments, **named)


_outside_the_graph = torch.compiler.disable(
    _call, reason="an op that is given no torch tensor returns a NumPy array"
)
