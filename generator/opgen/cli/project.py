"""Where the specs and the output are: by the arguments, else by `[tool.opgen]`, else by default."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from opgen.cli.errors import UsageError


@dataclass(frozen=True)
class Project:
    """Paths are relative to the current folder, so that messages name them as a user would."""

    specs: tuple[Path, ...] = (Path("specs"),)
    out: Path = Path("generated")


def find_project() -> Project:
    """The settings in the nearest `pyproject.toml`, in the current folder or above it."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "pyproject.toml").is_file():
            return _read(Path(os.path.relpath(folder / "pyproject.toml")))
    return Project()


def _read(file: Path) -> Project:
    try:
        tools = tomllib.loads(file.read_text(encoding="utf-8")).get("tool")
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from None
    if not isinstance(tools, dict) or "opgen" not in tools:
        return Project()
    table = tools["opgen"]
    if not isinstance(table, dict):
        raise UsageError(f"tool.opgen in {file} must be a table")
    if unknown := sorted(table.keys() - {"specs", "out"}):
        raise UsageError(
            f"[tool.opgen] in {file} has no setting {unknown[0]!r}",
            "the settings are specs and out",
        )
    specs, out = table.get("specs", "specs"), table.get("out", "generated")
    specs = specs if isinstance(specs, list) else [specs]
    if not specs or not all(isinstance(path, str) and path for path in specs):
        raise UsageError(f"tool.opgen.specs in {file} must be a path or a list of paths")
    if not isinstance(out, str) or not out:
        raise UsageError(f"tool.opgen.out in {file} must be a path")
    return Project(tuple(file.parent / path for path in specs), file.parent / out)
