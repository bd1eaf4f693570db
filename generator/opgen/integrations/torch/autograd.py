"""Records a call in autograd's graph, with the op's generated gradient as its backward pass."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch.autograd import Function

from opgen.runtime.op import Operator
from opgen.runtime.picking import picker
from opgen.runtime.plan import Plan
from opgen.runtime.recall import Shortcuts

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
        self.outputs = len(signature.outputs)
        self._reads: list[set[int]] = []
        self._choices: dict[tuple[bool, ...], tuple[tuple[bool, ...], list[int]]] = {}
        # A class for each op gives `grad_fn` and the profiler its name. torch's own `apply` only
        # adds a route through functorch, which the dispatcher has taken by the time this runs.
        node: Any = type(self.name, (_Node,), {})
        self.apply = super(Function, node).apply  # type: ignore[misc]
        # What this replaces only finds `backward` anew at each call.
        node._backward_cls.apply = _Node.backward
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
        self.shortcuts: Shortcuts | None = None
        """Where to look for the one plan of all these calls, if they have one fingerprint."""
        self.plan: Plan | None = None
        given = [at for at, value in enumerate(tensors) if isinstance(value, torch.Tensor)]
        learning = [at in given and value.requires_grad for at, value in enumerate(tensors)]
        self.wanted, read = wiring.choose(tuple(learning))
        saved = [at for at in given if at in read]
        unread = [at for at in given if at not in read]
        numbers = [at for at, x in enumerate(tensors) if at not in given and x is not None]
        self.pick_saved, self.pick_numbers = picker(saved), picker(numbers) if numbers else None
        self.unread = [_Unread(tensors[at].shape, tensors[at].dtype) for at in unread]
        self.shared: tuple[Any, ...] = (None,)
        """What is the same for every call: any stand-ins, then the None of absent inputs."""
        # The backward pass lines up what arrives, what it saved, numbers, stand-ins and None.
        line = {at: wiring.outputs + n for n, at in enumerate((*saved, *numbers, *unread))}
        inputs = [line.get(at, wiring.outputs + len(line)) for at in range(len(tensors))]
        self.pick_inputs = picker([*wiring.cotangents, *inputs])
        # And then None and the gradient's results.
        line = {at: 1 + n for n, at in enumerate(wiring.sources) if self.wanted[n]}
        self.pick_gradients = picker([0, *[line.get(at, 0) for at in range(len(tensors))]])

    def record(self, tensors: Sequence[Any], out: None = None) -> Any:
        return self.wiring.apply(self, *tensors)

    def record_with(self, tensors: Sequence[Any], out: None, attributes: tuple[Any, ...]) -> Any:
        other = object.__new__(Recording)
        other.__dict__ = vars(self) | {"attributes": attributes, "shortcuts": None, "plan": None}
        return other.record(tensors)

    def share_stand_ins(self, like: Any) -> None:
        """For plain tensors on one device, whose calls all take the same."""
        self.shared = (*[each.stand_in(like) for each in self.unread], None)
        self.unread = []


class _Node(Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, call: Recording, *tensors: Any) -> Any:
        # As `save_for_backward` and `set_materialize_grads` do.
        ctx.to_save, ctx.materialize_grads = call.pick_saved(tensors), False
        ctx.call = call
        if call.pick_numbers:
            ctx.numbers = call.pick_numbers(tensors)
        if plan := call.plan:
            return plan(tensors, None)
        if call.shortcuts:
            call.plan = call.shortcuts.find((tensors, call.attributes, None, call.keepdims, None))
        return call.run(tensors, call.attributes, None, call.keepdims)

    @staticmethod
    def backward(ctx: Any, *arriving: Any) -> Any:
        call: Recording = ctx.call
        wiring, attributes = call.wiring, call.attributes
        if wiring.gradient is None:
            raise NotImplementedError(
                f"{wiring.name}: a gradient has no gradient of its own, so there is no second "
                "derivative through an op"
            )
        like = arriving[0]
        if wiring.outputs > 1 or like is None or like.is_sparse:
            present = [at for at in wiring.cotangents if arriving[at] is not None]
            if not present:
                return (None,) * len(ctx.needs_input_grad)
            if len(wiring.cotangents) > 1:
                attributes += tuple([at in present for at in wiring.cotangents])
            arriving = tuple(map(_cotangent, arriving))
            like = arriving[present[0]]
        line = arriving + ctx.saved_tensors
        if call.pick_numbers:
            line += ctx.numbers
        for unread in call.unread:
            line += (unread.stand_in(like),)
        inputs, wanted = call.pick_inputs(line + call.shared), call.wanted
        results = wiring.gradient.call(inputs, attributes + wanted, None, call.keepdims)
        return call.pick_gradients((None, *results) if len(wanted) > 1 else (None, results))


def _cotangent(arrived: Any) -> Any:
    return 0 if arrived is None else arrived.to_dense() if arrived.is_sparse else arrived


_wirings: WeakKeyDictionary[Operator, _Wiring] = WeakKeyDictionary()
