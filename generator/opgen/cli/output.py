"""Brings the output folder in line with what was rendered, touching only generated files."""

import fcntl
import glob
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from opgen.cli.errors import CommandError
from opgen.runtime.kernels import GRADIENT_PACKAGE
from opgen.runtime.package import unfinished_marks

MARK_LINES = 3
"""A generated file has the mark within this many lines of its start."""


@dataclass(frozen=True)
class Changes:
    missing: Mapping[Path, bytes]
    outdated: Mapping[Path, bytes]
    leftover: tuple[Path, ...]

    def __bool__(self) -> bool:
        return bool(self.missing or self.outdated or self.leftover)


def compare(out: Path, files: Mapping[str, str], mark: str) -> Changes:
    """What `out` lacks. It is an error if something that was not generated is in the way."""
    missing, outdated, foreign = {}, {}, set()
    for name in sorted(files):
        path, content = out / name, files[name].encode()
        _check_spelling(name)
        if blocked := [
            folder for folder in _folders_below(out, path) if not _can_be_folder(folder)
        ]:
            foreign.add(blocked[-1])
        elif not os.path.lexists(path):
            missing[path] = content
        elif not _is_generated(path, mark):
            foreign.add(path)
        elif path.read_bytes() != content:
            outdated[path] = content
    if foreign:
        raise CommandError(
            "opgen did not generate these, and will not overwrite them:"
            + "".join(f"\n  {path}" for path in sorted(foreign)),
            "move them away, or choose another folder with -o",
        )
    return Changes(missing, outdated, _leftovers(out, files, mark))


def update(out: Path, files: Mapping[str, str], mark: str) -> Changes:
    """Makes the changes that `compare` finds. Each file is at all times whole, old or new."""
    out.mkdir(parents=True, exist_ok=True)
    with _locked(out):
        changes = compare(out, files, mark)
        _write({**changes.missing, **changes.outdated}, out)
        for path in changes.leftover:
            _forget_bytecode(path)
            path.unlink()
            for folder in (path.parent / "__pycache__", *_folders_below(out, path)):
                with suppress(OSError):  # it still holds something
                    folder.rmdir()
        for path in unfinished(out):
            path.unlink()
    return changes


def unfinished(out: Path) -> list[Path]:
    """The marks of a build that was stopped as it replaced files, which forbid an import."""
    return [path for path in unfinished_marks(out.resolve()) if path.exists()]


def _check_spelling(name: str) -> None:
    """Python could not import from such a folder either."""
    try:
        os.fsencode(name)
    except UnicodeEncodeError as error:
        message = f"file names are {error.encoding} in this locale, which cannot spell {name}"
        raise CommandError(message, "set PYTHONUTF8=1, or rename the op") from None


def _can_be_folder(path: Path) -> bool:
    return not os.path.lexists(path) or (path.is_dir() and not path.is_symlink())


def _is_generated(path: Path, mark: str) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return any(mark.encode() in line for line in islice(file, MARK_LINES))


def _leftovers(out: Path, files: Mapping[str, str], mark: str) -> tuple[Path, ...]:
    """The mark alone is not enough, since a user's copy of a generated file has it too."""
    names = {PurePosixPath(name).name for name in files}
    return tuple(
        path
        for path in sorted([*out.glob("_*/*"), *out.glob(f"_*/{GRADIENT_PACKAGE}/*")])
        if path.relative_to(out).as_posix() not in files
        and (path.name in names or path.name == f"test{path.parent.name}.py")
        and not any(map(Path.is_symlink, _folders_below(out, path)))
        and _is_generated(path, mark)
    )


def _folders_below(out: Path, path: Path) -> list[Path]:
    """Those that hold the path, innermost first."""
    return [out / parent for parent in path.relative_to(out).parents[:-1]]


def _mark(out: Path) -> Path:
    """Beside `out`, so that a killed build leaves no draft in it, if files can move from there."""
    out = out.resolve()
    beside, inside = unfinished_marks(out)
    return beside if os.access(out.parent, os.W_OK) and not out.is_mount() else inside


def _write(contents: Mapping[Path, bytes], out: Path) -> None:
    """Drafts everything before it replaces anything, so a full disk changes nothing."""
    mark = _mark(out)
    staging = mark.with_suffix(".opgen-staging")
    shutil.rmtree(staging, ignore_errors=True)
    if not contents:
        return
    # Deepest first: a package's index never names an op that is not there yet.
    paths = sorted(contents, key=lambda path: -len(path.parts))
    staging.mkdir()
    try:
        for number, path in enumerate(paths):
            try:
                (staging / str(number)).write_bytes(contents[path])
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
        mark.touch()
        for number, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            _forget_bytecode(path)
            (staging / str(number)).replace(path)
    finally:
        shutil.rmtree(staging)


def _forget_bytecode(source: Path) -> None:
    """Python would keep using it for a new source of the same size, written in the same second."""
    for path in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
        path.unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
