"""Traces a Python function of ops into a graph, once for each kind of call."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import update_wrapper
from itertools import count
from operator import attrgetter
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from opgen.core.errors import DTypeError
from opgen.graph.builder import CALL_KEYWORDS, Builder, is_identifier
from opgen.graph.compiled import Compiled, Part, compile_op
from opgen.graph.program import Program
from opgen.graph.reals import NotKnownYet
from opgen.graph.values import SizeNotKnown, Value
from opgen.runtime.arrays.intake import Held, adopt, is_instance
from opgen.runtime.keys import ATTRIBUTES, UNKEYABLE, is_attribute, keep
from opgen.runtime.picking import picker
from opgen.runtime.plan import Plan
from opgen.runtime.recall import Shortcuts
from opgen.runtime.recording import TRACING, check_has_no_out, recorder_for, tracing
from opgen.runtime.tensor_type import TensorType, as_dtype
from opgen.runtime.tiling.device import Device
from opgen.runtime.tiling.record import Tiling
from opgen.runtime.torch_hooks import compile_call, is_compiling, new_token

Slot = int | str
"""An argument's position, or its keyword."""


@dataclass(frozen=True)
class _Trace:
    program: Program
    passed: list[int]
    """Which of a call's arguments the program takes."""
    is_tuple: bool


class Fused:
    """A function whose ops run as one program."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._signature = inspect.signature(function)
        name = getattr(function, "__name__", "")
        self._name: str = name if is_identifier(name) else "fused"
        self.token = new_token(self, self._name)
        self._read: frozenset[Slot] = frozenset()
        """The floats whose values the function has asked for, which are therefore fixed."""
        self._runs: dict[Hashable, _Runner] = {}
        self._shortcuts = Shortcuts(fixes_integers=True)

    def __repr__(self) -> str:
        return f"<fused {self._name}{self._signature}>"

    def __get__(self, owner: object, cls: type | None = None) -> Any:
        """As a method it is given `self`, as the function would be, and says why that cannot be."""
        return self if owner is None else MethodType(self, owner)

    def __reduce__(self) -> str:
        return self._function.__qualname__

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if is_compiling():
            return compile_call(self.token, *arguments, **named)
        options = self._take_options(named) if named else {}
        out = options.get("out") if options else None
        is_plain = not named and "device" not in options
        if is_plain:
            recall = self._shortcuts.run
            if (result := recall(arguments, (), out, False, None)) is not None:
                return result
        values = (*arguments, *named.values()) if named else arguments
        try:
            run = None if TRACING else self._runs.get(self._key(arguments, named, values))
        except UNKEYABLE:
            run = None
        if run is None:
            if recorder_for(values):
                check_has_no_out(out, self._name)
                return self._function(*arguments, **named)
            run = self._prepare(arguments, named, values)
        elif is_plain and not self._read and (plan := run.plan(values, out)):
            self._shortcuts.add((arguments, (), out, False, None), plan)
        return run.run(values, **options)

    def trace(self, /, *arguments: Any, **named: Any) -> Program:
        """The graph of this call. Here and below, a `TensorType` may stand for an array."""
        return self._trace(arguments, named).program

    def tiling(self, /, *arguments: Any, device: str | Device = "cpu", **named: Any) -> Tiling:
        """The launches and the workspace that the call would use on this device."""
        trace, values = self._trace(arguments, named), (*arguments, *named.values())
        return _compile(trace).tiling(*(values[at] for at in trace.passed), device=device)

    def source(self, /, *arguments: Any, part: Part = "cpu", **named: Any) -> str:
        """The code that is generated for this call."""
        return _compile(self._trace(arguments, named)).source(part)

    def explain(self, /, *arguments: Any, **named: Any) -> str:
        """What each kernel of this call computes, and why there are no fewer."""
        return _compile(self._trace(arguments, named)).explain()

    def _take_options(self, named: dict[str, Any]) -> dict[str, Any]:
        own = self._signature.parameters
        return {
            name: named.pop(name) for name in CALL_KEYWORDS if name in named and name not in own
        }

    def _key(self, arguments: Sequence[Any], named: dict[str, Any], values: Sequence[Any]) -> Any:
        """Equal for two calls only if tracing would see no difference between them."""
        key = tuple([_KEYS[type(value)](value) for value in values])
        if not named and not self._read:
            return key
        slots = zip((*range(len(arguments)), *named), values, strict=True)
        read = tuple(
            [(at, repr(v)) for at, v in slots if at in self._read and isinstance(v, float)]
        )
        return Fused, key, tuple(named), read

    def _prepare(
        self, arguments: Sequence[Any], named: dict[str, Any], values: Sequence[Any]
    ) -> "_Runner":
        try:
            known = self._runs.get(self._key(arguments, named, values))
        except UNKEYABLE:
            known = None  # Tracing says which argument is at fault.
            if any(is_instance(each, "torch", "Tensor") for each in values):
                return self._prepare_for_torch(arguments, named)
        if known:
            return known
        trace = self._trace(arguments, named)
        run = _Runner(_compile(trace), trace)
        return keep(self._runs, self._key(arguments, named, values), run)

    def _prepare_for_torch(self, arguments: Sequence[Any], named: dict[str, Any]) -> "_Runner":
        """Sizes that are symbolic in torch's trace stay so, unless the function asks for one."""
        from opgen.integrations.torch.symbols import Symbols

        def trace_with(symbols: Symbols) -> _Trace:
            keywords = {name: symbols.argument(value, name) for name, value in named.items()}
            positional = [symbols.argument(value, "argument") for value in arguments]
            return self._trace(positional, keywords, hides_symbols=True)

        try:
            trace = trace_with(Symbols(fixed=False))
        except SizeNotKnown:
            trace = trace_with(Symbols(fixed=True))
        return _Runner(_compile(trace), trace)

    def _trace(
        self, arguments: Sequence[Any], named: dict[str, Any], hides_symbols: bool = False
    ) -> _Trace:
        try:
            self._signature.bind(*arguments, **named)
        except TypeError as error:
            raise TypeError(f"{self._name}: {error}") from None
        slots: dict[Slot, Any] = dict(enumerate(arguments)) | named
        names = self._names(list(slots))
        while True:
            builder = Builder()
            given = {at: self._stand_in(builder, at, names[at], v) for at, v in slots.items()}
            passed = [n for n, at in enumerate(slots) if given[at] is not slots[at]]
            builder.hides_symbols = hides_symbols
            try:
                with tracing(builder):
                    positional = [given.pop(at) for at in range(len(arguments))]
                    result = self._function(*positional, **given)  # type: ignore[arg-type]
                break
            except NotKnownYet as error:
                read = {at for at, name in names.items() if name in error.names}
                if read <= self._read:
                    raise
                self._read |= read
        builder.hides_symbols = False
        is_tuple = isinstance(result, tuple | list)
        outputs = result if is_tuple else [result]
        if not outputs or not all(isinstance(each, Value) for each in outputs):
            raise TypeError(
                f"{self._name} must return the result of an op, or a tuple of them, "
                f"but returned {result!r}"
            )
        return _Trace(builder.finish(*outputs, name=self._name), passed, is_tuple)

    def _names(self, slots: list[Slot]) -> dict[Slot, str]:
        """The function's own names for its arguments, where a graph can have them."""
        parameters = self._signature.parameters.values()
        own = dict(enumerate(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD))
        wanted = {at: own.get(at) if isinstance(at, int) else at for at in slots}
        spare = (name for n in count() if (name := f"argument_{n}") not in wanted.values())
        return {
            at: str(name) if is_identifier(name) and name not in CALL_KEYWORDS else next(spare)
            for at, name in wanted.items()
        }

    def _stand_in(self, builder: Builder, slot: Slot, name: str, value: Any) -> Any:
        """What the function is given in the value's place: the value itself, if that is fixed."""
        if isinstance(value, float):
            return value if slot in self._read else builder.number(name)
        try:
            if _KEYS[type(value)] in (_fixed, _identity):
                _KEYS[type(value)](value)
                return value
            tensor = _tensor_type(value, name)
        except LookupError:
            raise DTypeError(
                f"{self._name}: `{name}` is a {type(value).__name__} that holds more than numbers, "
                "strings and dtypes: give each array as an argument of its own"
            ) from None
        except DTypeError as error:
            raise DTypeError(f"{self._name}: {error}") from None
        return builder.input(name, tensor.shape, tensor.dtype)


def fuse(function: Callable[..., Any]) -> Fused:
    """Makes a function of ops and Python's operators run as one compiled program."""
    return Fused(function)


def _compile(trace: _Trace) -> Compiled:
    """Each shape is traced, since Python may look at it. Most traces lower to the same op."""
    return compile_op(trace.program.lower(any_size=True))


class _Runner:
    """Hands the arguments of a call to the program that was traced for it."""

    def __init__(self, compiled: Compiled, trace: _Trace) -> None:
        pairs = list(zip(trace.passed, trace.program.parameters, strict=True))
        self._tensors = [at for at, parameter in pairs if isinstance(parameter, Value)]
        numbers = [at for at, parameter in pairs if not isinstance(parameter, Value)]
        self._pick_tensors, self._pick_numbers = picker(self._tensors), picker(numbers)
        self._operator = compiled.operator
        self._wraps = trace.is_tuple and len(trace.program.outputs) == 1

    def run(self, values: tuple[Any, ...], out: Any = None, device: Any = None) -> Any:
        tensors, numbers = self._pick_tensors(values), self._pick_numbers(values)
        result = self._operator.call(tensors, numbers, out, False, device)
        return (result,) if self._wraps else result

    def plan(self, values: tuple[Any, ...], out: Any) -> Plan | None:
        """Where the program takes the arguments as they are, its own plan, once it has one."""
        if self._wraps or len(self._tensors) < len(values):
            return self.run
        return self._operator.shortcuts.find((values, (), out, False, None))


def _tensor_type(value: Any, name: str = "argument") -> TensorType:
    taken = adopt(value, name)
    array = taken.array if isinstance(taken, Held) else taken
    assert array is not None
    return TensorType(array.shape, as_dtype(array.dtype, name))  # type: ignore[union-attr]


def _fixed(value: Any) -> tuple[object, object]:
    if isinstance(value, np.generic):
        return type(value), value.item()
    return type(value), ATTRIBUTES[type(value)](value)


def _any_float(value: float) -> Hashable:
    return "float"


def _identity(value: Hashable) -> Hashable:
    return value


class _Keys(dict[type, Callable[[Any], Hashable]]):
    """For each type of argument, all that a trace can depend on."""

    def __missing__(self, cls: type) -> Callable[[Any], Hashable]:
        if issubclass(cls, float):
            describe: Callable[[Any], Hashable] = _any_float
        elif issubclass(cls, FunctionType | BuiltinFunctionType | Fused | Compiled):
            describe = _identity
        elif issubclass(cls, np.integer | np.bool_) or is_attribute(cls):
            describe = _fixed
        elif hasattr(cls, "shape") and hasattr(cls, "dtype"):
            describe = attrgetter("dtype", "shape")
        else:
            describe = _tensor_type
        self[cls] = describe
        return describe


_KEYS = _Keys()
