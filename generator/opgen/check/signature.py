"""Checks an op's type variables, parameters and outputs, and enters their names in its scope."""

from collections.abc import Sequence

from opgen.check import names
from opgen.check.defaults import with_default
from opgen.check.scope import Scope
from opgen.check.values import Several, Text, Unusable, Value
from opgen.core import signature as sig
from opgen.core.dtypes import CLASSES, DType
from opgen.core.signature import BATCH
from opgen.core.terms import Variable
from opgen.ir.parameters import is_textual, leaves
from opgen.syntax import Edit, Note, tree
from opgen.syntax.diagnostics import Faults, fault

MAX_TUPLE = 64
MAX_RANK = 64
"""An array of NumPy or torch has no more axes."""

_NUMBERS = {"int": DType.i64, "float": DType.f32, "complex": DType.c64}
_TYPE_WORDS = (*DType.__members__, *CLASSES, "axis", "axes", "shape", "dtype")


def check_signature(op: tree.OpDefinition, scope: Scope) -> sig.Signature | None:
    """None if it has a fault. The scope then holds the rest, so that the body can be checked."""
    faults = Faults()
    for at, variable in enumerate(op.variables):
        with faults.gathering():
            scope.variables[variable.name.text] = _variable(variable, op.variables[:at], scope)
    scope.doubtful |= {variable.name.text for variable in op.variables} - set(scope.variables)
    _assume_variables(op, scope)

    declared: dict[tree.Parameter, sig.Parameter] = {}
    for syntax in op.parameters:
        with scope.faults.gathering():
            names.check_parameter_name(syntax.name)
        with faults.gathering():
            scope.define(syntax.name, Unusable())
            declared[syntax] = _parameter(syntax, scope)
            hint = "a default can use sizes and the attributes before it"
            scope.values[syntax.name.text] = Unusable(
                f"`{syntax.name.text}` is not known yet", hint
            )
    for syntax in op.outputs:
        with faults.gathering():
            name = syntax.name.text
            if first := next((p.name for p in op.parameters if p.name.text == name), None):
                hint = "give the output its own name; a caller works in place with `out=`"
                raise names.redefined(syntax.name, first.span, hint)
            scope.define(syntax.name, Unusable())
            scope.outputs[name] = _output(syntax, scope)
            hint = f"move `{name} = ...` before this; an output cannot be read while it is defined"
            scope.values[name] = Unusable(f"the output `{name}` has no value yet", hint)
    for statement in op.body:
        with faults.gathering():
            if isinstance(statement, tree.Dim):
                scope.declare_dimension(statement.name)
    if not op.outputs:
        faults.add(
            fault(
                op.name.span,
                "an op needs at least one output",
                "list them after the arrow: -> (y: f32[N])",
            )
        )

    parameters = []
    for syntax, parameter in declared.items():
        with faults.gathering():
            parameters.append(with_default(parameter, syntax.default, scope))
        scope.values[parameter.name] = _value(parameter)
    if faults.failed:
        with scope.faults.gathering():
            faults.raise_any()
        return None

    outputs = tuple(scope.outputs.values())
    variables = tuple(scope.variables.values())
    signature = sig.Signature(op.name.text, variables, tuple(parameters), outputs)
    with scope.faults.gathering():
        _check_together(op, signature)
    return signature


def _variable(
    syntax: tree.TypeVariable, earlier: Sequence[tree.TypeVariable], scope: Scope
) -> Variable:
    name = syntax.name
    names.check_name(name)
    if name.text in _TYPE_WORDS:
        raise fault(name.span, f"`{name.text}` already names a type", "choose another name")
    for other in earlier:
        if other.name.text == name.text:
            raise names.redefined(name, other.name.span)
    choices: list[DType] = []
    for choice in syntax.choices:
        if choice.text in DType.__members__:
            choices.append(DType[choice.text])
        else:
            choices += CLASSES.get(choice.text) or [scope.misnamed_dtype(choice, CLASSES)]
    return Variable(name.text, tuple(dict.fromkeys(choices)))


def _assume_variables(op: tree.OpDefinition, scope: Scope) -> None:
    """A capital letter for a dtype is a variable that is not declared: one fault for all uses."""
    for syntax in (*op.parameters, *op.outputs):
        name = syntax.annotation.dtype if isinstance(syntax.annotation, tree.Annotation) else None
        if not isinstance(name, tree.Name) or len(name.text) > 1 or not name.text.isupper():
            continue
        if name.text not in scope.variables and name.text not in scope.doubtful:
            scope.doubtful.add(name.text)
            fix = Edit(op.name.span.after, f"<{name.text}: float>")
            if op.variables:
                fix = Edit(op.variables[-1].span.after, f", {name.text}: float")
            message = f"the type variable `{name.text}` is not declared"
            hint = "say after the op's name which dtypes it can be"
            scope.faults.add(fault(name.span, message, hint, fix=[fix]))


def _parameter(syntax: tree.Parameter, scope: Scope) -> sig.Parameter:
    """The parameter, as yet with no default."""
    name, annotation = syntax.name.text, syntax.annotation
    if isinstance(annotation, tree.Choices):
        return sig.Switch(name, _choices(annotation))
    word = annotation.dtype.text if isinstance(annotation.dtype, tree.Name) else ""
    match word, annotation.shape:
        case "bool", None:
            return sig.Switch(name, (False, True))
        case "axis" | "axes", None:
            scope.axis = name
            return sig.Axis(name, several=word == "axes", required=True)
        case "shape", None:
            scope.dims.setdefault(BATCH, annotation.span)
            return sig.Shape(name)
        case "dtype", (tree.Extent(dim=tree.Name(text=text), marked=False, size=None),) if (
            text in scope.variables
        ):
            return sig.DTypeChoice(name, scope.variables[text])
        case "dtype", _:
            message = "`dtype` takes one of the op's type variables"
            raise fault(annotation.span, message, "write dtype[T], with <T: any> after the name")
        case _, None:
            return sig.Numeric(name, _NUMBERS.get(word) or scope.dtype(annotation.dtype))
        case _, (tree.Extent(dim=tree.Number(value=length, span=span)),) if word in _NUMBERS:
            if not isinstance(length, int) or not 1 <= length <= MAX_TUPLE:
                raise fault(span, f"a tuple's length is an integer from 1 to {MAX_TUPLE}")
            return sig.Numeric(name, _NUMBERS[word], length)
    return _tensor(name, annotation, scope)


def _choices(choices: tree.Choices) -> tuple[str, ...]:
    seen: dict[str, tree.String] = {}
    for option in choices.options:
        first = seen.setdefault(option.value, option)
        if first is not option:
            note = Note(first.span, "it is first listed here")
            raise fault(option.span, "this choice is listed twice", None, note)
    return tuple(seen)


def _tensor(name: str, annotation: tree.Annotation, scope: Scope) -> sig.Tensor:
    faults, extents = Faults(), dict[str, tree.Extent]()
    if sum(not isinstance(each.dim, tree.Batch) for each in annotation.shape or ()) > MAX_RANK:
        faults.add(fault(annotation.span, f"a tensor has at most {MAX_RANK} axes"))
    for extent in annotation.shape or ():
        with faults.gathering():
            _add_extent(extent, extents, scope)
    with faults.gathering():
        dtype = scope.dtype(annotation.dtype)
    faults.raise_any()
    marked = [dim for dim, extent in extents.items() if extent.marked]
    repeatable = tuple(dim for dim in marked if dim != BATCH)
    return sig.Tensor(name, dtype, tuple(extents), repeatable, exact=BATCH in marked)


def _add_extent(extent: tree.Extent, extents: dict[str, tree.Extent], scope: Scope) -> None:
    span = extent.span
    if isinstance(extent.dim, tree.Number):
        named = f"{scope.unused('C')} = {span.text}"
        raise fault(
            span, "a dimension needs a name", f"give it one: {named}", fix=[Edit(span, named)]
        )
    dim = extent.dim.text if isinstance(extent.dim, tree.Name) else BATCH
    first = extents.setdefault(dim, extent)
    if first is not extent:
        message, note = (
            f"`{dim}` stands twice in this shape",
            Note(first.span, "it first stands here"),
        )
        if dim == BATCH or extent.size or extent.marked:
            raise fault(span, message, None, note)
        hint = "each axis has a name of its own, and their sizes can be equal"
        raise fault(span, message, hint, note, fix=[Edit(span, f"{scope.unused(dim)} = {dim}")])
    if isinstance(extent.dim, tree.Name):
        scope.declare_dimension(extent.dim)
    scope.dims.setdefault(dim, span)


def _output(syntax: tree.Parameter, scope: Scope) -> sig.Tensor:
    annotation = syntax.annotation
    if isinstance(annotation, tree.Choices) or annotation.shape is None:
        hint = "give it a shape, as in T[..., N]; one number is T[]"
        raise fault(annotation.span, "an output is a tensor", hint)
    if syntax.default:
        raise fault(syntax.default.span, "an output has no default", "give its value in the body")
    for extent in annotation.shape:
        if extent.marked:
            raise fault(extent.span, "`?` and `!` are for inputs: an output is never repeated")
    return _tensor(syntax.name.text, annotation, scope)


def _value(parameter: sig.Parameter) -> Value | Unusable:
    """What a parameter's name means in an expression."""
    nodes = leaves(parameter)
    match parameter:
        case sig.Switch() if is_textual(parameter):
            return Text(dict(zip(map(str, parameter.choices), nodes, strict=True)))
        case sig.Numeric(length=int()):
            return Several(nodes)
        case sig.Axis():
            hint = "it only places the N of [..., N]; use the dimension's name, as in sum(x, N)"
        case sig.Shape():
            hint = "it only gives `...`; use that, as in index(...)"
        case sig.DTypeChoice():
            hint = f"it only binds {parameter.variable}; use that"
        case _:
            return nodes[0]
    return Unusable(f"`{parameter.name}` has no value inside the op", hint)


def _check_together(op: tree.OpDefinition, signature: sig.Signature) -> None:
    faults = Faults()
    optional: tree.Parameter | None = None
    firsts: dict[str, tree.Parameter] = {}
    for syntax, parameter in zip(op.parameters, signature.parameters, strict=True):
        with faults.gathering():
            if role := _role(parameter):
                first = firsts.setdefault(role, syntax)
                if first is not syntax:
                    note = Note(first.span, "this is the first")
                    raise fault(syntax.span, f"an op has at most one {role}", None, note)
            if syntax.default:
                optional = syntax
            elif optional:
                note = Note(optional.span, "this one has a default")
                message = (
                    f"`{parameter.name}` is required, so it cannot follow an optional parameter"
                )
                raise fault(syntax.span, message, "move it forward, or give it a default", note)
            if isinstance(parameter, sig.Axis):
                _check_axis(syntax, parameter, signature)
    batched = any(BATCH in x.dims for x in signature.inputs) or "`shape`" in firsts
    for syntax, output in zip(op.outputs, signature.outputs, strict=True):
        if BATCH in output.dims and not batched:
            hint = "give an input `...` too, or add a parameter `shape: shape`"
            faults.add(fault(syntax.annotation.span, "nothing gives the sizes of `...`", hint))
    faults.raise_any()


def _role(parameter: sig.Parameter) -> str | None:
    """What the parameter gives, if two could not both give it."""
    match parameter:
        case sig.Axis():
            return "`axis` or `axes`"
        case sig.Shape():
            return "`shape`"
        case sig.DTypeChoice():
            return f"`dtype[{parameter.variable}]`"
    return None


def _check_axis(syntax: tree.Parameter, axis: sig.Axis, signature: sig.Signature) -> None:
    def placed(tensors: Sequence[sig.Tensor]) -> set[str]:
        return {t.dims[1] for t in tensors if len(t.dims) == 2 and t.dims[0] == BATCH}

    inputs, outputs = placed(signature.inputs), placed(signature.outputs)
    if not inputs and not outputs:
        hint = "it places the last dimension of each tensor declared [..., N]"
        raise fault(syntax.span, f"`{axis.name}` has no dimension to place", hint)
    if axis.several and outputs - inputs:
        message = f"`{min(outputs - inputs)}` has one size, which cannot be spread over `axes`"
        raise fault(syntax.span, message, "use `axis`")
