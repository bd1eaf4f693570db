"""Matches the arguments of a call to the parameters of what it calls."""

from collections.abc import Collection, Sequence

from opgen.syntax import Note, tree
from opgen.syntax.diagnostics import fault, misspelled


def refuse_else(arguments: tree.Arguments) -> None:
    if arguments.otherwise:
        hint = "it belongs in a read, x[N = i, else 0], or in a scatter, as `else skip`"
        raise fault(arguments.otherwise.span, "`else` has no meaning here", hint)


def match_arguments(
    call: tree.Call,
    parameters: Sequence[str],
    optional: Collection[str] = (),
    named: Sequence[str] = (),
) -> dict[str, tree.Expression]:
    """The argument for each parameter that has one. Those in `named` can only be given by name."""
    callee, arguments = call.callee.text, call.arguments
    refuse_else(arguments)
    usage = f"it is called as {callee}({', '.join([*parameters, *(f'{n} = ...' for n in named)])})"
    if len(arguments.positional) > len(parameters):
        extra = arguments.positional[len(parameters)]
        raise fault(extra.span, f"too many arguments for `{callee}`", usage)
    given = dict(zip(parameters, arguments.positional, strict=False))
    for keyword in arguments.keywords:
        name = keyword.name.text
        if name in given:
            note = Note(given[name].span, "it is first given here")
            raise fault(keyword.span, f"`{name}` is given twice", None, note)
        if name not in parameters and name not in named:
            message = f"`{callee}` has no parameter `{name}`"
            raise misspelled(keyword.name.span, message, name, [*parameters, *named], usage)
        given[name] = keyword.value
    for name in parameters:
        if name not in given and name not in optional:
            raise fault(call.span, f"`{callee}` needs an argument for `{name}`", usage)
    return given
