"""Python text laid out as `ruff format` leaves it, with users' text only ever as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

LINE_LENGTH = 100
INDENT = "    "


@dataclass(frozen=True)
class Bracketed:
    """On one line if it fits, and otherwise with a line for each item."""

    opening: str
    items: tuple["Text", ...]
    closing: str
    is_tuple: bool = False

    def __str__(self) -> str:
        comma = "," if self.is_tuple and len(self.items) == 1 else ""
        return f"{self.opening}{', '.join(map(str, self.items))}{comma}{self.closing}"


Text = str | Bracketed


def call(function: str, arguments: Iterable[Text]) -> Bracketed:
    return Bracketed(f"{function}(", tuple(arguments), ")")


def as_tuple(items: Iterable[Text]) -> Bracketed:
    return Bracketed("(", tuple(items), ")", is_tuple=True)


def prefixed(prefix: str, text: Text) -> Text:
    if isinstance(text, str):
        return prefix + text
    return replace(text, opening=prefix + text.opening)


def lines(text: Text, depth: int = 0, suffix: str = "") -> str:
    indent = INDENT * depth
    line = f"{indent}{text}{suffix}"
    if len(line) <= LINE_LENGTH or isinstance(text, str) or not text.items:
        return _excused(line)
    items = (lines(item, depth + 1, ",") for item in text.items)
    return "\n".join([indent + text.opening, *items, indent + text.closing + suffix])


def _excused(line: str) -> str:
    return f"{line}  # noqa: E501" if len(line) > LINE_LENGTH else line


def literal(value: bool | int | float | complex | str | None) -> str:
    """An infinity or a NaN needs `inf` or `nan` from `math` in scope."""
    if isinstance(value, str):
        quote = "'" if value.count('"') > value.count("'") else '"'
        return quote + _escaped(value).replace(quote, "\\" + quote) + quote
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, float):
        return repr(value).replace("e+", "e")
    return repr(value)


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)


def docstring(text: str, depth: int) -> str:
    indent = INDENT * depth
    escaped = [_escaped(line.expandtabs().rstrip()) for line in text.strip().split("\n")]
    first, *rest = (line.replace('"""', '\\"\\"\\"') for line in escaped)
    body = [f'{indent}"""{" " if first.startswith(chr(34)) else ""}{first}']
    body += [indent + line if line else "" for line in rest]
    if rest:
        body.append(f'{indent}"""')
    else:
        body[0] += ' """' if first.endswith('"') else '"""'
    excuse = "  # noqa: E501" if max(map(len, body)) > LINE_LENGTH else ""
    return "\n".join(body) + excuse


def comment(text: str) -> str:
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in text.split("\n"))
    return "\n".join(_excused(f"#   {line}".rstrip()) for line in printable)


def natural_order(name: str) -> str:
    """`log2` comes before `log10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(LINE_LENGTH), name)


def import_order(name: str) -> tuple[int, str]:
    """As isort has it: constants, classes, and then the rest."""
    rank = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
    return rank, natural_order(name.lower())


def import_line(module: str, names: Iterable[str]) -> str:
    ordered = sorted(set(names), key=import_order)
    line = f"from {module} import {', '.join(ordered)}"
    if len(line) <= LINE_LENGTH:
        return line
    return "\n".join([f"from {module} import (", *(f"{INDENT}{name}," for name in ordered), ")"])


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("opgen.emit"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def fill(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.py.jinja").render(**values)
