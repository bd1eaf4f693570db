"""Turns a formula into a function of a case's tensors, in one library's vocabulary.

A formula is a Python expression, which statements ending in `;` may precede. Its names are the
case's arguments and settings, and then the library's functions: `exp(x)` is NumPy's, torch's or
an ONNX node. Names are looked up once, so that no look-up is timed.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from benchmarks.case import Case


class Unable(Exception):
    """The contender has no way to compute this case, or no chance to be the fastest."""


def formula_of(case: Case, library: str) -> str:
    formula = case.workload.formula_for(library)
    if formula is None:
        raise Unable("has no such op")
    return formula


def function(
    case: Case,
    formula: str,
    vocabulary: Sequence[Any],
    dtypes: Callable[[str], Any] = str,
    constants: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`vocabulary` is searched in order. `dtypes` gives the library's own for a key of `DTYPES`.

    `T` is the case's dtype, and `dtype` is its attribute of that name.
    """
    *steps, result = formula.split("; ")
    body = "".join(f"    {line}\n" for line in [*steps, f"return {result}"])
    source = f"def formula({', '.join(case.tensors)}):\n{body}"
    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    scope = {"__name__": __name__}
    for module in reversed(vocabulary):
        scope |= {name: getattr(module, name) for name in names if hasattr(module, name)}
    scope |= {**case.settings, **case.attributes, **(constants or {}), "T": dtypes(case.dtype)}
    if "dtype" in case.attributes:
        scope["dtype"] = dtypes(case.attributes["dtype"])
    exec(source, scope)
    return scope["formula"]


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)
