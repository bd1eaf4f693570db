"""Writes what users import of an op: its function and its builder class."""

from collections.abc import Sequence
from typing import assert_never

from opgen.core.dtypes import DType, Kind
from opgen.core.signature import (
    Axis,
    DTypeChoice,
    Numeric,
    Parameter,
    Shape,
    Signature,
    Switch,
    Tensor,
    builder_name,
    is_required,
)
from opgen.core.terms import kinds
from opgen.emit.data import Speller
from opgen.emit.layout import Text, as_tuple, call, comment, docstring, fill, lines, literal
from opgen.ir.op import Op
from opgen.runtime.kernels import GRADIENT_PACKAGE
from opgen.schedule.names import Namer

_HINTS = "opgen.runtime.hints"
_NUMBERS = {Kind.BOOL: "bool", Kind.INT: "int", Kind.REAL: "float", Kind.COMPLEX: "complex"}


def render_api(op: Op, header: str) -> str:
    signature, speller = op.signature, Speller()
    namer = Namer([signature.name, *(each.name for each in signature.parameters)])
    operator, graph = namer.claim("OPERATOR"), namer.claim("builder")
    arguments: list[Text] = [
        as_tuple(each.name for each in group) for group in (signature.inputs, signature.attributes)
    ]
    keepdims = ["keepdims: bool = False"] * signature.takes_keepdims
    passed = ["keepdims=keepdims"] * signature.takes_keepdims

    def function(name: str, tensor: str, keywords: Sequence[str], result: str, depth: int) -> str:
        parameters = [_parameter(each, tensor, speller) for each in signature.parameters]
        listed = [*parameters, *(["*", *keywords] if keywords else [])]
        return lines(call(f"def {name}", listed), depth, f" -> {result}:")

    def build() -> str:
        speller.use("typing", "TYPE_CHECKING")
        parameters = [_in_graph(each, speller) for each in signature.parameters]
        listed = [f"{graph}: Builder", "/", *parameters, *(["*", *keepdims] if keepdims else [])]
        return lines(call("def build", listed), 1, f" -> {_one_each(signature, 'Value')}:")

    def body(method: str, more: Sequence[str], depth: int) -> str:
        return lines(call(f"return {operator}.{method}", [*arguments, *more]), depth)

    array = speller.use(_HINTS, "Array") if signature.inputs else speller.use("typing", "Any")
    arrays = _one_each(signature, array)
    described = speller.use(_HINTS, "TensorOrType") if signature.inputs else ""
    types = _one_each(signature, speller.use("opgen.runtime.tensor_type", "TensorType"))
    tiling = speller.use("opgen.runtime.tiling.record", "Tiling")
    machine = f'device: str | {speller.use("opgen.runtime.tiling.device", "Device")} = "cpu"'
    tensor = f"{array} | {speller.use(_HINTS, 'Numbers')}" if signature.inputs else ""
    keywords = [
        f"out: {arrays} | None = None",
        *keepdims,
        *["device: Any = None"] * signature.takes_device,
    ]
    speller.use("opgen.runtime.op", "Op")
    return fill(
        "api",
        hides_gradient=signature.has_gradient and signature.name == GRADIENT_PACKAGE,
        header=header,
        name=signature.name,
        file=literal(op.file),
        source=comment(op.source),
        builder=builder_name(signature.name),
        operator=operator,
        alias="" if operator == "OPERATOR" else f" as {operator}",
        infer=function("infer", described, keepdims, types, 1),
        infer_body=body("infer", passed, 2),
        tiling=function("tiling", described, [*keepdims, machine], tiling, 1),
        tiling_body=body("tiling", ["device", *passed], 2),
        build=None if signature.cotangents else build(),
        build_body=lines(call(f"return {operator}.build", [graph, *arguments, *passed]), 2),
        function=function(signature.name, tensor, keywords, arrays, 0),
        doc=docstring(op.doc or f"The op `{signature.name}`.", 1),
        function_body=body(
            "call", ["out", *passed, *["device=device"] * signature.takes_device], 1
        ),
        imports=speller.imports(),
    )


def _one_each(signature: Signature, hint: str) -> str:
    count = len(signature.outputs)
    return hint if count == 1 else f"tuple[{', '.join([hint] * count)}]"


def _in_graph(parameter: Parameter, speller: Speller) -> str:
    """A parameter can also take a value of the graph, though some need a constant one."""
    if isinstance(parameter, Tensor):
        hint = speller.use(_HINTS, "Numbers")
    elif isinstance(parameter, Shape):
        hint = f"int | {speller.use('collections.abc', 'Sequence')}[int | str | Symbolic]"
    else:
        hint = _hint(parameter, "", speller)
    if not isinstance(parameter, DTypeChoice):
        hint = f"{speller.use('opgen.runtime.recording', 'Symbolic')} | {hint}"
    return _declared(parameter, hint, speller)


def _parameter(parameter: Parameter, tensor: str, speller: Speller) -> str:
    return _declared(parameter, _hint(parameter, tensor, speller), speller)


def _declared(parameter: Parameter, hint: str, speller: Speller) -> str:
    if is_required(parameter):
        return f"{parameter.name}: {hint}"
    default = None if isinstance(parameter, Tensor) else parameter.default
    if default is None:
        return f"{parameter.name}: {hint.removesuffix(' | None')} | None = None"
    spelled = literal(default.value) if isinstance(default, DType) else speller.spell(default)
    return f"{parameter.name}: {hint} = {spelled}"


def _hint(parameter: Parameter, tensor: str, speller: Speller) -> str:
    def one_or_more(hint: str) -> str:
        return f"{hint} | {speller.use('collections.abc', 'Sequence')}[{hint}]"

    match parameter:
        case Tensor():
            return tensor
        case Numeric():
            number = _NUMBERS[max(kinds(parameter.dtype))]
            return number if parameter.length is None else one_or_more(number)
        case Switch() if isinstance(parameter.choices[0], bool):
            return "bool"
        case Switch():
            return (
                f"{speller.use('typing', 'Literal')}[{', '.join(map(literal, parameter.choices))}]"
            )
        case Axis():
            return f"{one_or_more('int')} | None" if parameter.several else "int"
        case Shape():
            return one_or_more("int")
        case DTypeChoice():
            return speller.use(_HINTS, "DTypeLike")
        case _:
            assert_never(parameter)
