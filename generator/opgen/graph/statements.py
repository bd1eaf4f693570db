"""The lines of a program: calls of ops, and constants."""

import reprlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType
from opgen.core.errors import ShapeError
from opgen.core.signature import Shape, Tensor, is_required
from opgen.graph.reals import Real
from opgen.graph.values import Value
from opgen.runtime import formulas
from opgen.runtime.binding import Call
from opgen.runtime.op import Operator
from opgen.runtime.recording import Symbolic, symbolic_parts


@dataclass(frozen=True, eq=False)
class Operation:
    operator: Operator
    arguments: Mapping[str, Any]
    """For each parameter, a `Value`, a `Real` or plain Python data. None leaves it to the op."""
    keepdims: bool = False
    results: tuple[Value, ...] = ()

    def __str__(self) -> str:
        shown, named = [], False
        for parameter in self.operator.signature.parameters:
            argument = self.arguments[parameter.name]
            named |= argument is None or not isinstance(parameter, Tensor)
            if argument is not None:
                prefix = f"{parameter.name}=" if named or not is_required(parameter) else ""
                shown.append(prefix + _spell(argument))
        shown += ["keepdims=True"] * self.keepdims
        results = ", ".join(map(repr, self.results))
        return f"{results} = {self.operator.signature.name}({', '.join(shown)})"

    @property
    def operands(self) -> list[Symbolic]:
        return list(symbolic_parts(tuple(self.arguments.values())))

    def bind(self) -> Call:
        """Checks the arguments with the code that checks those of a call."""
        signature = self.operator.signature
        return self.operator.inspect(
            [_as_tensor(self.arguments[each.name]) for each in signature.inputs],
            [_as_attribute(self.arguments[each.name]) for each in signature.attributes],
            self.keepdims,
        )

    def check_sizes(self, known: Collection[object]) -> None:
        """A symbolic size can be given as an attribute only once some value has it."""
        for parameter in self.operator.signature.attributes:
            for size in self.arguments[parameter.name] if isinstance(parameter, Shape) else ():
                if isinstance(size, str) and size not in known:
                    raise ShapeError(
                        f"`{parameter.name}` has the size {size!r}, which no earlier value has"
                    )


@dataclass(frozen=True, eq=False)
class Constant:
    """A few numbers, which become part of the kernels."""

    data: Array
    results: tuple[Value]
    operands: tuple[()] = ()

    def __str__(self) -> str:
        return f"{self.results[0]!r} = {reprlib.repr(self.data.tolist())}"


Statement = Operation | Constant


def _as_tensor(argument: object) -> object:
    if isinstance(argument, Value):
        return argument.type
    return 0.0 if isinstance(argument, Real) else argument


def _as_attribute(argument: object) -> object:
    """What is not known yet is a symbol, so that the checks which need it wait for the call."""
    if isinstance(argument, Value):
        return formulas.symbol(argument.name)
    if isinstance(argument, tuple):
        return tuple(map(_as_attribute, argument))
    return argument.formula if isinstance(argument, Real) else argument


def _spell(argument: object) -> str:
    if isinstance(argument, tuple):
        return f"({', '.join(map(_spell, argument))}{',' * (len(argument) == 1)})"
    return argument.name if isinstance(argument, Value | DType) else repr(argument)
