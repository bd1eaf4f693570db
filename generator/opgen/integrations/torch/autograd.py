"""Records a call in autograd's graph, with the op's generated gradient as its backward pass."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch.autograd import Function

from opgen.runtime.op import Operator

Run = Callable[[tuple[Any, ...], tuple[Any, ...], None, bool], Any]
"""Takes the tensors, attributes, `out` and `keepdims`, as `Operator.call` does."""


class _Unread(NamedTuple):
    """All that is kept of an input whose data the gradient does not read."""

    shape: Sequence[int]
    dtype: Any

    def stand_in(self, like: Any) -> Any:
        return like.new_empty_strided(self.shape, (0,) * len(self.shape), dtype=self.dtype)


class _Wiring:
    """How an op's inputs and outputs meet those of its gradient."""

    def __init__(self, operator: Operator) -> None:
        signature = operator.signature
        self.name = signature.name
        self.gradient = operator.gradient
        self.cotangents: list[int] = []
        """The op's outputs that the gradient's first inputs belong to."""
        self.sources: list[int] = []
        """The op's inputs that the gradient's outputs belong to."""
        self._reads: list[set[int]] = []
        self._choices: dict[tuple[bool, ...], tuple[tuple[bool, ...], list[int]]] = {}
        # A class for each op gives `grad_fn` and the profiler its name. torch's own `apply` only
        # adds a route through functorch, which the dispatcher has taken by the time this runs.
        self.apply = super(Function, type(self.name, (_Node,), {})).apply  # type: ignore[misc]
        if self.gradient is None:
            return
        inputs, outputs = ([x.name for x in xs] for xs in (signature.inputs, signature.outputs))
        self.cotangents = [outputs.index(str(x.like)) for x in self.gradient.signature.cotangents]
        for result in self.gradient.signature.outputs:
            self.sources.append(inputs.index(str(result.like)))
            read = self.gradient.reads[result.name]
            self._reads.append({at for at, name in enumerate(inputs) if name in read})

    def choose(self, needed: tuple[bool, ...]) -> tuple[tuple[bool, ...], list[int]]:
        """The gradient's switches, and the inputs that it then reads, from `needs_input_grad`."""
        if needed not in self._choices:
            wanted = tuple(needed[1 + at] for at in self.sources)
            pairs = zip(wanted, self._reads, strict=True)
            read = {at for is_wanted, reads in pairs if is_wanted for at in reads}
            self._choices[needed] = wanted, sorted(read)
        return self._choices[needed]


class _Node(Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: tuple[_Wiring, Run, tuple[Any, ...], bool], *tensors: Any) -> Any:
        wiring, run, attributes, keepdims = call
        results = run(tensors, attributes, None, keepdims)
        wanted, read = wiring.choose(ctx.needs_input_grad)
        inputs: list[Any] = []
        saved = []
        for at, value in enumerate(tensors):
            if not isinstance(value, torch.Tensor):
                inputs.append(value)
            elif at in read:
                inputs.append(...)
                saved.append(value)
            else:
                inputs.append(_Unread(value.shape, value.dtype))
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        ctx.call = wiring, inputs, attributes, keepdims, wanted
        return results

    @staticmethod
    def backward(ctx: Any, *arriving: Any) -> tuple[Any, ...]:
        wiring, inputs, attributes, keepdims, wanted = ctx.call
        if wiring.gradient is None:
            raise NotImplementedError(
                f"{wiring.name}: a gradient has no gradient of its own, so there is no second "
                "derivative through an op"
            )
        tensors, like = [], None
        for at in wiring.cotangents:
            if arriving[at] is None:
                tensors.append(0)
            else:
                like = arriving[at].to_dense() if arriving[at].is_sparse else arriving[at]
                tensors.append(like)
        gradients: list[Any] = [None] * (1 + len(inputs))
        if like is None:
            return tuple(gradients)
        saved = iter(ctx.saved_tensors)
        for value in inputs:
            if value is ...:
                tensors.append(next(saved))
            else:
                tensors.append(value.stand_in(like) if type(value) is _Unread else value)
        if len(wiring.cotangents) > 1:
            attributes += tuple(arriving[at] is not None for at in wiring.cotangents)
        results = wiring.gradient.call(tuple(tensors), attributes + wanted, None, keepdims)
        for at, is_wanted, result in zip(
            wiring.sources, wanted, results if len(wanted) > 1 else (results,), strict=True
        ):
            if is_wanted:
                gradients[1 + at] = result
        return tuple(gradients)


_wirings: WeakKeyDictionary[Operator, _Wiring] = WeakKeyDictionary()


def record(
    operator: Operator,
    run: Run,
    tensors: Sequence[Any],
    attributes: tuple[Any, ...],
    keepdims: bool,
) -> Any:
    """Each of `tensors` is a tensor, a number or None, and nothing can change an attribute."""
    wiring = _wirings.get(operator) or _wirings.setdefault(operator, _Wiring(operator))
    return wiring.apply((wiring, run, attributes, keepdims), *tensors)
