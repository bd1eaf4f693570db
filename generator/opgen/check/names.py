"""The names that a spec may not choose, because the generated Python could not have them."""

import keyword

from opgen.core.signature import builder_name
from opgen.syntax import Note, Span, SpecError, tree
from opgen.syntax.diagnostics import fault

_ADDED_PARAMETERS = ("out", "keepdims", "device")
_LONGEST = 100
"""An op's name becomes part of file names."""


def check_name(name: tree.Name) -> None:
    hint = "choose another name"
    if keyword.iskeyword(name.text):
        raise fault(name.span, f"`{name.text}` is a Python keyword", hint)
    if name.text in ("true", "false"):
        raise fault(name.span, f"`{name.text}` is a constant", hint)
    if name.text.startswith("__"):
        raise fault(name.span, "Python reserves names that start with two underscores", hint)
    if len(name.text.encode()) > _LONGEST:
        raise fault(name.span, f"this name is longer than {_LONGEST} bytes", hint)


def check_parameter_name(name: tree.Name) -> None:
    if name.text in _ADDED_PARAMETERS:
        message = f"a parameter cannot be called `{name.text}`"
        raise fault(name.span, message, f"generated functions take `{name.text}=` themselves")


def redefined(name: tree.Name, first: Span, hint: str | None = None) -> SpecError:
    if first.text != name.span.text:
        hint = f"Python reads `{first.text}` and `{name.span.text}` as the same name"
    note = Note(first, "it is first defined here")
    return fault(name.span, f"`{name.text}` is already defined", hint, note)


class Package:
    """The names that ops take up in one generated package."""

    def __init__(self) -> None:
        self._folders: dict[str, tree.Name] = {}
        self._exports: dict[str, tree.Name] = {}

    def add(self, name: tree.Name) -> None:
        check_name(name)
        if name.text.startswith("_"):
            hint = "the generated package keeps those names for its own modules"
            raise fault(name.span, "an op's name cannot start with an underscore", hint)
        other = self._folders.setdefault(name.text.casefold(), name)
        if other is not name:
            hint = "on some file systems their folders would be one"
            raise self._clash(name, other, "differ only in case", hint)
        for export in (name.text, builder_name(name.text)):
            other = self._exports.setdefault(export, name)
            if other is not name:
                raise self._clash(name, other, f"would both generate `{export}`", "rename one")

    @staticmethod
    def _clash(name: tree.Name, other: tree.Name, how: str, hint: str) -> SpecError:
        note = Note(other.span, f"`{other.text}` is defined here")
        return fault(name.span, f"`{name.text}` and `{other.text}` {how}", hint, note)
