"""NumPy's tables of hard arguments and their results, through the standard ops."""

import contextlib
import csv
from pathlib import Path

import numpy as np
import pytest

import opgen
from opgen import ops

TABLES = sorted(Path(np.__file__).parent.glob("_core/tests/data/umath-validation-set-*.csv"))
NAMES = {path.stem.rpartition("-")[2].replace("arc", "a"): path for path in TABLES}


def columns(path, dtype):
    """The arguments and the results."""
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    rows = [row for row in csv.DictReader(lines) if row["dtype"] == f"np.{dtype}"]
    words = f"u{np.dtype(dtype).itemsize}"
    x, y = (np.array([int(row[k], 16) for row in rows], words) for k in ("input", "output"))
    return x.view(dtype), y.view(dtype)


def test_only_the_cube_root_has_no_op():
    assert [name for name in NAMES if not hasattr(ops, name)] == ["cbrt"]


@pytest.mark.parametrize(
    "target", [contextlib.nullcontext, opgen.emulate_cuda], ids=["cpu", "cuda"]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", [name for name in NAMES if hasattr(ops, name)])
def test_within_the_promised_error(name, dtype, target):
    x, expected = columns(NAMES[name], dtype)
    with target():
        found = getattr(ops, name)(x)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(found[~finite], expected[~finite])
    limit = 2 if name in ("exp", "log", "sin", "cos") else 4
    np.testing.assert_array_max_ulp(found[finite], expected[finite], limit)
