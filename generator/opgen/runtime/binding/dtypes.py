"""Binds an op's type variables to the dtypes of a call."""

from collections.abc import Iterable, Mapping, Sequence

from opgen.core.dtypes import DType, Kind
from opgen.core.errors import DTypeError
from opgen.core.signature import DTypeChoice, Signature, Tensor, inferred_dtype
from opgen.core.terms import Term, Variable, resolve, variables
from opgen.runtime.binding.attributes import or_default
from opgen.runtime.tensor_type import as_dtype

Evidence = DType | Kind | None
"""What an input says of its dtype: all of it, or for a Python number or list, the least kind."""


def bind_dtypes(
    signature: Signature, inputs: Sequence[Evidence], attributes: Sequence[object]
) -> dict[str, DType]:
    """Checks every dtype that is given. Whether a number fits the outcome is left to its user."""
    fixed: list[tuple[str, Term, DType]] = []
    loose: list[tuple[Tensor, Kind]] = []
    for tensor, evidence in zip(signature.inputs, inputs, strict=True):
        if isinstance(evidence, DType):
            fixed.append((tensor.name, tensor.dtype, evidence))
        elif evidence is not None:
            loose.append((tensor, evidence))
    for parameter, value in zip(signature.attributes, attributes, strict=True):
        if isinstance(parameter, DTypeChoice):
            if (value := or_default(parameter, value)) is None:
                value = inferred_dtype(signature, attributes)
            dtype = as_dtype(value, parameter.name)
            fixed.append((parameter.name, parameter.variable, dtype))
    for name, term, dtype in fixed:
        if isinstance(term, DType) and dtype is not term:
            raise DTypeError(f"`{name}` must be {term}, but is {dtype}")
    return {variable.name: _bind(variable, fixed, loose) for variable in signature.variables}


def storage(term: Term, dtypes: Mapping[str, DType]) -> DType:
    """The dtype of a parameter or an output, which never depends on the working precision."""
    return resolve(term, dtypes, DType.f32)


def _bind(
    variable: Variable,
    fixed: Iterable[tuple[str, Term, DType]],
    loose: Iterable[tuple[Tensor, Kind]],
) -> DType:
    def under(choice: DType, term: Term) -> DType:
        return choice if isinstance(term, Variable) else storage(term, {variable.name: choice})

    choices: Sequence[DType] = variable.choices
    reason = ""
    for name, term, dtype in fixed:
        if _mentions(term, variable):
            fitting = [choice for choice in choices if under(choice, term) is dtype]
            if not fitting:
                expected = _either(under(choice, term) for choice in choices)
                raise DTypeError(f"`{name}` must be {expected}{reason}, but is {dtype}")
            if len(fitting) < len(choices):
                choices, reason = fitting, f" because `{name}` is {dtype}"
    numbers = [(tensor.dtype, kind) for tensor, kind in loose if _mentions(tensor.dtype, variable)]
    if not numbers:
        return DType.f32 if DType.f32 in choices else choices[0]

    def cost(choice: DType) -> tuple[int, Kind, int]:
        """Numbers take the widest dtype of the least kind that holds them all."""
        shortfall = sum(max(0, kind - under(choice, term).kind) for term, kind in numbers)
        return shortfall, choice.kind, -choice.itemsize

    return min(choices, key=cost)


def _mentions(term: Term, variable: Variable) -> bool:
    if isinstance(term, Variable):
        return term.name == variable.name
    return not isinstance(term, DType) and variable in variables(term)


def _either(dtypes: Iterable[DType]) -> str:
    *others, last = dict.fromkeys(dtypes)
    return f"{', '.join(others)} or {last}" if others else last
