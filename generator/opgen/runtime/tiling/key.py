"""All that a compiled kernel is specialised on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Key:
    form: str
