"""Spells the declarations that the runtime takes: signatures, dtype terms and loop nests."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import MISSING, fields
from math import isinf, isnan
from typing import Any

from opgen.core.dtypes import CLASSES, DType
from opgen.core.terms import Promoted, Variable
from opgen.emit.layout import Bracketed, Text, as_tuple, call, import_line, literal, prefixed

_POSITIONAL = 3
"""Arguments after this many are named, as are those that have defaults."""


class Speller:
    """Notes what the text that it returns needs imported."""

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        self._variables = variables or {}
        self._imports: dict[str, set[str]] = defaultdict(set)

    def use(self, module: str, name: str) -> str:
        self._imports[module].add(name)
        return name

    @property
    def imported(self) -> set[str]:
        return set().union(*self._imports.values())

    def imports(self) -> str:
        """The standard library's, and then opgen's."""
        groups = (
            [m for m in sorted(self._imports) if m.startswith("opgen") == ours]
            for ours in (False, True)
        )
        blocks = ("\n".join(import_line(m, self._imports[m]) for m in group) for group in groups)
        return "\n\n".join(filter(None, blocks))

    def spell(self, value: Any) -> Text:
        if isinstance(value, DType):
            return f"{self.use(DType.__module__, 'DType')}.{value.name}"
        if isinstance(value, Variable):
            return self._variables[value.name]
        if isinstance(value, Promoted):
            return call(self.use(Promoted.__module__, "promoted"), map(self.spell, value.members))
        if isinstance(value, tuple):
            return as_tuple(map(self.spell, value))
        if isinstance(value, Mapping):
            items = (prefixed(f"{literal(k)}: ", self.spell(v)) for k, v in value.items())
            return Bracketed("{", tuple(items), "}")
        if hasattr(value, "__dataclass_fields__"):
            return self._construct(value)
        for part in (value.real, value.imag) if isinstance(value, float | complex) else ():
            if isinf(part) or isnan(part):
                self.use("math", "inf" if isinf(part) else "nan")
        return literal(value)

    def define(self, variable: Variable) -> Text:
        named = next((name for name, dtypes in CLASSES.items() if dtypes == variable.choices), None)
        choices = (
            self.spell(variable.choices)
            if named is None
            else (f"{self.use(DType.__module__, 'CLASSES')}[{literal(named)}]")
        )
        return call(self.use(Variable.__module__, "Variable"), [literal(variable.name), choices])

    def _construct(self, value: Any) -> Text:
        arguments = []
        large = sum(each.default is MISSING for each in fields(value)) > _POSITIONAL
        for at, each in enumerate(fields(value)):
            member = getattr(value, each.name)
            default = each.default if each.default_factory is MISSING else each.default_factory()
            if default is MISSING and not (large and at):
                arguments.append(self.spell(member))
            elif member != default:
                arguments.append(prefixed(f"{each.name}=", self.spell(member)))
        return call(self.use(type(value).__module__, type(value).__name__), arguments)
