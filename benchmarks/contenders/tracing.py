"""Runs a formula on symbols, for the peers that take a graph or a text and not a function."""

from collections.abc import Callable, Sequence
from typing import Any

from benchmarks.case import Case
from benchmarks.formulas import Unable, as_tuple, formula_of, function

_BINARY = ("add", "sub", "mul", "truediv", "pow", "mod", "matmul", "and", "or", "xor")
_ONE_SIDED = ("neg", "invert", "lt", "le", "gt", "ge", "eq", "ne")


class Symbol:
    """Python's operators on it go to `operate`, under their names in `operator`."""

    def operate(self, operator: str, *operands: Any) -> "Symbol":
        raise NotImplementedError


def _method(name: str, reflected: bool = False) -> Callable[..., Symbol]:
    def method(*operands: Any) -> Symbol:
        return operands[0].operate(name, *(operands[::-1] if reflected else operands))

    return method


for _name in (*_BINARY, *_ONE_SIDED):
    setattr(Symbol, f"__{_name}__", _method(_name))
for _name in _BINARY:
    setattr(Symbol, f"__r{_name}__", _method(_name, reflected=True))


def trace(
    case: Case,
    library: str,
    vocabulary: Any,
    inputs: Sequence[Symbol],
    dtypes: Callable[[str], Any] = str,
) -> tuple[Any, ...]:
    """A formula that all libraries share may use what this one lacks; its own may not."""
    formula = function(case, formula_of(case, library), [vocabulary], dtypes)
    try:
        return as_tuple(formula(*inputs))
    except (NameError, AttributeError, TypeError):
        if library in case.workload.formulas:
            raise
        raise Unable("has no such op") from None
