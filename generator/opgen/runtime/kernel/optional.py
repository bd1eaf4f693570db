"""What a kernel finds in place of a value that tiling may or may not have found room for."""

from dataclasses import dataclass

from opgen.core.dtypes import DType, promote
from opgen.runtime.kernel.flow import Variable
from opgen.runtime.kernel.positions import Position, Row
from opgen.runtime.kernel.views import Subscript
from opgen.runtime.lanes.context import setting
from opgen.runtime.lanes.value import Lanes, constant, widen


@dataclass(frozen=True, eq=False)
class Absent:
    """Stands for a value that tiling chose not to store, or a view that the call has no use for."""

    dtype: DType

    def load(self, *subscripts: object, fill: Lanes | None = None) -> Lanes:
        return widen(constant(False), promote(setting().work, self.dtype))

    def store(self, value: Lanes, *subscripts: Subscript) -> None:
        pass


@dataclass(frozen=True, eq=False)
class Kept:
    """A row of values that one sweep leaves for the next: on the stack, or in registers."""

    row: Variable

    def load(self, row: Row, position: Position) -> Lanes:
        return self._at(position).get()

    def store(self, value: Lanes, row: Row, position: Position) -> None:
        self._at(position).set(value)

    def _at(self, position: Position) -> Variable:
        return self.row if position.walk.single else self.row.at(position.step)
