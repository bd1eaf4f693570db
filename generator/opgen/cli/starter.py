"""The small project that `opgen init` writes."""

import os
from pathlib import Path

from opgen.cli.errors import UsageError

FILES = {
    "pyproject.toml": """\
[tool.opgen]
specs = "specs"
out = "generated"
""",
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
    for name in (*FILES, "generated"):
        if os.path.lexists(folder / name):
            raise UsageError(f"{folder / name} already exists", "name a new or an empty folder")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    (folder / "specs").mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
