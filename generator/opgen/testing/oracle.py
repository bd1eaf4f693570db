"""What a call must give: by the interpreter, with its error bounds, and by the spec's reference."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgen.core import arithmetic
from opgen.core.arithmetic import Array
from opgen.core.dtypes import DType, Kind, promote
from opgen.core.signature import DTypeChoice
from opgen.ir.interpreter import Interpreter
from opgen.ir.op import Op
from opgen.testing import tolerance
from opgen.testing.convention import Bound, bind
from opgen.testing.error_bounds import ErrorBounds, distance

Reference = Callable[..., Any]


@dataclass(frozen=True)
class Expected:
    """One output, according to one source."""

    source: str
    dtype: DType
    value: Array
    """Unrounded if it is real or complex."""
    bound: Array
    signed_zeros: bool = False

    def wrong(self, got: Array) -> Array:
        """Where `got` is not what some value within the bound rounds to."""
        if self.dtype.kind <= Kind.INT:
            raw = got.view(np.uint8) if got.dtype == np.bool_ else got
            return np.where(
                self.bound == 0, raw != self.value, distance(raw, self.value) > self.bound
            )
        got = got.astype(promote(DType.f64, self.dtype).numpy)
        wrong = self._wrong_part(got.real, self.value.real)
        if self.dtype.kind is Kind.COMPLEX:
            wrong = wrong | self._wrong_part(got.imag, self.value.imag)
        return np.asarray(wrong & np.isfinite(self.bound))

    def _wrong_part(self, got: Array, value: Array) -> Array:
        with np.errstate(all="ignore"):
            ends = (np.asarray(value + side * self.bound) for side in (-1, 1))
            low, high = (arithmetic.cast(end, self.dtype, DType.f64).real for end in ends)
        wrong = np.where(np.isnan(value), ~np.isnan(got), ~((low <= got) & (got <= high)))
        if self.signed_zeros:
            wrong |= (value == 0) & (self.bound == 0) & (np.signbit(got) != np.signbit(value))
        return wrong

    def stated(self, source: str, value: Any, slack: Callable[[Array], Array]) -> "Expected":
        """The same output as another source gives it, with room for that source's own error."""
        array = np.asarray(value)
        if array.size == self.value.size and array.squeeze().shape == self.value.squeeze().shape:
            array = array.reshape(self.value.shape)
        try:
            array = _held(np.broadcast_to(array, self.value.shape), self.dtype)
        except ValueError:
            message = f"{source} has shape {array.shape}, but the spec gives {self.value.shape}"
            raise AssertionError(message) from None
        bound = self.bound
        if self.dtype.kind >= Kind.REAL:
            bound = bound + slack(np.nan_to_num(np.abs(array), nan=0, posinf=0))
        return replace(self, source=source, value=array, bound=bound, signed_zeros=False)


class Oracle:
    """Making one raises IndexError if the call must."""

    def __init__(self, op: Op, arguments: Mapping[str, Any]) -> None:
        self._op, self._arguments = op, arguments
        self.call: Bound = bind(op, arguments)
        call = self.call
        exact = Interpreter(call.sizes, call.inputs, call.attributes, call.dtypes, DType.f64)
        bounds = ErrorBounds(exact, call.work)
        keepdims = bool(arguments.get("keepdims"))
        self.outputs: dict[str, Expected] = {}
        for y in op.signature.outputs:
            node, dtype = op.outputs[y.name], call.dtype(y.dtype)
            value = exact.output(node, y)
            # What arrives at a real input may be complex in a call of a generic op.
            value = _held(value.real if dtype.kind <= Kind.REAL else value, dtype)
            bound = exact.space.spread(bounds.of(node), y.dims)
            if y.name in call.origins:
                repeats = value.size // max(math.prod(call.origins[y.name][0]), 1)
                bound = bound + bounds.as_term(value, repeats, dtype)
            self.outputs[y.name] = Expected(
                "the interpreter",
                dtype,
                call.shaped(y, value, keepdims),
                call.shaped(y, bound, keepdims),
                bounds.fixes_zero_sign(node) and not y.like,
            )

    def by_reference(self, reference: Reference) -> dict[str, Expected]:
        with np.errstate(all="ignore"):
            results = reference(*reference_arguments(self._op, self._arguments, self.call))
        results = tuple(results) if len(self.outputs) > 1 else (results,)
        if len(results) != len(self.outputs):
            raise AssertionError(
                f"the reference gives {len(results)} of {len(self.outputs)} outputs"
            )
        return {
            name: expected.stated(
                "the reference",
                result,
                lambda size: tolerance.REFERENCE_SLACK * size.max(initial=1),
            )
            for (name, expected), result in zip(self.outputs.items(), results, strict=True)
        }

    def by_example(self, results: Mapping[str, object]) -> dict[str, Expected]:
        return {
            name: self.outputs[name].stated(
                "the example",
                result,
                lambda size: tolerance.EXAMPLE_SLACK * np.where(size, size, 1),
            )
            for name, result in results.items()
        }


def reference_arguments(
    op: Op, arguments: Mapping[str, Any], call: Bound, *, widen: bool = True
) -> list[Any]:
    """Arrays of full precision, an input that was left out as its constant, and no defaults."""
    values = dict(call.attributes)
    for each in op.signature.attributes:
        if isinstance(each, DTypeChoice):
            values[each.name] = values[each.name].numpy
    for x in op.signature.inputs:
        given, dtype = arguments.get(x.name), call.dtype(x.dtype)
        if given is None:
            given = np.broadcast_to(call.inputs[x.name], call.frame.shape(x))
        values[x.name] = np.array(given, (promote(DType.f64, dtype) if widen else dtype).numpy)
    return [values[parameter.name] for parameter in op.signature.parameters]


def _held(value: Array, dtype: DType) -> Array:
    """An integer wraps at the output, but a real keeps its digits for the comparison."""
    with np.errstate(all="ignore"):
        if dtype.kind <= Kind.INT:
            return arithmetic.cast(value, dtype, DType.f64)
        return value.astype(promote(DType.f64, dtype).numpy)
