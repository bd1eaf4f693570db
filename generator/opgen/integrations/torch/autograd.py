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
        """The gradient's switches, and the inputs that it then reads, from those that learn."""
        if needed not in self._choices:
            wanted = tuple(needed[at] for at in self.sources)
            pairs = zip(wanted, self._reads, strict=True)
            read = {at for is_wanted, reads in pairs if is_wanted for at in reads}
            self._choices[needed] = wanted, sorted(read)
        return self._choices[needed]


class Recording:
    """Records the calls whose inputs have the types and shapes of these, and learn as these do.

    Each of `tensors` is a tensor, a number or None, and nothing can change an attribute.
    """

    def __init__(
        self,
        operator: Operator,
        run: Run,
        tensors: Sequence[Any],
        attributes: tuple[Any, ...],
        keepdims: bool,
    ) -> None:
        wiring = _wirings.get(operator) or _wirings.setdefault(operator, _Wiring(operator))
        self.wiring, self.run, self.attributes, self.keepdims = wiring, run, attributes, keepdims
        given = [at for at, value in enumerate(tensors) if isinstance(value, torch.Tensor)]
        learning = [at in given and value.requires_grad for at, value in enumerate(tensors)]
        self.wanted, read = wiring.choose(tuple(learning))
        self.saved = [at for at in given if at in read]
        self.unread = {
            at: _Unread(tensors[at].shape, tensors[at].dtype) for at in given if at not in read
        }
        self.numbers = [at for at, x in enumerate(tensors) if at not in given and x is not None]
        self.inputs: list[Any] = [None] * len(tensors)
        """What the gradient is given for each input, where that is the same for every call."""

    def record(self, tensors: Sequence[Any], out: None = None) -> Any:
        return self.wiring.apply(self, *tensors)

    def share_stand_ins(self, like: Any) -> None:
        """For plain tensors on one device, whose calls all take the same."""
        for at, unread in self.unread.items():
            self.inputs[at] = unread.stand_in(like)
        self.unread = {}


class _Node(Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: Recording, *tensors: Any) -> Any:
        saved = tensors if len(call.saved) == len(tensors) else map(tensors.__getitem__, call.saved)
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        ctx.call = call
        if call.numbers:
            ctx.numbers = [tensors[at] for at in call.numbers]
        return call.run(tensors, call.attributes, None, call.keepdims)

    @staticmethod
    def backward(ctx: Any, *arriving: Any) -> tuple[Any, ...]:
        call: Recording = ctx.call
        wiring, attributes, wanted = call.wiring, call.attributes, call.wanted
        inputs = call.inputs.copy()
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
        for at, tensor in zip(call.saved, ctx.saved_tensors):  # noqa: B905 (a keyword is slow)
            inputs[at] = tensor
        for number, at in enumerate(call.numbers):
            inputs[at] = ctx.numbers[number]
        for at, unread in call.unread.items():
            inputs[at] = unread.stand_in(like)
        if len(wiring.cotangents) > 1:
            attributes += tuple(arriving[at] is not None for at in wiring.cotangents)
        results = wiring.gradient.call(
            (*tensors, *inputs), attributes + wanted, None, call.keepdims
        )
        for number, result in enumerate(results if len(wanted) > 1 else (results,)):
            if wanted[number]:
                gradients[1 + wiring.sources[number]] = result
        return tuple(gradients)


_wirings: WeakKeyDictionary[Operator, _Wiring] = WeakKeyDictionary()
