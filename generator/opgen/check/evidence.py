"""Checks what an op offers to its generated tests: its reference and its examples."""

import ast
import builtins
import inspect
import warnings

from opgen.check.arguments import match_arguments, refuse_else
from opgen.check.expressions import Lowering
from opgen.check.literals import attribute_literal, number
from opgen.check.parameters import parameter_values
from opgen.check.scope import Scope
from opgen.check.widening import WIDEST, fitted
from opgen.core import signature as sig
from opgen.core.dtypes import DType
from opgen.core.terms import kinds
from opgen.ir.nodes import Const
from opgen.ir.op import Example
from opgen.syntax import tree
from opgen.syntax.diagnostics import closest, fault, misspelled

MAX_RANK = 32
MAX_REFERENCE_DEPTH = 300
"""Printing a reference into its test takes three of Python's frames for each level."""

_MODULES = ("np", "scipy", "torch")
_ALIASES = {"numpy": "np", "math": "np", "F": "torch.nn.functional"}
_SEEN = "it sees the op's parameters, np, scipy and torch; a size is x.shape[-1]"


def check_reference(code: tree.String, op: tree.OpDefinition) -> str:
    text = inspect.cleandoc(code.value).strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.parse(text, mode="eval")
            compile(parsed, "<reference>", "eval")  # refuses `yield` and `await`, which parse
        if _depth(parsed) > MAX_REFERENCE_DEPTH:
            raise RecursionError
        ast.unparse(parsed)  # as its test is written
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if isinstance(error, RecursionError | MemoryError):
            message = f"this reference is nested more than {MAX_REFERENCE_DEPTH} deep"
            raise fault(code.span, message, "in Python, each `+` of a sum is a level") from None
        why = error.msg if isinstance(error, SyntaxError) else "Python cannot compile it"
        raise fault(code.span, f"this is not a Python expression: {why}") from None

    found = list(ast.walk(parsed))
    used = [n.id for n in found if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
    bound = [n.id for n in found if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    bound += [n.arg for n in found if isinstance(n, ast.arg)]
    known = [*(p.name.text for p in op.parameters), *_MODULES, *bound]
    for name in used:
        if name not in known and not hasattr(builtins, name):
            close = closest(name, known) or _ALIASES.get(name)
            hint = f"did you mean `{close}`?" if close else _SEEN
            raise fault(code.span, f"the reference uses `{name}`, which is not defined", hint)
    return text


def _depth(root: ast.AST) -> int:
    level, depth = [root], 0
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def check_example(example: tree.Example, signature: sig.Signature, scope: Scope) -> Example:
    parameters = {p.name: p for p in signature.parameters}
    if signature.takes_keepdims:
        parameters["keepdims"] = sig.Switch("keepdims", (False, True), False)
    call = tree.Call(example.span, tree.Name(example.span, signature.name), example.arguments)
    optional = [name for name, p in parameters.items() if not sig.is_required(p)]
    given = match_arguments(call, list(parameters), optional)
    arguments = {name: _argument(parameters[name], value, scope) for name, value in given.items()}

    refuse_else(example.results)
    if example.results.positional or not example.results.keywords:
        hint = f"write -> ({signature.outputs[0].name} = ...)"
        raise fault(example.span, "an example names the outputs that it expects", hint)
    results = {}
    for result in example.results.keywords:
        name = result.name.text
        if name not in scope.outputs:
            message = f"`{signature.name}` has no output `{name}`"
            hint = f"it gives {', '.join(scope.outputs)}"
            raise misspelled(result.name.span, message, name, scope.outputs, hint)
        results[name] = _tensor(scope.outputs[name], result.value, scope)
    return Example(arguments, results)


def _argument(parameter: sig.Parameter, value: tree.Expression, scope: Scope) -> object:
    if isinstance(parameter, sig.Axis | sig.Shape | sig.DTypeChoice):
        literal = attribute_literal(parameter, value, scope)
        return literal.value if isinstance(literal, DType) else literal
    if isinstance(value, tree.Name) and value.text == "None" and not sig.is_required(parameter):
        return None
    if isinstance(parameter, sig.Tensor):
        return _tensor(parameter, value, scope)
    parameter_values(Lowering(Scope(scope.callees, scope.faults), {}), parameter, value)
    if isinstance(parameter, sig.Switch):
        return value.value if isinstance(value, tree.String) else bool(number(value, scope))
    if isinstance(value, tree.Tuple):
        return tuple(_element(parameter, item, scope) for item in value.items)
    return _element(parameter, value, scope)


def _element(parameter: sig.Tensor | sig.Numeric, value: tree.Expression, scope: Scope) -> object:
    result = number(value, scope)
    widest = WIDEST[max(kinds(parameter.dtype))]
    fitted(Const(result), widest, value.span, f"`{parameter.name}`")
    return result


def _tensor(tensor: sig.Tensor, value: tree.Expression, scope: Scope) -> object:
    def nested(item: tree.Expression, depth: int) -> tuple[object, tuple[int, ...]]:
        if not isinstance(item, tree.List):
            return _element(tensor, item, scope), ()
        if depth == MAX_RANK:
            raise fault(item.span, f"an example has at most {MAX_RANK} axes")
        rows = [nested(each, depth + 1) for each in item.items]
        for each, (_, shape) in zip(item.items, rows, strict=True):
            if shape != rows[0][1]:
                message = f"this has the shape {shape}, but the first of its list has {rows[0][1]}"
                raise fault(each.span, message)
        return [row for row, _ in rows], (len(rows), *(rows[0][1] if rows else ()))

    data, shape = nested(value, 0)
    named = len([dim for dim in tensor.dims if dim != sig.BATCH])
    if shape and sig.BATCH not in tensor.dims and len(shape) != named:
        message = f"`{tensor.name}` is [{', '.join(tensor.dims)}], but this has the shape {shape}"
        raise fault(value.span, message)
    return data
