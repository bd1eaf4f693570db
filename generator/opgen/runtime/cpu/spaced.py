"""Accesses with a small stride: whole registers, from the lowest element to the highest."""

from collections.abc import Sequence

from llvmlite import ir

from opgen.runtime.cpu.masked import ALIGN, masked_load, masked_store
from opgen.runtime.kernel.flow import either
from opgen.runtime.kernel.place import Place, interleave, separate
from opgen.runtime.lanes.context import builder
from opgen.runtime.lanes.vector import I1, I64, Vector, filled, join, shaped
from opgen.runtime.tiling.runs import power_of_two


class Spaced:
    def __init__(self, place: Place, spacing: int) -> None:
        lanes, parts = place.position.walk.lanes, place.parts
        order = range(lanes) if spacing > 0 else range(lanes - 1, -1, -1)
        self._place, self._gap = place, abs(spacing)
        self._lowest = place.pointer(order[0])
        self._wanted = [lane * self._gap * parts + part for lane in order for part in range(parts)]
        """Where each number of the vector is, from the lowest."""
        owners = {at: number for number, at in enumerate(self._wanted)}
        reach = power_of_two(self._gap * lanes * parts)  # LLVM takes any other size lane by lane.
        self._owners = [owners.get(at, lanes * parts) for at in range(reach)]
        """The reverse. A gap's is one past the last number."""

    def load(self) -> list[Vector]:
        place, count = self._place, len(self._wanted)

        def whole() -> list[Vector]:
            # The last register is moved back, so that it ends with the last element.
            last, back = (self._gap - 1) * count, (self._gap - 1) * place.parts
            starts = [*range(0, last, count), last - back]
            loaded = [Vector(builder().load(self._at(at, count), align=ALIGN)) for at in starts]
            return [join(loaded).pick([at + back * (at >= last) for at in self._wanted])]

        def masked() -> list[Vector]:
            return [masked_load(self._at(0, len(self._owners)), self._mask()).pick(self._wanted)]

        return separate(either(place.whole(), whole, masked)[0], place.parts)

    def store(self, parts: Sequence[Vector]) -> None:
        spread = interleave(parts).pick([number % len(self._wanted) for number in self._owners])
        masked_store(self._at(0, spread.count), spread, self._mask())

    def _mask(self) -> Vector:
        live = self._place.live()
        padded = join([live, filled(I1, live.count, 0)])
        return padded.pick([number // self._place.parts for number in self._owners])

    def _at(self, start: int, size: int) -> ir.Value:
        type_ = shaped(self._place.element, size).as_pointer()
        return builder().bitcast(builder().gep(self._lowest, [I64(start)]), type_)
