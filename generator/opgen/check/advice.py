"""What was meant by a name, an axis or a read that is written as in NumPy or torch."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import TYPE_CHECKING

from opgen.check.values import Dimension, Value, as_node, quoted
from opgen.core.signature import BATCH
from opgen.ir.nodes import Node
from opgen.syntax import Edit, Span, SpecError, habits, tree
from opgen.syntax.diagnostics import fault, misspelled

if TYPE_CHECKING:
    from opgen.check.expressions import Lowering

AXIS_WORDS = ("axis", "dim", "axes", "dims")
KEEP_WORDS = ("keepdims", "keepdim")


def unknown_callee(call: tree.Call, known: Sequence[str], variables: Container[str]) -> SpecError:
    name, span = call.callee.text, call.callee.span
    message = f"there is no function or op called `{name}`"
    dtype = name if name in variables else habits.CONVERSIONS.get(name)
    match call.arguments.positional:
        case [tree.String(value="inf" | "-inf" | "nan" as constant)] if dtype:
            return fault(span, message, f"write {constant}", fix=[Edit(call.span, constant)])
        case [value] if dtype:
            fix = [Edit(call.span, f"cast({value.span.text}, {dtype})")]
            return fault(span, message, "convert with `cast`", fix=fix)
    if name in habits.ADVICE:
        return fault(span, message, habits.ADVICE[name])
    if (meant := habits.RENAMED.get(name)) in known:
        return fault(span, message, f"here it is called `{meant}`", fix=[Edit(span, str(meant))])
    return misspelled(span, message, name, known)


def unquoted(choice: tree.Name) -> SpecError:
    fix = [Edit(choice.span, quoted(choice.text))]
    return fault(choice.span, f"`{choice.text}` is not defined", "a choice is a string", fix=fix)


def respelled(binary: tree.Binary, operator: str, message: str, hint: str) -> SpecError:
    """A fault in an operator that means something else here than where the user learned it."""
    source = binary.span.source
    at = max(source.text.find(binary.operator, binary.left.span.end), 0)
    span = Span(source, at, at + len(binary.operator))
    spaced = f" {operator} " if operator.isalpha() and source.text[at - 1] != " " else operator
    return fault(span, message, hint, fix=[Edit(span, spaced)])


def integer_of(expression: tree.Expression) -> int | None:
    match expression:
        case tree.Number(value=int(value)):
            return value
        case tree.Unary(operator="-", operand=tree.Number(value=int(value))):
            return -value
    return None


def shape_of(lower: Lowering, node: Node) -> tuple[str, ...]:
    """Its dimensions as NumPy would order them, or none if they cannot be named here."""
    shape = lower.scope.shape_of(node)
    visible = all(dim == BATCH or lower.values.get(dim) == Dimension(dim) for dim in shape)
    return shape if visible else ()


def dimensions_meant(
    lower: Lowering, shape: Sequence[str], axis: tree.Expression
) -> list[str] | None:
    """Those that an `axis` argument picks from a shape."""
    if isinstance(axis, tree.Name) and axis.text == "None":
        return list(shape) or None
    found = []
    for item in axis.items if isinstance(axis, tree.Tuple | tree.List) else [axis]:
        number, name = integer_of(item), item.text if isinstance(item, tree.Name) else ""
        if name == lower.scope.axis:
            number = -1
        if isinstance(lower.values.get(name), Dimension):
            found.append(name)
        elif number is not None and (dim := habits.dimension_at(number, shape)):
            found.append(dim)
        else:
            return None
    return found or None


def refuse_numbered_axes(lower: Lowering, call: tree.Call, several: bool) -> None:
    """`sum(x, axis=-1, keepdims=True)`, `sum(x, -1)` and `sum(x)`."""
    name, arguments = call.callee.text, call.arguments
    if not arguments.positional:
        return
    operand, *rest = arguments.positional
    foreign = [k for k in arguments.keywords if k.name.text in (*AXIS_WORDS, *KEEP_WORDS)]
    axes = [*rest, *(k.value for k in foreign if k.name.text in AXIS_WORDS)]
    unnamed = [each for each in rest if _numbers_axes(lower, each)]
    if not foreign and not unnamed and (rest or arguments.keywords):
        return

    shape = shape_of(lower, lower.node(operand))
    picked = [dimensions_meant(lower, shape, each) for each in axes] or [list(shape) or None]
    dims = [dim for each in picked for dim in each or ()]
    hint = "dimensions go by name, and a result is repeated along them wherever it is needed"
    if foreign:
        span, message = foreign[0].span, f"`{name}` has no `{foreign[0].name.text}`"
    elif unnamed:
        span, message = unnamed[0].span, "expected the name of a dimension"
    else:
        span, message = call.span, f"`{name}` must be told along which dimension"
    if None in picked or (not several and (len(dims) > 1 or BATCH in dims)):
        choices = f"; this value has {', '.join(shape)}" if shape else ""
        raise fault(span, message, f"dimensions go by name, as in {name}(x, N){choices}")
    kept = [k.span.text for k in arguments.keywords if k not in foreign]
    meant = f"{name}({', '.join([operand.span.text, *dims, *kept])})"
    keeps = any(k.name.text in KEEP_WORDS for k in foreign)
    raise fault(
        span, message, hint if keeps else "dimensions go by name", fix=[Edit(call.span, meant)]
    )


def _numbers_axes(lower: Lowering, argument: tree.Expression) -> bool:
    if isinstance(argument, tree.Name):
        return argument.text == lower.scope.axis and lower.values is lower.scope.values
    return integer_of(argument) is not None or isinstance(argument, tree.Tuple | tree.List)


def unnamed_positions(lower: Lowering, subscript: tree.Subscript, value: Value) -> SpecError:
    """`x[i]`, `x[i - 1, j]`, `x[ids]`, `x[..., -1]` and `x[None]`."""
    span, arguments = subscript.span, subscript.arguments
    message = "a read names its dimensions"
    shape = shape_of(lower, as_node(value, subscript.value.span))
    items = [i for i in arguments.positional if not (isinstance(i, tree.Name) and i.text == "None")]
    batch = next((at for at, i in enumerate(items) if isinstance(i, tree.Batch)), len(items))
    reads = []
    for at, item in enumerate(items):
        dim = habits.dimension_at(at if at < batch else at - len(items), shape)
        if at == batch or (_is_counter(lower, item) and shape):
            continue
        position = dim and _position(lower, item, dim)
        if not position or arguments.keywords:
            return fault(span, message, "say which dimension each position is along: x[N = i]")
        reads += [f"{dim} = {position}"] * (position != f"index({dim})")
    brackets = Span(span.source, span.source.text.find("[", subscript.value.span.end), span.end)
    if not reads:
        hint = f"a statement applies to every element, and {habits.BY_NAME}"
        return fault(span, "a value needs no subscripts", hint, fix=[Edit(brackets, "")])
    reads += [arguments.otherwise.span.text] if arguments.otherwise else []
    hint = "say which dimension each position is along"
    return fault(span, message, hint, fix=[Edit(brackets, f"[{', '.join(reads)}]")])


def _is_counter(lower: Lowering, syntax: tree.Syntax) -> bool:
    """Whether it is a name that is not defined, as the `i` of a loop that the user imagines."""
    return isinstance(syntax, tree.Name) and syntax.text not in lower.values


def _position(lower: Lowering, item: tree.Expression, dim: str) -> str | None:
    if (number := integer_of(item)) is not None and number < 0:
        return f"{dim} - {-number}"
    if isinstance(item, tree.Name) and isinstance(lower.values.get(item.text), Dimension):
        return f"index({item.text})"
    counters = [name for name in value_names(item) if _is_counter(lower, name)]
    if len({name.text for name in counters}) > 1:
        return None
    text, at = "", item.span.start
    for name in counters:
        text += f"{item.span.source.text[at : name.span.start]}index({dim})"
        at = name.span.end
    return text + item.span.source.text[at : item.span.end]


def value_names(syntax: tree.Syntax) -> Iterable[tree.Name]:
    """The names in it, but for those of callees and keywords."""
    labels: set[tree.Name] = set()
    for node in syntax.walk():
        if isinstance(node, tree.Keyword | tree.Call):
            labels.add(node.name if isinstance(node, tree.Keyword) else node.callee)
        elif isinstance(node, tree.Name) and node not in labels:
            yield node
