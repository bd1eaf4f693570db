"""Finds spec files, and reads them."""

import codecs
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from opgen.syntax import Source, Span
from opgen.syntax.diagnostics import fault

MAX_FILE = 10_000_000
"""In bytes."""

_SAVE = "save the file as UTF-8"


def spec_files(paths: Sequence[Path]) -> Iterable[tuple[Path, str]]:
    """Each file once, with its path below its folder. Editors keep their locks in hidden files."""
    found: dict[Path, tuple[Path, str]] = {}
    for given in paths:
        if not given.is_dir():
            found.setdefault(given.resolve(), (given, given.name))
            continue
        for path in sorted(given.rglob("*.opspec")):
            below = path.relative_to(given)
            if not path.is_dir() and not any(part.startswith(".") for part in below.parts):
                found.setdefault(path.resolve(), (path, below.as_posix()))
    return found.values()


def read(path: Path, file: str) -> Source:
    with path.open("rb") as opened:
        data = opened.read(MAX_FILE + 1)
    # The name goes into generated files, which must not depend on the locale.
    file = os.fsencode(file).decode(errors="replace")
    start = Span(Source(str(path), file, ""), 0, 0)
    if len(data) > MAX_FILE:
        message = f"this file has more than {MAX_FILE:,} bytes"
        raise fault(start, message, "split it: the files of a folder share one namespace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        raise fault(start, "this file is not UTF-8; it looks like UTF-16", _SAVE)
    try:
        return Source.of(str(path), file, data.decode())
    except UnicodeDecodeError as error:
        at = len(Source.of(str(path), file, data[: error.start].decode()).text)
        span = Span(Source.of(str(path), file, data.decode(errors="replace")), at, at + 1)
        raise fault(span, f"the byte 0x{data[error.start]:02x} is not valid UTF-8", _SAVE) from None
