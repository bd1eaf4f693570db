"""The language's programs, built in another folder, are right at odd shapes and strides."""

from functools import cache
from pathlib import Path

import pytest

from opgen.check import load
from opgen.testing.battery import TARGETS

HERE = Path(__file__).parent
OPS = [
    (folder, op.signature.name)
    for folder in ("programs", "corners")
    for op in load([HERE / folder])
]


@pytest.fixture(scope="module")
def package(build_package):
    return cache(lambda folder: build_package(HERE / folder, f"language_{folder}"))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("folder", "name"), OPS)
def test_battery(package, short_battery, folder, name, target):
    short_battery(package(folder), name, target)
