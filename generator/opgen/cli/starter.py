"""The small project that `opgen init` writes."""

import json
import os
import re
from pathlib import Path

from opgen.cli.errors import UsageError

_PYPROJECT = """\
[project]
name = "{name}"
version = "0.1.0"
requires-python = ">=3.11"
# The ops need opgen to run. It is not on PyPI, so name its place: "opgen @ git+URL@COMMIT".
dependencies = {dependencies}

[tool.opgen]
specs = "specs"
out = "generated"

# With the rest, `pip wheel .` ships the ops. If you rename `out`, rename it in `include` too.
[build-system]
requires = ["setuptools>=68"]
build-backend = "setuptools.build_meta"

[tool.setuptools.packages.find]
include = ["generated*"]

[tool.setuptools.package-data]
"*" = ["ir.json"]
"""

_FILES = {
    "specs/soft_clip.opspec": '''\
op soft_clip<T: float>(x: T[...], limit: float = 1.0) -> (y: T[...]) {
    """Squeezes values smoothly into the range from -limit to limit."""
    require limit > 0, "the limit must be positive"
    y = limit * tanh(x / limit)
    reference "limit * np.tanh(x / limit)"
}
''',
    "main.py": '''\
"""Calls the op in specs/soft_clip.opspec. After editing that, run `opgen build`."""

import numpy as np

from generated import soft_clip

x = np.linspace(-4, 4, 5, dtype=np.float32)
print("x                    ", x)
print("soft_clip(x, limit=2)", soft_clip(x, limit=2.0))
''',
}


def write_starter(folder: Path) -> None:
    """Writes all the files, or none if any is in the way."""
    project = _PYPROJECT.format(name=_name(folder), dependencies=json.dumps(_dependencies()))
    files = {"pyproject.toml": project, **_FILES}
    for name in (*files, "generated"):
        if os.path.lexists(folder / name):
            raise UsageError(f"{folder / name} already exists", "name a new or an empty folder")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    (folder / "specs").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def _name(folder: Path) -> str:
    """The folder's name, as far as a distribution may have it."""
    name = "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower()))
    return "my-ops" if name in ("", "opgen") else name


def _dependencies() -> list[str]:
    """The commit that opgen was installed from, if any. Its bare name could fetch a stranger's."""
    from importlib import metadata

    records = (each.read_text("direct_url.json") for each in metadata.distributions(name="opgen"))
    origin = json.loads(next(records, None) or "{}")
    if "vcs_info" not in origin:
        return []
    return ["opgen @ {vcs}+{url}@{commit_id}".format(url=origin["url"], **origin["vcs_info"])]
