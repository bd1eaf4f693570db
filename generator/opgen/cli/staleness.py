"""A quick look, with no compiler, at whether built ops have fallen behind their specs."""

import json
from collections.abc import Sequence

from opgen.cli.project import Project


def edited_ops(project: Project, ops: Sequence[str]) -> list[str]:
    """Those of the ops, or of all, whose text is in no spec any more. `build --check` is exact."""
    files = (
        f for path in project.specs for f in ([path] if path.is_file() else path.rglob("*.opspec"))
    )
    text = "".join(file.read_text("utf-8", "replace") for file in files if file.is_file())
    built = {file.parent.name[1:]: file for file in sorted(project.out.glob("_*/ir.json"))}
    return [
        name
        for name, file in built.items()
        if text and (not ops or name in ops or f"{name}_grad" in ops)
        if "\n".join(json.loads(file.read_bytes()).get("source", ())) not in text
    ]
