"""Builds a program one operation at a time, checking each as it comes."""

import keyword
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, promote
from opgen.core.errors import DTypeError, ShapeError
from opgen.graph.attributes import check_sizes_are_fixed, settled, typed
from opgen.graph.constants import LARGEST, evaluate
from opgen.graph.program import Program
from opgen.graph.reals import Real
from opgen.graph.statements import Constant, Operation, Statement
from opgen.graph.values import Value
from opgen.ir.nodes import Attribute
from opgen.runtime.arrays.intake import Held, Listed, adopt
from opgen.runtime.hints import DTypeLike
from opgen.runtime.op import Operator, result_types
from opgen.runtime.recording import Recorder, Symbolic, symbolic_parts
from opgen.runtime.tensor_type import Size, TensorType, as_dtype

CALL_KEYWORDS = ("out", "device")


class Builder(Recorder):
    """A graph in the making. Each op's builder class adds to it: `SumOp.build(builder, x)`.

    A method that raises leaves the graph as it was.
    """

    def __init__(self) -> None:
        self.hides_symbols = False
        """Whether Python code that expects numbers is running, and so may read no symbolic size."""
        self._parameters: list[Value | Real] = []
        self._statements: list[Statement] = []
        self._names: set[str] = set()
        self._sizes: set[Size] = set()
        self._constants: dict[Value, Statement] = {}
        """The values that depend on no parameter, each with the statement that makes it."""

    def input(self, name: str, shape: Iterable[Size], dtype: DTypeLike) -> Value:
        """Declares a tensor parameter. A size that is a string is the same wherever it stands."""
        value = Value(self, self._free(name), TensorType(shape, dtype))
        self._parameters.append(value)
        self._note(value)
        return value

    def number(self, name: str) -> Real:
        """Declares a parameter that takes a Python float."""
        real = Real(self, Attribute(self._free(name), DType.f32))
        self._parameters.append(real)
        self._names.add(name)
        return real

    def constant(self, data: Any, dtype: DTypeLike = None) -> Value:
        """A number, or a few in nested lists. By default it is bool, i64, f64 or c128."""
        if isinstance(data, np.ndarray | np.generic):
            data, dtype = data.tolist(), data.dtype if dtype is None else dtype
        listed = adopt([data], "data")
        assert isinstance(listed, Listed)
        widest = promote(DType.f64, next(d for d in DType if d.kind is listed.kind))
        array = listed.to_array(widest if dtype is None else as_dtype(dtype, "dtype"), "data")
        return self._add_constant(_small(array[0, ...], "data"))

    def append(
        self,
        operator: Operator,
        tensors: Sequence[Any],
        attributes: Sequence[Any],
        keepdims: Any = False,
    ) -> Any:
        """Adds a call of any op. Gives a `Value` for each output: one, or a tuple."""
        signature = operator.signature
        with operator.refusing():
            if signature.cotangents:
                raise ValueError("a gradient cannot go into a graph; a program has one of its own")
            self.check_own((*tensors, *attributes))
            arguments = {
                each.name: _tensor(given, each.name)
                for each, given in zip(signature.inputs, tensors, strict=True)
            } | {
                each.name: settled(each, given, self._evaluate)
                for each, given in zip(signature.attributes, attributes, strict=True)
            }
        call = Operation(operator, arguments, keepdims).bind()
        with operator.refusing():
            arguments = {p.name: typed(p, arguments[p.name], call) for p in signature.parameters}
            operation = Operation(operator, arguments, bool(keepdims))
            check_sizes_are_fixed(operation)
            operation.check_sizes(self._sizes)
            lists = {
                x.name: _small(given.to_array(call.storage[x.name], x.name), x.name)
                for x in signature.inputs
                if isinstance(arguments[x.name], list)
                and isinstance(given := adopt(arguments[x.name], x.name), Listed)
            }
        arguments |= {name: self._add_constant(array) for name, array in lists.items()}
        results = tuple(self._result(signature.name, each) for each in result_types(call))
        self._add(replace(operation, arguments=arguments, results=results))
        return results[0] if len(results) == 1 else results

    def finish(self, *outputs: Value, name: str = "program") -> Program:
        """The program that gives these values. The builder can go on, and finish others."""
        if not outputs or not all(isinstance(each, Value) for each in outputs):
            came = ", ".join(type(each).__name__ for each in outputs) or "none"
            raise TypeError(f"a program gives one or more values of its graph, but got {came}")
        self.check_own(outputs)
        return Program(_identifier(name), tuple(self._parameters), tuple(self._statements), outputs)

    def check_own(self, arguments: tuple[object, ...]) -> None:
        for each in symbolic_parts(arguments):
            if each.builder is not self:
                raise ValueError(f"`{each!r}` belongs to another graph")

    def _free(self, name: str) -> str:
        if _identifier(name) in CALL_KEYWORDS:
            raise ValueError(f"a compiled program takes `{name}=` itself, so choose another name")
        if name in self._names:
            raise ValueError(f"this graph already has something called `{name}`")
        return name

    def _note(self, value: Value) -> None:
        self._names.add(value.name)
        self._sizes.update(value.type.shape)

    def _result(self, stem: str, tensor: TensorType) -> Value:
        number = len(self._names) - len(self._parameters)
        while f"{stem}_{number}" in self._names:
            number += 1
        value = Value(self, f"{stem}_{number}", tensor)
        self._note(value)
        return value

    def _add_constant(self, array: Array) -> Value:
        value = self._result("constant", TensorType(array.shape, array.dtype))
        self._add(Constant(array, (value,)))
        return value

    def _add(self, statement: Statement) -> None:
        self._statements.append(statement)
        fixed = all(isinstance(x, Value) and x in self._constants for x in statement.operands)
        if fixed and all(isinstance(n, int) for y in statement.results for n in y.type.shape):
            self._constants |= dict.fromkeys(statement.results, statement)

    def _evaluate(self, value: Value) -> Array | None:
        """The data of a constant that is small enough to be an attribute."""
        if value not in self._constants:
            return None
        _check_count(prod(map(int, value.type.shape)), value.name)
        return evaluate(value, self._constants)


def is_identifier(name: object) -> bool:
    """Python reads a name in its normal form, so one in any other would change its meaning."""
    return (
        isinstance(name, str)
        and name.isidentifier()
        and not (keyword.iskeyword(name) or name.startswith("__"))
        and unicodedata.is_normalized("NFKC", name)
    )


def _identifier(name: str) -> str:
    if not is_identifier(name):
        raise ValueError(f"a name must be one that a Python variable could have, but is {name!r}")
    return name


def _tensor(argument: object, name: str) -> object:
    if isinstance(argument, Symbolic):
        return argument
    taken = adopt(argument, name)
    if isinstance(taken, Held | TensorType):
        raise DTypeError(
            f"`{name}` has type {type(argument).__name__}, but a graph holds no arrays: "
            "make it an input of the graph, or an argument of the fused function"
        )
    return taken.numbers.tolist() if isinstance(taken, Listed) else taken


def _small(array: Array, name: str) -> Array:
    _check_count(array.size, name)
    return array


def _check_count(count: int, name: str) -> None:
    if count > LARGEST:
        raise ShapeError(f"`{name}` has {count} elements, but a constant may have {LARGEST}")
