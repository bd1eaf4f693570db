"""Numbers and lists, as the commands put them into sentences."""

import difflib
from collections.abc import Collection

_LONGEST_LIST = 12


def count(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def size_in_bytes(number: int) -> str:
    power = min(max(number.bit_length() - 1, 0) // 10, 3)
    return f"{number / 1024**power:.4g} {('bytes', 'KiB', 'MiB', 'GiB')[power]}"


def suggestion(wrong: str, known: Collection[str]) -> str | None:
    """The hint for a name that is not among the known ones."""
    if close := difflib.get_close_matches(wrong, known, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(known)}" if 0 < len(known) <= _LONGEST_LIST else None
