"""Draws the calls of an op: dtypes, attributes, sizes and strides."""

from dataclasses import replace

from opgen.ir.nodes import Reduce
from opgen.ir.walk import postorder
from opgen.testing.memory import Strides
from opgen.testing.sampling import Sampler, setting, turned

from .choices import Chooser

TINY = (2, 3, 1, 5, 4, 7, 1, 0)
AROUND_VECTORS = (17, 8, 15, 16, 31, 32, 33, 47, 63, 64, 65, 72)
FOR_BLOCKS = (33, 32, 37, 48, 64, 67, 70, 131, 270)
MIDDLING = (129, 127, 128, 255, 256, 257, 300, 513, 1000)
LONG = (1025, 4096, 4099, 8200, 17_003, 40_000, 131_101)

PROFILES = (
    (TINY,),
    (AROUND_VECTORS, TINY),
    (AROUND_VECTORS,),
    (AROUND_VECTORS, AROUND_VECTORS, TINY),
    (MIDDLING, TINY),
    (MIDDLING, AROUND_VECTORS),
    (LONG, TINY),
    (LONG, AROUND_VECTORS, TINY),
)
"""Where the sizes come from, in some order. The last pool serves all that remain."""

FAR = (-17, 64, 2**31 - 1, -(2**31), 2**32, 2**32 + 1, 2**62, 2**63 - 1, -(2**63))
"""Shifts that put a position outside a vector, or wrap it in 32 or 64 bits."""

MOST_ELEMENTS = 300_000
NEIGHBOURS = 8


class Caller(Chooser):
    def __init__(self, draw, op, seed):
        super().__init__(draw)
        self.sampler = Sampler(op, seed)
        contracts = any(map(is_contraction, postorder(op.outputs.values())))
        self.profiles = PROFILES + ((FOR_BLOCKS,), (FOR_BLOCKS, FOR_BLOCKS, TINY)) * 8 * contracts

    def family(self):
        """A call, and then others that differ from it in one size. Many will share its kernels."""
        start = self.sampler.unusual()
        if start is None:
            return []
        case, pools = replace(start.case, layouts={}), self.pick(self.profiles)
        if "shift" in case.attributes and self.one_in(3):
            case = replace(case, attributes={**case.attributes, "shift": self.pick(FAR)})
        knobs = self.sampler.knobs(case)
        for at, knob in enumerate(self.shuffled(knobs)):
            case = turned(case, knob, self.pick(pools[min(at, len(pools) - 1)]))
        first = self.affordable(replace(case, wide_indices=self.one_in(6)))
        if first is None:
            return []
        calls = [first]
        for knob in (self.pick(knobs) for _ in range(NEIGHBOURS * bool(knobs))):
            size = setting(first.case, knob)
            near = [size + 1, size - 1, size + 8, 2 * size, 3 * size + 1, size // 2, 1, 0]
            calls.append(self.affordable(turned(first.case, knob, max(self.pick(near), 0))))
        slots = {**first.inputs, **first.outputs} if not self.one_in(3) else {}
        strides = {
            name: self.strides(len(slot.shape), name in first.inputs)
            for name, slot in slots.items()
            if self.one_in(2)
        }
        return list({str(call): laid_out(call, strides) for call in calls if call}.values())

    def affordable(self, case):
        """Halves the longest size until the interpreter can follow. None if the op refuses it."""
        knobs = self.sampler.knobs(case)
        while True:
            call = self.sampler.settle(case, repairs=0)
            longest = max(knobs, key=lambda knob: setting(case, knob), default=None)
            if call and call.elements <= MOST_ELEMENTS:
                return call
            if longest is None or setting(case, longest) < 8:
                return None
            case = turned(case, longest, setting(case, longest) // 2)

    def strides(self, rank, is_input):
        order = self.shuffled(range(rank)) if self.one_in(2) else reversed(range(rank))
        steps = (1, 1, 1, 1, 1, -1, 2, -3, *(0,) * is_input)
        return Strides(
            tuple(order),
            tuple(self.pick(steps) for _ in range(rank)),
            gap=self.pick([0, 0, 0, 1, 4]),
            offset=self.pick([0, 0, 1, 3]),
        )


def is_contraction(node):
    """Whether it folds something that is the same for several of its results."""
    parts = postorder(node.children) if isinstance(node, Reduce) and len(node.dims) > 1 else ()
    return any(each.dims & set(node.over) and not each.dims >= node.dims for each in parts)


def laid_out(call, strides):
    def placed(slots):
        return {n: replace(s, layout=strides.get(n, s.layout)) for n, s in slots.items()}

    return replace(call, inputs=placed(call.inputs), outputs=placed(call.outputs))
