"""Infers a call's outputs from torch's symbolic sizes, by way of opgen's own."""

import ast
import operator as python
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false

from opgen.core.errors import ShapeError
from opgen.core.signature import Attribute, Numeric, Shape
from opgen.runtime import formulas
from opgen.runtime.binding import Call
from opgen.runtime.op import Operator
from opgen.runtime.tensor_type import Size, TensorType, as_dtype

SYMBOLIC: dict[type, type] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
"""Each with the type that fixes its value, and makes the trace depend on that."""

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: python.add,
    ast.Sub: python.sub,
    ast.Mult: python.mul,
    ast.FloorDiv: python.floordiv,
    ast.Mod: python.mod,
}
_FUNCTIONS = {"minimum": torch.sym_min, "maximum": torch.sym_max}


class _TooIntricate(Exception):
    """A formula that torch's symbolic integers cannot follow."""


class Symbols:
    """Gives names to torch's symbolic values or, if `fixed`, pins each to the number it is now."""

    def __init__(self, fixed: bool) -> None:
        self._fixed = fixed
        self._sizes: dict[str, Any] = {}

    def size(self, size: Any) -> Size:
        if type(size) not in SYMBOLIC or self._fixed:
            return int(size)
        # Broadcasting depends on which sizes are 1.
        return 1 if guard_or_false(size == 1) else self._name(size)

    def tensor_type(self, tensor: Any, name: str) -> TensorType:
        return TensorType(map(self.size, tensor.shape), as_dtype(tensor.dtype, name))

    def argument(self, value: Any, name: str) -> Any:
        """What a fused function is traced for. Python may branch on a number, so that is fixed."""
        if type(value) in (list, tuple, torch.Size):
            return type(value)([self.argument(each, name) for each in value])
        return self.tensor_type(value, name) if isinstance(value, torch.Tensor) else fix(value)

    def attribute(self, parameter: Attribute, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple([self.attribute(parameter, each) for each in value])
        if isinstance(value, torch.Tensor):
            return formulas.symbol(parameter.name)
        if type(value) not in SYMBOLIC or self._fixed:
            return fix(value)
        if isinstance(parameter, Numeric):
            return formulas.symbol(self._name(value))
        return self.size(value) if isinstance(parameter, Shape) else fix(value)

    def evaluate(self, size: Size) -> Any:
        return size if isinstance(size, int) else self._evaluate(ast.parse(size, mode="eval").body)

    def _name(self, value: Any) -> str:
        """A graph names no dimension after this, and so lowers as it would for known sizes."""
        name = f"_size_{len(self._sizes)}"
        self._sizes[name] = value
        return name

    def _evaluate(self, formula: ast.expr) -> Any:
        match formula:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name) if isinstance(self._sizes.get(name), torch.SymInt):
                return self._sizes[name]
            case ast.UnaryOp(ast.USub(), operand):
                return -self._evaluate(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](self._evaluate(left), self._evaluate(right))
            case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(self._evaluate, arguments))
        raise _TooIntricate


def fix(value: Any) -> Any:
    return SYMBOLIC[type(value)](value) if type(value) in SYMBOLIC else value


def infer(
    operator: Operator, tensors: Sequence[Any], attributes: Sequence[Any], keepdims: Any
) -> tuple[Call, list[list[Any]]]:
    """The checked call, and the shape of each output in torch's sizes."""
    signature = operator.signature

    def describe(symbols: Symbols, value: Any, name: str) -> Any:
        if isinstance(value, torch.Tensor):
            return symbols.tensor_type(value, name)
        # Only the kind of a number in a tensor's place bears on the outputs.
        return SYMBOLIC[type(value)]() if type(value) in SYMBOLIC else value

    for fixed in (False, True):
        symbols = Symbols(fixed)
        with operator.refusing():
            pairs = zip(tensors, signature.inputs, strict=True)
            inputs = [describe(symbols, value, tensor.name) for value, tensor in pairs]
        values = list(map(symbols.attribute, signature.attributes, attributes))
        call = operator.inspect(inputs, values, keepdims)
        try:
            return call, [list(map(symbols.evaluate, y.shape)) for y in call.outputs()]
        except _TooIntricate:
            continue
    raise ShapeError(
        f"{signature.name}: an output's shape depends on an attribute that is given as a tensor, "
        "whose value torch cannot trace: pass a Python number"
    )
